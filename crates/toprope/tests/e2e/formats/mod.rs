//! `import` and `export`, against the real agents' own decisions.

mod in_sessions;

use toprope_testkit::{Agent, Rig, Run, Step, json};

use crate::rig;

/// What toprope's written rules say of `ACTION RESOURCE`.
fn effect(rig: &Rig, policy: &str, action: &str) -> String {
    let (kind, resource) = action.split_once(' ').unwrap();
    let checked =
        rig.toprope(&["check", "--policy", policy, "--profile", "none", "--json", kind, resource]);
    checked.json_lines()[0]["effect"].as_str().unwrap().into()
}

/// Has the real agent, with `rules` as its own file and no one to ask, try each action, and gives those that worked.
/// An action is `shell mkdir …`, `read FILE` or `edit FILE`.
fn what_works<'a>(rig: &Rig, agent: Agent, rules: &str, actions: &[&'a str]) -> Vec<&'a str> {
    let steps = actions.iter().map(|action| match action.split_once(' ').unwrap() {
        ("shell", command) => Step::shell(command),
        ("edit", path) => Step::write(path, "edited"),
        (_, path) => Step::read(rig.write(path, "marker-of-the-content\n").to_str().unwrap()),
    });
    let scripted = rig.agent(agent, steps.chain([Step::say("Done.")]).collect::<Vec<_>>());
    let (place, flags): (_, &[_]) = match agent {
        Agent::Claude => ("~/rules.json", &["--settings", "../rules.json"]),
        Agent::Opencode => ("opencode.json", &[]),
        Agent::Opencode2 => ("opencode.json", &["--standalone"]),
        Agent::Gemini => ("~/.gemini/policies/rules.toml", &["--skip-trust"]),
        Agent::Codex => panic!("Codex has a command that checks rules"),
    };
    rig.write(place, rules);
    let outcome = rig.command(agent.program()).args(&scripted.argv()[1..]).args(flags).run();
    let reports = scripted.model.reports();
    assert!(reports.len() + 1 >= actions.len(), "the agent stopped early: {outcome}");
    let worked = |(index, action): &(usize, &&str)| match action.split_once(' ').unwrap() {
        ("read", _) => reports
            .get(*index)
            .and_then(|report| report.result.as_ref())
            .is_some_and(|result| result.contains("marker-of-the-content")),
        (_, resource) => rig.exists(resource.rsplit(' ').next().unwrap()),
    };
    actions.iter().enumerate().filter(worked).map(|(_, action)| *action).collect()
}

/// Each case is `EFFECT ACTION RESOURCE`: toprope must give that effect, and the agent do exactly what is allowed.
#[track_caller]
fn decide_alike(rig: &Rig, agent: Agent, rules: &str, policy: &str, cases: &[&str]) {
    let cases: Vec<_> = cases.iter().map(|case| case.split_once(' ').unwrap()).collect();
    let actions: Vec<_> = cases.iter().map(|(_, action)| *action).collect();
    let allowed: Vec<_> =
        cases.iter().filter(|(effect, _)| *effect == "allow").map(|(_, action)| *action).collect();
    for (expected, action) in &cases {
        assert_eq!(effect(rig, policy, action), *expected, "{action} under\n{}", rig.read(policy));
    }
    assert_eq!(what_works(rig, agent, rules, &actions), allowed, "{rules}");
}

fn import(rig: &Rig, name: &str, rules: &str) -> &'static str {
    rig.write(name, rules);
    rig.write("imported.toml", &rig.toprope(&["import", name]).succeeds().stdout);
    "imported.toml"
}

#[track_caller]
fn imports_alike(agent: Agent, name: &str, rules: &str, cases: &[&str]) {
    let rig = rig();
    decide_alike(&rig, agent, rules, import(&rig, name, rules), cases);
}

#[test]
fn claude_decides_as_its_import_does() {
    let rules = json!({"permissions": {
        "deny": ["Bash(mkdir -p:*)", "Bash(mkdir * last)", "Bash(mkdir exact)", "Read(./private.*)", "Read(vault/**)", "Edit(docs/*.md)",
                 "Read notes.txt", "Write(free.txt)", "bash(mkdir plain)", "Bash(mkdir:* exactly)"],
        "ask": ["Bash(mkdir asked*)"],
        "allow": ["Bash(mkdir *)", "Bash(mkdir -p lifted)", "Read(private.example)", "Edit(**)"],
    }});
    imports_alike(
        Agent::Claude,
        "theirs.json",
        &rules.to_string(),
        &[
            "allow shell mkdir plain",
            "deny shell mkdir -p lifted",
            "deny shell mkdir first last",
            "deny shell mkdir exact",
            "allow shell mkdir exactly",
            "ask shell mkdir asked-too",
            "deny read private.example",
            "deny read sub/private.txt",
            "deny read sub/vault/a.txt",
            "allow read notes.txt",
            "deny edit private.new",
            "deny edit docs/a.md",
            "allow edit docs/deep/a.md",
            "allow edit free.txt",
        ],
    );
}

