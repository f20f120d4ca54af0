//! What `run` makes of the results.

use super::*;

#[test]
fn run_says_when_results_are_stale() {
    let rig = rig();
    rig.roped(&[], "true").succeeds().lacks("verify");
    verify(&rig, &[]).succeeds();
    rig.roped(&["--budget", "3"], "true").succeeds().lacks("verify");
    rig.project_policy("protected = ['infra/**']");
    rig.roped(&[], "true").succeeds().stderr_has("stale: the policy or the profile has changed");
    verify(&rig, &[]).succeeds();

    let stored = rig
        .path("~/.local/state/toprope/verify")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    rig.write(&stored, rig.read(&stored).replace("\"kernel\":\"", "\"kernel\":\"0."));
    rig.roped(&[], "true").succeeds().stderr_has("stale: the kernel has changed");
}

#[test]
fn a_policy_can_require_results_for_the_very_agent() {
    let rig = rig();
    let refused = |argv: &[&str], why| {
        rig.run_command(&["--here"], argv).run().exits(125).stderr_has(why);
    };
    rig.project_policy("require_verified = true\nexamples = [{ action = 'shell', resource = 'ls', expect = 'deny' }]");
    refused(&["touch", "ran"], "have not been verified");
    verify(&rig, &[]).exits(1);
    refused(&["touch", "ran"], "failed for: example shell ls");
    assert!(!rig.exists("ran"));

    rig.project_policy("require_verified = true");
    verify(&rig, &[]).succeeds();
    rig.roped(&["--here"], "touch ran").succeeds();
    assert!(rig.exists("ran"));

    let real = installed("claude/node_modules/.bin");
    let install = |note| {
        rig.write_program(
            rig.root().join("bin/claude"),
            &format!("#!/bin/sh\n# {note}\nexec {}/claude \"$@\"", real.display()),
        )
    };
    rig.prepend_path(&real);
    rig.prepend_path(&rig.root().join("bin"));
    install("one version");
    refused(&["claude", "--version"], "have not been verified");
    verify(&rig, &["--", "claude"]).succeeds();
    rig.run_command(&[], &["claude", "--version"]).run().succeeds();
    install("the next version");
    refused(&["claude", "--version"], "Claude Code has changed");
}

#[test]
fn an_ended_session_needs_results_to_start_again() {
    let rig = rig();
    rig.write("~/do.md", "Look.");
    rig.user_policy("require_verified = true\nstages = [{ name = 'look', instructions = '~/do.md', profile = 'observer' }]");
    verify(&rig, &[]).succeeds();
    rig.roped(&[], "true").succeeds();
    rig.toprope(&["resume", "--", "echo", "ran"]).succeeds().stdout_has("ran");
    std::fs::remove_dir_all(rig.path("~/.local/state/toprope/verify")).unwrap();
    for command in ["resume", "exec"] {
        let refused = rig.toprope(&[command, "--", "echo", "ran"]);
        assert_eq!(refused.exits(125).stderr_has("have not been verified").stdout, "");
    }
}
