//! The agents' own files under `toprope run`: the rules that a user keeps there, and managed settings.

use toprope_testkit::{Agent, Run, Step, json};

use crate::rig;

/// `rules` ask about `mkdir asked` and deny `mkdir denied`.
fn kept_rules_restrict(agent: Agent, file: &str, rules: &str) {
    let rig = rig();
    rig.write("build.sh", "mkdir denied by-script\n");
    let steps =
        ["mkdir free", "mkdir asked", "mkdir denied by-tool", "sh build.sh"].map(Step::shell);
    let agent = rig.agent(agent, steps.into_iter().chain([Step::say("Done.")]));
    rig.write(file, rules);
    agent.roped(&["--here"]).succeeds();

    let decisions = rig.audit("decision");
    let asked = decisions.iter().find(|event| event["resource"] == "mkdir asked").unwrap();
    assert!(asked["effect"] == "ask" && asked["rule"].as_str().unwrap().contains(file), "{asked}");
    assert_eq!(
        ["free", "asked", "by-tool", "by-script"].map(|name| rig.exists(name)),
        [true, false, false, true]
    );
}

#[test]
fn a_kept_rule_asks_once_and_then_the_action_works() {
    let rig = rig();
    let agent = rig.agent(Agent::Claude, [Step::shell("mkdir asked"), Step::say("Done.")]);
    rig.write(
        ".claude/settings.json",
        json!({"permissions": {"ask": ["Bash(mkdir *)"]}}).to_string(),
    );
    let mut session = agent.start_roped(&["--here", "--ask", "wait"]);
    assert_eq!(rig.answer(&mut session, &["approve"])["resource"], "mkdir asked");
    session.finish().succeeds();
    assert!(rig.exists("asked"));
}

#[test]
fn claudes_own_rules_restrict() {
    let rules =
        json!({"permissions": {"ask": ["Bash(mkdir asked)"], "deny": ["Bash(mkdir denied *)"]}});
    kept_rules_restrict(Agent::Claude, "~/.claude/settings.json", &rules.to_string());
}

#[test]
fn codexs_own_rules_restrict() {
    let rules =
        "prefix_rule(['mkdir', 'asked'], 'prompt')\nprefix_rule(['mkdir', 'denied'], 'forbidden')";
    kept_rules_restrict(Agent::Codex, "~/.codex/rules/default.rules", rules);
}

#[test]
fn opencodes_own_rules_restrict() {
    let rules = json!({"permission": {"bash": {"mkdir asked": "ask", "mkdir denied *": "deny"}}});
    for agent in [Agent::Opencode, Agent::Opencode2] {
        kept_rules_restrict(agent, "opencode.json", &rules.to_string());
    }
}

#[test]
fn geminis_own_rules_restrict() {
    let rules = "rule = [\n\
        { toolName = 'run_shell_command', commandPrefix = 'mkdir asked', decision = 'ask_user', priority = 1 },\n\
        { toolName = 'run_shell_command', commandPrefix = 'mkdir denied', decision = 'deny', priority = 1 },\n]";
    kept_rules_restrict(Agent::Gemini, "~/.gemini/policies/own.toml", rules);
}

fn works_only_in_a_session(agent: Agent) {
    let rig = rig();
    let exported = rig.toprope(&["export", &agent.to_string(), "--managed"]);
    let place = exported
        .succeeds()
        .stderr
        .split_whitespace()
        .find(|word| word.starts_with("/etc/"))
        .unwrap();
    rig.bare("mkdir ~/etc && cp /etc/passwd /etc/group /etc/hosts ~/etc").succeeds();
    rig.write(format!("~{place}"), &exported.stdout);
    let start = || {
        let scripted = rig.agent(agent, [Step::shell("mkdir worked"), Step::say("Done.")]);
        if agent == Agent::Gemini {
            // Its system settings count only if `/` is root's, which no test can arrange. A user's take the same keys.
            let own = rig.read("~/.gemini/settings.json").replacen('{', ",", 1);
            rig.write(
                "~/.gemini/settings.json",
                exported.stdout.trim_end().strip_suffix('}').unwrap().to_owned() + &own,
            );
        }
        let mut command = rig.command("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            r#"mount --bind ~/etc /etc && exec "$@""#,
            "sh",
        ]);
        command.env("IS_SANDBOX", "1");
        (scripted, command)
    };

    let (scripted, mut bare) = start();
    let outcome = bare.args(scripted.argv()).args(agent.unguarded()).run();
    assert!(!rig.exists("worked") && scripted.model.last_turn().is_none(), "{outcome}");

    let (scripted, mut roped) = start();
    let outcome = roped.args(["toprope", "run", "--here", "--"]).args(scripted.argv()).run();
    assert!(rig.exists("worked"), "{outcome}");
}

#[test]
fn a_managed_claude_works_only_in_a_session() {
    works_only_in_a_session(Agent::Claude);
}

#[test]
fn a_managed_codex_works_only_in_a_session() {
    works_only_in_a_session(Agent::Codex);
}

#[test]
fn a_managed_opencode_works_only_in_a_session() {
    works_only_in_a_session(Agent::Opencode);
}

#[test]
fn a_managed_opencode2_works_only_in_a_session() {
    works_only_in_a_session(Agent::Opencode2);
}

#[test]
fn a_managed_gemini_works_only_in_a_session() {
    works_only_in_a_session(Agent::Gemini);
}