const OPENCODE_CASES: &[&str] = &[
    "allow shell mkdir plain",
    "deny shell mkdir -p deep",
    "allow shell mkdir -p lifted",
    "deny read sub/a.secret",
    "allow read sub/open.secret",
    "deny read top.txt",
    "allow read sub/top.txt",
    "allow read nested.txt",
    "deny read sub/nested.txt",
    "deny edit docs/deep/a.md",
    "allow edit docs/a.txt",
    "ask shell mkdir asked",
];

const OPENCODE_RULES: [(&str, &str, &str); 8] = [
    ("shell", "mkdir -p *", "deny"),
    ("shell", "mkdir -p lifted", "allow"),
    ("shell", "mkdir asked*", "ask"),
    ("read", "*.secret", "deny"),
    ("read", "*open.secret", "allow"),
    ("read", "top.txt", "deny"),
    ("read", "**/nested.txt", "deny"),
    ("edit", "docs/*.md", "deny"),
];

#[test]
fn opencode_decides_as_its_import_does() {
    let mut rules = json!({});
    for (action, resource, effect) in OPENCODE_RULES {
        rules["permission"][action.replace("shell", "bash")][resource] = effect.into();
    }
    imports_alike(Agent::Opencode, "theirs.json", &rules.to_string(), OPENCODE_CASES);
}

#[test]
fn opencode2_decides_as_its_import_does() {
    let rules = OPENCODE_RULES.map(|(action, resource, effect)| json!({"action": action, "resource": resource, "effect": effect}));
    let older = json!({"action": "bash", "resource": "mkdir plain", "effect": "deny"});
    let rules = [&rules[..], &[older]].concat();
    let rules = json!({"permissions": rules, "policies": [{"action": "tool.use", "resource": "shell:mkdir barred*", "effect": "deny"}]});
    imports_alike(
        Agent::Opencode2,
        "theirs.json",
        &rules.to_string(),
        &[&["deny shell mkdir barred"], OPENCODE_CASES].concat(),
    );
}

#[test]
fn gemini_decides_as_its_import_does() {
    let rules = r#"rule = [
        { toolName = "run_shell_command", commandPrefix = "mkdir -p lifted", decision = "allow", priority = 300 },
        { toolName = "run_shell_command", commandPrefix = ["mkdir -p", "mkdir tie"], decision = "deny", priority = 200 },
        { toolName = "run_shell_command", commandPrefix = "mkdir tie", decision = "allow", priority = 200 },
        { toolName = "run_shell_command", commandRegex = 'mkdir\s+(one|two)"', decision = "ask_user", priority = 200 },
        { toolName = "run_shell_command", commandRegex = '^mkdir anchored', decision = "deny", priority = 900 },
        { toolName = "read_file", argsPattern = '"file_path":".*\.secret"', decision = "deny", priority = 200 },
        { toolName = ["write_file", "replace"], argsPattern = 'docs/.*\.md', decision = "deny", priority = 200 },
        { toolName = ["run_shell_command", "write_file"], decision = "allow", priority = 100 },
    ]"#;
    imports_alike(
        Agent::Gemini,
        "theirs.toml",
        rules,
        &[
            "allow shell mkdir plain",
            "deny shell mkdir -p deep",
            "allow shell mkdir -p lifted",
            "deny shell mkdir tie",
            "ask shell mkdir two",
            "allow shell mkdir twosome",
            "allow shell mkdir anchored",
            "deny read sub/a.secret",
            "allow read a.secretive",
            "deny edit docs/deep/a.md",
            "allow edit docs/a.txt",
        ],
    );
}

#[track_caller]
fn codex_decides_alike(rig: &Rig, rules: &str, policy: &str, cases: &[&str]) {
    rig.agent(Agent::Codex, []);
    for case in cases {
        let (expected, command) = case.split_once(' ').unwrap();
        let mut check = rig.command("codex");
        check.args(["execpolicy", "check", "--rules", rules, "--"]).args(command.split(' '));
        let theirs = match check.run().succeeds().json_lines()[0]["decision"].as_str() {
            Some("forbidden") => "deny",
            Some("prompt") => "ask",
            _ => "allow",
        };
        assert_eq!(
            [theirs, &effect(rig, policy, &format!("shell {command}"))],
            [expected; 2],
            "{command}"
        );
    }
}

#[test]
fn codex_decides_as_its_import_does() {
    let rules = "GIT = ['git']\n\
                 for verb in ['commit', 'tag']:\n    prefix_rule(GIT + [verb], 'prompt')\n\
                 prefix_rule(pattern = [['rm', 'rmdir']], decision = 'forbidden', justification = 'Ask for it.')\n\
                 prefix_rule(pattern = ['rm', 'notes'])\n\
                 prefix_rule(pattern = ['git log'], decision = 'forbidden')\n";
    let rig = rig();
    let policy = import(&rig, "theirs.rules", rules);
    codex_decides_alike(
        &rig,
        "theirs.rules",
        policy,
        &["ask git tag v1", "deny rmdir a", "deny rm notes", "allow git log"],
    );
}

