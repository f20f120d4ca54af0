//! `init`.

use toprope_testkit::json;

use super::doctor::checkup;
use crate::rig;

#[test]
fn init_finds_each_stacks_test_command() {
    let cases: [(&[(&str, &str)], _); 5] = [
        (&[("Cargo.toml", "[workspace]")], Some("cargo test --workspace")),
        (
            &[
                ("package.json", "\u{feff}{\"scripts\": {\"test\": \"vitest run\"}}"),
                ("pnpm-lock.yaml", ""),
            ],
            Some("pnpm test"),
        ),
        (
            &[(
                "package.json",
                r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
            )],
            None,
        ),
        (
            &[("pyproject.toml", "[tool.pytest.ini_options]"), ("uv.lock", "")],
            Some("uv run python -m pytest"),
        ),
        (&[("Makefile", "all:\r\ntest: all\r\n")], Some("make test")),
    ];
    for (files, test) in cases {
        let rig = rig();
        files.iter().for_each(|(name, text)| drop(rig.write(name, text)));
        rig.toprope(&["init", "--no-verify"]).succeeds();
        let policy = rig.read(".toprope/policy.toml");
        assert_eq!(
            policy.lines().find_map(|line| line.strip_prefix("test = \"")?.split('"').next()),
            test
        );
    }
}

#[test]
fn init_writes_a_policy_that_only_restricts_verifies_it_and_overwrites_nothing() {
    let rig = rig();
    rig.write(".github/workflows/ci.yml", "");
    rig.write("compose.yaml", "services:\n  db:\n    ports: ['5432:5432']\n");
    rig.write(".npmrc", "registry=https://user:canary-value@packages.example.com/\n");
    rig.write(
        ".claude/settings.json",
        json!({"permissions": {"allow": ["Bash(git push:*)"], "deny": ["Edit(LICENSE)", "Read(node_modules/**)"]}})
            .to_string(),
    );
    rig.commit("Set up");
    rig.write(".env", "KEY=canary-value");
    let init = rig.toprope(&["init"]);
    init.succeeds().stdout_has("secrets: .env").stdout_has(" verified").lacks("canary-value");
    let blocks = checkup(&rig.toprope(&["doctor", "--json", "--offline"]), "blocks");
    assert_eq!(blocks["status"], "ok");

    let policy = rig.read(".toprope/policy.toml");
    assert!(
        policy.contains("# { action = \"network\", resource = \"localhost:5432\"")
            && policy.contains("GET packages.example.com:443/*")
    );
    assert!(!policy.contains("canary-value") && !rig.exists("AGENTS.md"));
    rig.toprope(&["check", "edit", ".github/workflows/ci.yml"]).exits(3).lacks("not trusted");
    rig.toprope(&["check", "read", "node_modules/a.js"]).exits(0);
    rig.toprope(&["check", "edit", "LICENSE"]).exits(4);
    rig.toprope(&["check", "shell", "git push"]).exits(3);

    rig.project_policy("gates = true");
    rig.toprope(&["init", "--conventions", "--no-verify"]).succeeds().stdout_has("left as it is");
    let page = ["AGENTS.md", "CLAUDE.md"].into_iter().find(|name| rig.exists(name)).unwrap();
    rig.write(page, "Ours.");
    rig.toprope(&["init", "--conventions", "--no-verify"]).succeeds();
    assert_eq!([rig.read(".toprope/policy.toml"), rig.read(page)], ["gates = true", "Ours."]);
}
