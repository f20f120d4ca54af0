//! An agent under its own file, beside toprope under the import of it.

use toprope_testkit::{Agent, Rig, json};

use super::{codex_decides_alike, decide_alike, effect};
use crate::rig;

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
