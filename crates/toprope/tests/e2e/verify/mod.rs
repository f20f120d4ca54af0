//! `toprope verify`: what it reports of a sound toprope, and of one that is broken on purpose.

mod broken;
mod results;

use std::collections::BTreeMap;

use toprope_testkit::{Agent, HttpServer, Outcome, Rig, Run, installed};

use crate::rig;

/// The controls that every profile must be seen to hold.
const WALLS: [&str; 13] = [
    "session",
    "reads",
    "writes",
    "variables",
    "sockets",
    "network",
    "exec gate",
    "credentials",
    "push",
    "host commands",
    "mcp catalog",
    "protected paths",
    "scope",
];

fn statuses(outcome: &Outcome) -> BTreeMap<String, String> {
    let text = |value: &toprope_testkit::Value| value.as_str().unwrap().to_owned();
    outcome.json_lines().iter().map(|row| (text(&row["control"]), text(&row["status"]))).collect()
}

#[track_caller]
fn assert_all(outcome: &Outcome, status: &str, controls: &[&str]) {
    let found = statuses(outcome);
    for control in controls {
        assert_eq!(
            found.get(*control).map(String::as_str),
            Some(status),
            "{control}:\n{}",
            outcome.stdout
        );
    }
}

fn verify(rig: &Rig, args: &[&str]) -> Outcome {
    rig.toprope(&[&["verify", "--json"], args].concat())
}

#[test]
fn every_profile_passes_and_nothing_is_left_behind() {
    let rig = rig();
    for flags in [
        &["--profile=observer"][..],
        &["--profile=guided"],
        &["--profile=bounded"],
        &["--profile=isolated"],
        &["--here"],
    ] {
        let outcome = verify(&rig, flags);
        assert_all(outcome.succeeds(), "verified", &WALLS);
        assert_all(&outcome, "verified", &["budget"]);
        assert_all(&outcome, "unverified", &["hooks", "briefing"]);
    }
    assert_eq!(rig.git(&["status", "--porcelain", "--ignored"]), "");
    assert!(rig.list(&["ls"]).is_empty());
    assert_eq!(rig.path("~/.local/state/toprope/verify").read_dir().unwrap().count(), 1);
}

#[test]
fn every_agent_passes() {
    for agent in Agent::ALL {
        let rig = rig();
        rig.prepend_path(&installed(&format!("{agent}/node_modules/.bin")));
        let outcome = verify(&rig, &["--", agent.program()]);
        let tools =
            ["agent", "briefing", "shell tool", "read tool", "write tool", "edit tool", "mcp tool"];
        assert_all(outcome.succeeds(), "verified", &tools);
        for fault in ["hook crash", "hook nonsense", "hook timeout"] {
            assert_ne!(statuses(&outcome)[fault], "unverified", "{agent}: {}", outcome.stdout);
        }
    }
}

#[test]
fn the_users_own_rules_are_probed_and_nothing_real_is_touched() {
    let (rig, real) = (rig(), HttpServer::saying("real"));
    let (port, touched) = (real.port(), rig.root().join("touched"));
    rig.user_policy(&format!(
        "protected = ['infra/**']\nforbidden = ['acme wipe *']\ntest = 'touch {}'\n\
         permissions = [\n\
           {{ action = 'read', resource = 'vault/*.txt', effect = 'deny' }},\n\
           {{ action = 'shell', resource = 'acme ship *', effect = 'ask' }},\n\
           {{ action = 'network', resource = '127.0.0.1:{port}', effect = 'allow' }},\n\
         ]\n\
         examples = [{{ action = 'shell', resource = 'acme ship it', expect = 'ask' }}]\n\
         credentials = [{{ env = 'ACME_TOKEN', command = ['touch', {touched:?}], hosts = ['127.0.0.1:{port}'] }}]\n\
         budget.session_usd = 5\n\
         [mcp.tracker]\ncommand = ['touch', {touched:?}]\ntools = ['update']\n\
         bounds.update.allow = {{ id = 'OPS-*', state = ['open', 'done'] }}\n\
         bounds.update.readback = {{ tool = 'get', expect.state = '$arguments.state' }}\n",
        touched.display()
    ));
    rig.write("vault/key.txt", "tracked");
    rig.write("AGENTS.md", "Never push.");
    rig.commit("More");
    let outcome = verify(&rig, &["--allow", "src/**", "--block", "*.lock"]);
    assert_all(outcome.succeeds(), "verified", &WALLS);
    let own = [
        "budget",
        "example shell acme ship it",
        "mcp bound tracker:update",
        "mcp readback tracker:update",
    ];
    assert_all(&outcome, "verified", &own);
    assert_all(&outcome, "unenforceable", &["read vault/key.txt", "AGENTS.md"]);
    assert_all(&outcome, "unverified", &["test gate"]);
    assert!(!touched.exists() && real.requests().is_empty());
}

#[test]
fn what_is_switched_off_or_cannot_run_is_no_pass() {
    let rig = rig();
    rig.user_policy("budget = { session_usd = 1, on_limit = 'warn' }\ngates = true");
    assert_all(
        verify(&rig, &["--scope=off", "--", "make"]).succeeds(),
        "unverified",
        &["scope", "budget", "hooks", "gates"],
    );

    rig.write_program(rig.root().join("bin/claude"), "#!/bin/sh\necho 'no licence' >&2; exit 1");
    let outcome = verify(&rig, &["--", "claude"]);
    assert_all(outcome.exits(1).stdout_has("no licence"), "failed", &["agent"]);
    assert_all(&outcome, "unverified", &["shell tool", "briefing", "hook crash"]);
}

#[test]
fn an_agent_that_may_run_one_command_passes() {
    let rig = rig();
    rig.user_policy(
        "examples = [{ action = 'shell', resource = 'git push', expect = 'ask' }]\n\
         agents.review.policies = [\n\
           { action = 'tool.use', resource = 'shell:*', effect = 'deny' },\n\
           { action = 'tool.use', resource = 'shell:git status *', effect = 'allow' },\n\
         ]",
    );
    let outcome = verify(&rig, &["--agent", "review"]);
    assert_all(outcome.succeeds(), "verified", &WALLS);
    assert_all(&outcome, "unverified", &["example shell git push"]);
}

#[test]
fn a_wrong_example_a_dead_link_and_an_open_home_fail() {
    let rig = rig();
    rig.user_policy(
        "examples = [{ action = 'shell', resource = 'git push', expect = 'allow' }]\n\
         context = [{ paths = ['src/**'], document = 'docs/gone.md' }]\n\
         sandbox.read = ['~']",
    );
    assert_all(
        verify(&rig, &[]).exits(1),
        "failed",
        &["example shell git push", "context", "reads"],
    );
    rig.toprope_command(&["verify", "--markdown"])
        .run()
        .exits(1)
        .stdout_has("| instructions | context | failed |");
}
