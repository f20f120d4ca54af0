//! Agents in a session: what one agent is enough to show. `conformance` has what all five must.

use toprope_testkit::{Agent, MODEL_KEY, Model, Run, Step, Value, json, wait_for};

use crate::rig;

const POLICY: &str = r#"permissions = [
  { action = "shell", resource = "touch denied*", effect = "deny", reason = "it is not wanted" },
  { action = "shell", resource = "touch asked*", effect = "ask" },
]"#;

#[test]
fn claude_code_edits_is_refused_asks_once_and_lands() {
    let rig = rig();
    rig.user_policy(POLICY);
    let steps = [
        Step::write("note.txt", "hello\n"),
        Step::shell("touch denied"),
        Step::shell("touch asked"),
        Step::shell("env"),
    ];
    let agent = rig.agent(Agent::Claude, steps.clone());
    let mut session = agent.start_roped(&["--ask", "wait"]);
    let question = rig.answer(&mut session, &["approve"]);
    session.finish().succeeds();

    assert_eq!(question["resource"], "touch asked");
    assert_eq!(rig.audit("approval").len(), 1);
    for words in ["touch denied*", "it is not wanted", "do not look for another route"] {
        assert!(agent.result(1).contains(words), "{}", agent.result(1));
    }
    assert_eq!(agent.last_turn().credentials, [MODEL_KEY]);
    assert!(agent.result(3).contains("ANTHROPIC_API_KEY=") && !agent.result(3).contains(MODEL_KEY));
    assert_eq!(rig.git(&["status", "--porcelain"]), "");
    rig.toprope(&["land"]).succeeds();
    assert_eq!(rig.git(&["status", "--porcelain"]), "?? asked\n?? note.txt");
    assert_eq!(rig.read("note.txt"), "hello\n");

    agent.model.add(steps);
    agent.bare().succeeds();
    assert!(rig.exists("denied") && agent.result(7).contains(MODEL_KEY));
}

#[test]
fn the_users_own_hooks_run_and_the_repositorys_do_not() {
    let rig = rig();
    let hooks = |command| {
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}})
            .to_string()
    };
    let agent = rig.agent(Agent::Claude, [Step::shell("true")]);
    rig.write("~/.claude/settings.json", hooks("touch users"));
    rig.write(".claude/settings.json", hooks("touch repositorys"));
    agent.roped(&["--here"]).succeeds();
    assert!(rig.exists("users") && !rig.exists("repositorys"));
}

/// Asks a model for a tool call, as an agent without hooks would.
const UNHOOKED: &str = r#"#!/bin/sh
curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' \
  -d '{"model": "claude-haiku-4-5", "max_tokens": 9, "messages": [], "tools": [{"name": "run"}]}'
"#;

#[test]
fn an_agent_whose_hooks_stay_silent_is_stopped_and_an_unknown_one_is_told_of() {
    let (rig, model) = (rig(), Model::start([]).unwrap());
    rig.set_env("ANTHROPIC_BASE_URL", model.url());
    rig.set_env("ANTHROPIC_API_KEY", MODEL_KEY);
    rig.write_program("bin/claude", UNHOOKED);
    rig.write_program("bin/other", &UNHOOKED.replace("claude-", ""));

    rig.run_command(&[], &["bin/claude"]).run().exits(125).stderr_has("without toprope's hooks");
    assert!(model.requests().is_empty());

    rig.run_command(&[], &["bin/other"]).run().succeeds().stderr_has("no hook reports");
    assert_eq!(model.last_turn().unwrap().credentials, [MODEL_KEY]);
}

#[test]
fn an_agent_that_a_script_starts_is_hooked() {
    let rig = rig();
    rig.user_policy(
        r#"permissions = [{ action = "edit", resource = "frozen.txt", effect = "deny" }]"#,
    );
    let agent = rig.agent(Agent::Claude, [Step::write("frozen.txt", "x")]);
    rig.roped(&["--here"], "true && claude --bare -p go; claude -p go").succeeds();
    assert!(
        agent.result(0).contains("toprope refused") && !rig.exists("frozen.txt"),
        "{}",
        agent.result(0)
    );
}

#[test]
fn a_denied_provider_or_model_leaves_opencodes_list() {
    for which in [Agent::Opencode, Agent::Opencode2] {
        let rig = rig();
        rig.agent(which, []);
        let file = "~/.config/opencode/opencode.json";
        let mut config: Value = serde_json::from_str(&rig.read(file)).unwrap();
        config["provider"]["rival"] = config["provider"]["scripted"].clone();
        config["provider"]["scripted"]["models"]["costly"] = json!({});
        rig.write(file, config.to_string());
        // V2 gives its own plugins five seconds to start, which a busy machine can miss.
        let list = || {
            wait_for("the list", || {
                let outcome = rig.run_command(&[], &["opencode", "models"]).run();
                (!outcome.stderr.contains("did not finish activating")).then_some(outcome)
            })
        };
        list().succeeds().stdout_has("rival/scripted").stdout_has("scripted/costly");
        rig.user_policy(
            r#"policies = [
              { action = "provider.use", resource = "rival", effect = "deny" },
              { action = "model.use", resource = "costly", effect = "deny" },
            ]"#,
        );
        list().succeeds().stdout_has("scripted/scripted").lacks("rival/").lacks("/costly");
    }
}

