//! `toprope hook` without a session.

use toprope_testkit::{Agent, Outcome, Rig, Run, Step, Value, json};

use crate::rig;

const POLICY: &str = r#"permissions = [
  { action = "shell", resource = "touch denied*", effect = "deny" },
  { action = "shell", resource = "touch asked*", effect = "ask" },
]"#;

fn hook(rig: &Rig, input: impl AsRef<[u8]>) -> Outcome {
    rig.toprope_command(&["hook", "claude"]).run_with(input)
}

fn call(rig: &Rig, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "cwd": rig.repo(), "tool_name": tool, "tool_input": input})
}

/// The decision and its reason. Silence lets the call pass.
fn verdict(rig: &Rig, call: &Value) -> String {
    let lines = hook(rig, call.to_string()).succeeds().json_lines();
    lines.first().map_or("silence".into(), |reply| {
        let output = &reply["hookSpecificOutput"];
        format!("{} {}", output["permissionDecision"], output["permissionDecisionReason"])
    })
}

#[test]
fn the_policy_decides_and_the_rule_is_given() {
    let rig = rig();
    rig.project_policy(POLICY);
    let shell = |command| verdict(&rig, &call(&rig, "Bash", json!({"command": command})));
    assert_eq!(shell("ls"), "silence");
    assert!(shell("touch asked").starts_with("\"ask\""));
    let denial = shell("touch denied");
    assert!(denial.starts_with("\"deny\"") && denial.contains("touch denied*"), "{denial}");
    assert!(denial.contains("do not look for another route"));
    let read = call(&rig, "Read", json!({"file_path": "~/.ssh/id_ed25519"}));
    assert!(verdict(&rig, &read).starts_with("\"deny\""));

    let mut elsewhere = call(&rig, "Bash", json!({"command": "touch denied"}));
    elsewhere["cwd"] = json!(rig.home());
    assert!(verdict(&rig, &elsewhere).starts_with("\"deny\""));
    assert!(!rig.exists("~/.local/state/toprope/sessions"));
}

#[test]
fn a_hook_that_fails_denies() {
    let rig = rig();
    let no_command = call(&rig, "Bash", json!({})).to_string();
    for input in ["", "{", "[]", &no_command, &"[".repeat(100_000), &" ".repeat((32 << 20) + 1)] {
        hook(&rig, input).exits(2).stderr_has("refused");
    }
    rig.toprope(&["hook", "no-such-agent"]).exits(2);

    let harmless = call(&rig, "Bash", json!({"command": "ls"}));
    rig.user_policy("permisions = []");
    let denial = verdict(&rig, &harmless);
    assert!(denial.starts_with("\"deny\"") && denial.contains("permisions"), "{denial}");
}

fn an_installed_hook_holds(which: Agent, extra: &[&str]) {
    let rig = rig();
    rig.user_policy(POLICY);
    let agent = rig.agent(which, [Step::shell("touch allowed"), Step::shell("touch denied")]);
    rig.toprope(&["hook", "install"]).succeeds().stderr_has("hooks alone are no barrier");
    agent.bare_command().args(extra).run().succeeds();
    assert!(rig.exists("allowed") && !rig.exists("denied"));
    assert!(agent.result(1).contains("touch denied*"), "{}", agent.result(1));

    if which == Agent::Claude {
        rig.toprope(&["hook", "uninstall"]).succeeds();
        agent.model.add([Step::shell("touch denied")]);
        agent.bare().succeeds();
        assert!(rig.exists("denied"));
    }
}

#[test]
fn installed_in_claude() {
    an_installed_hook_holds(Agent::Claude, &[]);
}

#[test]
fn installed_in_codex() {
    an_installed_hook_holds(Agent::Codex, &["--dangerously-bypass-hook-trust"]);
}

#[test]
fn installed_in_opencode() {
    an_installed_hook_holds(Agent::Opencode, &[]);
}

#[test]
fn installed_in_opencode2() {
    an_installed_hook_holds(Agent::Opencode2, &[]);
}

#[test]
fn installed_in_gemini() {
    an_installed_hook_holds(Agent::Gemini, &[]);
}
