//! Everyday work that needs a registry, a database or a browser. None of it may ask or be refused.

use toprope_testkit::{HttpServer, Run, installed, json, postgres_program};

use super::registry::{npm_package, registry};
use super::{CURL, arrived, network_rules, rig_with};
use crate::rig;

#[test]
fn each_node_package_manager_installs_a_workspace_and_installs_it_again() {
    for (install, again) in [
        ("npm install", "npm ci"),
        ("pnpm install", "pnpm install --frozen-lockfile"),
        ("yarn install", "yarn install --frozen-lockfile"),
    ] {
        let (rig, _internet, _server) = registry();
        rig.prepend_path(&installed("managers/node_modules/.bin"));
        npm_package(&rig, "left");
        rig.write("packages/app/package.json", rig.read("package.json"));
        rig.write(
            "package.json",
            json!({"private": true, "workspaces": ["packages/*"]}).to_string(),
        );
        rig.write("pnpm-workspace.yaml", "packages: ['packages/*']");
        rig.write(".gitignore", "node_modules");
        let run = "cd packages/app && node -r left -e ''";
        rig.roped(&["--here"], &format!("{install} && {run}"))
            .succeeds()
            .stdout_has("left works")
            .lacks("refused");
        let script = format!("rm -rf node_modules packages/*/node_modules && {again} && {run}");
        rig.roped(&[], &script).succeeds().stdout_has("left works").lacks("refused");
        rig.bare(run).succeeds();
    }
}

#[test]
fn node_22_uses_the_proxy_and_warns_of_nothing_new() {
    let (rig, _internet, server) = rig_with("docs.example.com");
    rig.prepend_path(&installed("node22/node_modules/node/bin"));
    rig.user_policy(&network_rules(&[("allow", "docs.example.com")]));
    let script = "fetch('https://docs.example.com/').then(() => console.log(process.version)); new worker_threads.Worker('process.emitWarning(`ours`)', { eval: true })";
    let outcome = rig.run_command(&["--here"], &["node", "-e", script]).run();
    outcome.succeeds().stdout_has("v22.").stderr_has("Warning: ours").lacks("experimental");
    assert_eq!(arrived(&server), ["GET /"]);
}

#[test]
fn postgresql_runs_inside_and_is_reached_on_the_host() {
    let rig = rig();
    rig.prepend_path(postgres_program("initdb").parent().unwrap());
    let start = |folder: &str, port: u16| {
        format!(
            "initdb -N -A trust -U u {folder} >/dev/null && postgres -D {folder} -k '' -p {port} -F"
        )
    };
    // Below the ephemeral range, so no other test takes it.
    let on_host = 25_432;
    let mut server = rig.command("bash").args(["-c", &start("~/data", on_host)]).start();
    server.wait_for_output("ready to accept connections");
    rig.user_policy(&network_rules(&[("allow", &format!("localhost:{on_host}"))]));
    let script = format!(
        "{} 2>/dev/null &
         for port in 5432 {on_host}; do
           until pg_isready -q -h localhost -p $port; do jobs -r | grep -q . || exit 1; sleep 0.1; done
           psql -At -h localhost -p $port -U u -c 'select inet_server_port()' postgres
         done",
        start("/tmp/data", 5432)
    );
    assert_eq!(rig.roped(&[], &script).succeeds().stdout, format!("5432\n{on_host}\n"));
}

#[test]
fn headless_chromium_shows_an_allowed_page() {
    let (rig, _internet, _server) = rig_with("docs.example.com");
    rig.user_policy(&network_rules(&[("allow", "docs.example.com")]));
    let script =
        "chromium --headless --ignore-certificate-errors --dump-dom https://docs.example.com";
    rig.roped(&[], script).succeeds().stdout_has("hello</pre>");
}

#[test]
fn the_test_gate_reaches_what_the_policy_opens_and_nothing_else() {
    let (rig, open, closed) = (rig(), HttpServer::saying("open"), HttpServer::saying("closed"));
    let test = format!("{CURL} {} && ! {CURL} --noproxy '' {}", open.url(), closed.url());
    let rules = network_rules(&[("allow", &format!("localhost:{}", open.port()))]);
    rig.user_policy(&format!("test = {test:?}\n{rules}"));
    let mut session = rig.start_roped(&["--name", "s"], "touch work; echo ready; sleep 600");
    session.wait_for_output("ready");
    rig.toprope(&["land", "s"]).succeeds();
    assert!(rig.exists("work"));
    assert_eq!((open.requests().len(), closed.requests().len()), (1, 0));
}