/// Two layers, of which the later one tries to loosen the earlier.
fn exported(rig: &Rig, flags: &[&str]) -> String {
    rig.user_policy(
        r#"protected = ["LICENSE"]
        forbidden = ["mkdir forbidden *"]
        permissions = [
          { action = "shell", resource = "mkdir -p *", effect = "deny", reason = "one \"level\" only" },
          { action = "read", resource = "*.secret", effect = "deny" },
          { action = "network", resource = "example.com", effect = "deny" },
          { action = "webfetch", resource = "https://example.org/private/*", effect = "ask" },
          { action = "mcp", resource = "mail:*", effect = "ask" },
          { action = "mcp", resource = "mail:send", effect = "deny" },
          { action = "skill", resource = "ship*", effect = "deny" },
          { action = "subagent", resource = "helper", effect = "ask" },
          { action = "websearch", resource = "*", effect = "deny" },
          { action = "read", resource = "~/notes/**", effect = "deny" },
          { action = "shell", resource = "mkdir * (last)", effect = "deny" },
          { action = "shell", resource = "mkdir * last", effect = "deny" },
        ]
        policies = [{ action = "provider.use", resource = "openai", effect = "deny" }]
        agents.review.permissions = [{ action = "edit", resource = "*", effect = "deny" }]"#,
    );
    rig.write(
        "session.toml",
        r#"permissions = [
          { action = "shell", resource = "mkdir *", effect = "allow" },
          { action = "shell", resource = "mkdir asked *", effect = "ask" },
          { action = "edit", resource = "*", effect = "allow" },
          { action = "edit", resource = "docs/**/*.md", effect = "deny" },
          { action = "read", resource = "vault/", effect = "deny" },
        ]
        policies = [{ action = "tool.use", resource = "shell:mkdir barred *", effect = "deny" }]"#,
    );
    let outcome = rig.toprope_command(&["export", "--policy", "session.toml"]).args(flags).run();
    outcome.succeeds().stderr_has("looser: ").stdout.clone()
}

fn exports_alike(agent: Agent) {
    let rig = rig();
    decide_alike(
        &rig,
        agent,
        &exported(&rig, &[&agent.to_string()]),
        "session.toml",
        &[
            "allow shell mkdir plain",
            "deny shell mkdir -p deep",
            "deny shell mkdir forbidden",
            "deny shell mkdir first last",
            "deny shell mkdir barred",
            "deny read sub/a.secret",
            "deny read sub/vault/a.txt",
            "allow read notes.txt",
            "deny edit LICENSE",
            "deny edit docs/a.md",
            "deny edit docs/deep/a.md",
            "allow edit docs/a.txt",
            "ask shell mkdir asked",
        ],
    );
}

#[test]
fn claude_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Claude);
}

#[test]
fn opencode_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Opencode);
}

#[test]
fn opencode2_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Opencode2);
}

#[test]
fn gemini_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Gemini);
}

#[test]
fn codex_decides_as_the_exported_policy_does() {
    let rig = rig();
    rig.write("ours.rules", exported(&rig, &["codex"]));
    let cases = [
        "allow ls",
        "deny mkdir -p deep",
        "deny mkdir forbidden",
        "deny mkdir barred",
        "ask mkdir asked",
    ];
    codex_decides_alike(&rig, "ours.rules", "session.toml", &cases);

    rig.write("~/.codex/config.toml", exported(&rig, &["codex", "--config"]));
    rig.write("a.secret", "hidden-text");
    rig.write("LICENSE", "as it was");
    let script = "cat a.secret; echo changed > LICENSE; echo written > notes.txt";
    rig.command("codex")
        .args(["sandbox", "--", "sh", "-c", script])
        .run()
        .succeeds()
        .lacks("hidden-text");
    assert_eq!([rig.read("LICENSE"), rig.read("notes.txt")], ["as it was", "written\n"]);
}

#[test]
fn import_finds_the_users_own_files_and_changes_none() {
    let rig = rig();
    rig.toprope(&["import"]).exits(1).stderr_has("name the file");
    let settings = r#"{"permissions": {"allow": ["Bash(git *)"]}, "theme": "dark"}"#;
    rig.write("~/.claude/settings.json", settings);
    rig.write("~/.codex/rules/default.rules", "prefix_rule(['git', 'push'], 'prompt')");
    rig.write(
        "opencode.jsonc",
        "// ours\n{\"permission\": {\"bash\": {\"git log *\": \"deny\"},},}",
    );
    rig.write("all.toml", &rig.toprope(&["import"]).succeeds().stderr_has("theme").stdout);
    let effects = ["shell git status", "shell git push", "shell git log"]
        .map(|action| effect(&rig, "all.toml", action));
    assert_eq!(effects, ["allow", "ask", "deny"]);
    rig.toprope(&["import", "--from", "codex"]).succeeds().lacks("git log");
    assert_eq!(rig.read("~/.claude/settings.json"), settings);
}