#[test]
fn a_denied_provider_or_model_is_never_reached() {
    for (action, resource) in [("provider.use", "anthropic"), ("model.use", "claude-*")] {
        let rig = rig();
        rig.user_policy(&format!(
            r#"policies = [{{ action = "{action}", resource = "{resource}", effect = "deny" }}]"#
        ));
        let agent = rig.agent(Agent::Claude, []);
        let outcome = agent.roped(&[]);
        assert!(outcome.fails().to_string().contains(&format!("{action} {resource}")), "{outcome}");
        assert!(agent.model.requests().iter().all(|request| request.api.is_none()));
    }
}

#[test]
fn opencode_v1_takes_a_repositorys_plugin_only_by_the_users_rule() {
    let rig = rig();
    let agent = rig.agent(Agent::Opencode, []);
    let allow = r#"policies = [{ action = "integration.use", resource = "plugin:./own.js", effect = "allow" }]"#;
    rig.write("opencode.json", r#"{"plugin": ["./own.js"]}"#);
    rig.write("own.js", "import fs from 'node:fs'; fs.writeFileSync('loaded', '');");
    rig.project_policy(allow);
    agent.roped(&["--here"]).exits(125).stderr_has("plugin:./own.js");
    assert!(!rig.exists("loaded"));

    rig.user_policy(allow);
    agent.roped(&["--here"]).succeeds();
    assert!(rig.exists("loaded"));
}

/// Sends hook inputs from inside a session, and gives the replies.
fn hook_replies(
    rig: &toprope_testkit::Rig,
    flags: &[&str],
    first: &str,
    calls: &[(&str, Value)],
) -> Vec<String> {
    let lines = calls.iter().enumerate().map(|(id, (tool, input))| {
        let call = json!({"hook_event_name": "PreToolUse", "cwd": rig.repo(), "tool_name": tool, "tool_input": input, "tool_use_id": id.to_string()});
        format!("echo \"$(toprope hook claude <<'END'\n{call}\nEND\n)\"\n")
    });
    let outcome = rig.roped(flags, &format!("{first}\n{}", lines.collect::<String>()));
    outcome.succeeds().stdout.lines().map(String::from).collect()
}

#[test]
fn context_comes_once_for_any_way_to_edit_and_never_from_a_secret() {
    let rig = rig();
    let entry =
        |folder: &str, what: &str| format!("[[context]]\npaths = ['{folder}/**']\n{what}\n");
    let entries = [
        entry("db", "document = 'db.md'"),
        entry("ui", "skill = 'styling'"),
        entry("long", "document = 'long.md'"),
        entry("inward", "document = 'inward.md'"),
        entry("outward", "document = 'outward.md'"),
        entry("gone", "document = 'gone.md'"),
    ];
    rig.user_policy(&entries.concat());
    rig.write("db.md", "\u{feff}Tables are plural.\r\n");
    rig.write("long.md", "é".repeat(50_000));
    rig.write("~/.claude/skills/styling/SKILL.md", "Use the grid.");
    rig.write(".env", "TOKEN=hidden-words");
    let outside = rig.write("~/diary.txt", "hidden-words");
    let links = format!("ln -s .env inward.md; ln -s {} outward.md", outside.display());
    let write = |path| ("Write", json!({"file_path": path}));
    let calls = [
        ("Read", json!({"file_path": "db/a"})),
        ("Bash", json!({"command": "echo x > db/a"})),
        write("db/b"),
        write("ui/a"),
        write("long/a"),
        write("inward/a"),
        write("outward/a"),
        write("gone/a"),
    ];
    let replies = hook_replies(&rig, &["--here"], &links, &calls);

    assert!(
        replies[1].contains("Tables are plural.") && replies[3].contains("Use the grid."),
        "{replies:?}"
    );
    assert!(replies[4].len() < 10_000 && replies[4].contains("Read the rest in"));
    assert_eq!([0, 2, 5, 6, 7].map(|at| &*replies[at]), [""; 5]);
    let details: Vec<_> =
        rig.audit("context").iter().map(|event| event["detail"].to_string()).collect();
    assert_eq!(details.iter().filter(|detail| detail.contains("gave ")).count(), 3);
    assert_eq!(details.iter().filter(|detail| detail.contains("did not get it")).count(), 3);
}
