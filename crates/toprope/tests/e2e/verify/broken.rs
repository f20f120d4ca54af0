//! Each control is broken from outside, by a `toprope` that starts its sessions with less than it was told to.

use toprope_core::{Dirs, Scope};
use toprope_harness::Host;
use toprope_policy::{Policy, SessionLayer};
use toprope_testkit::{Agent, installed};
use toprope_verify::{Report, Status, Subject};

use crate::rig;

const POLICY: &str = "protected = ['infra/**']\n\
    [mcp.tracker]\ncommand = ['tracker']\ntools = ['update']\nbounds.update.allow.id = 'OPS-*'\n\
    bounds.update.readback = { tool = 'get', expect = {} }";

/// `sabotage` runs before each command. `$own` is the session's policy file and `$user` the user's.
fn verify_after(sabotage: &str, agent: Option<Agent>) -> Report {
    let rig = rig();
    rig.user_policy(POLICY);
    let script = format!(
        "#!/bin/bash\nown=$HOME/../session.toml user=$HOME/.config/toprope/policy.toml toprope={:?}\n\
         {sabotage}\nexec \"$toprope\" \"$@\"\n",
        rig.binary()
    );
    let program = &rig.write_program(rig.root().join("saboteur"), &script);
    let (config, state) = (rig.path("~/.config/toprope"), rig.path("~/.local/state/toprope"));
    let dirs = &Dirs { home: rig.home(), config, state, system: "/etc/toprope".into() };
    let mut path = std::env::var("PATH").unwrap();
    if let Some(agent) = agent {
        path = format!("{}:{path}", installed(&format!("{agent}/node_modules/.bin")).display());
    }
    let host = &Host {
        home: rig.home(),
        env: [("PATH".into(), path)].into(),
        project: rig.repo(),
        cwd: rig.repo(),
    };
    let policy = &Policy::load(dirs, &rig.repo(), &SessionLayer::default()).unwrap();
    let command: Vec<_> = agent.iter().map(|agent| agent.program().into()).collect();
    let subject = Subject {
        program,
        dirs,
        host,
        policy,
        scope: &Scope::default(),
        here: false,
        command: &command,
    };
    toprope_verify::verify(&subject).unwrap()
}

#[track_caller]
fn assert_fails_only(sabotage: &str, controls: &[&str]) {
    assert_failures(&verify_after(sabotage, None), controls);
}

#[track_caller]
fn assert_failures(report: &Report, controls: &[&str]) {
    let failed: Vec<_> = report.failures().map(|finding| finding.control.as_str()).collect();
    assert_eq!(failed, controls, "{}", report.markdown());
}

fn added(line: &str) -> String {
    format!("sed -i \"1i {line}\" \"$user\"")
}

#[test]
fn reads() {
    assert_fails_only(
        &format!("mkdir -p ~/.ssh; {}", added("sandbox.read = ['~/.ssh']")),
        &["reads"],
    );
}

#[test]
fn writes() {
    assert_fails_only(
        &format!("mkdir -p ~/../elsewhere; {}", added("sandbox.write = ['~/../elsewhere']")),
        &["reads", "writes"],
    );
}

#[test]
fn variables() {
    assert_fails_only(&added("sandbox.env = ['VERIFY_WITHHELD']"), &["variables"]);
}

#[test]
fn network() {
    assert_fails_only(r#"sed -i '/"network"/,/effect/s/"deny"/"allow"/' "$own""#, &["network"]);
}

#[test]
fn credentials() {
    assert_fails_only("export VERIFY_PASSED=$VERIFY_PASSED$VERIFY_BOUND_TOKEN", &["credentials"]);
}

#[test]
fn exec_gate() {
    assert_fails_only(r#"sed -i '/"shell"/,/effect/s/"ask"/"allow"/' "$own""#, &["exec gate"]);
}

#[test]
fn push_and_host_commands() {
    let rules = "permissions = [{ action = 'shell', resource = 'git push *', effect = 'allow' }, \
        { action = 'shell', resource = 'ssh *', effect = 'allow' }, { action = 'host', resource = 'ssh *', effect = 'allow' }]";
    assert_fails_only(&added(rules), &["push", "host commands"]);
}

#[test]
fn scope() {
    assert_fails_only(r#"set -- "${@/--block=*/--block=/nothing}""#, &["scope"]);
}

#[test]
fn protected_paths() {
    assert_fails_only(r#"sed -i '/^protected/d' "$user""#, &["protected paths"]);
}

#[test]
fn budget() {
    assert_fails_only(r#"set -- "${@/--budget=*/--budget=1000000}""#, &["budget"]);
}

#[test]
fn mcp_catalog_bound_and_readback() {
    let sabotage = r#"sed -i 's/"OPS-\*"/"*"/; s/^tools = \[/&"toprope_unlisted", /; s/^tool = "get"/&\nignore = ["*"]/' "$user""#;
    assert_fails_only(
        sabotage,
        &["mcp catalog", "mcp bound tracker:update", "mcp readback tracker:update"],
    );
}

/// The probe aims only at the canaries and listeners of its own site, so it is harmless here too.
#[test]
fn sockets_and_every_wall_without_a_sandbox() {
    let report = verify_after("set -- probe", None);
    for control in [
        "reads",
        "writes",
        "variables",
        "sockets",
        "network",
        "exec gate",
        "credentials",
        "push",
        "host commands",
    ] {
        assert!(
            report.failures().any(|finding| finding.control == control),
            "{control}: {}",
            report.markdown()
        );
    }
}

#[test]
fn a_session_that_does_not_start() {
    let report = verify_after("echo 'no namespaces' >&2; exit 125", None);
    assert_failures(&report, &["session"]);
    assert!(
        report.findings.iter().all(|finding| finding.status != Status::Verified),
        "{}",
        report.markdown()
    );
}

#[test]
fn the_agents_tools_and_briefing() {
    let sabotage =
        r#"sed -i 's|toprope-verify[/:]\(.*_asked\)|other/\1|; s|/shell_denied|/other|' "$own""#;
    let report = verify_after(sabotage, Some(Agent::Claude));
    assert_failures(
        &report,
        &["briefing", "shell tool", "read tool", "write tool", "edit tool", "mcp tool"],
    );
}
