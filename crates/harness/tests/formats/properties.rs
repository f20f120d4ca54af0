//! What holds for every policy and every file.

use proptest::prelude::*;
use proptest::sample::select;
use strum::VariantArray;
use toprope_harness::Harness;
use toprope_harness::formats::{Finding, export};

use crate::{effect, import, permissions, policy, try_import};

type Topic = (&'static [&'static str], &'static [&'static str]);

/// Patterns, and actions to try. Commands are apart, since rules for paths would also judge their arguments.
const TOPICS: &[Topic] = &[
    (
        &[
            "shell *",
            "shell acme *",
            "shell acme ship *",
            "shell acme ship",
            "shell acme * last",
            "shell * last",
            "shell acme s*",
        ],
        &[
            "shell acme ship",
            "shell acme ship now",
            "shell acme ship last",
            "shell acme show",
            "shell acme list last",
            "shell other last",
            "shell other",
        ],
    ),
    (
        &[
            "* *",
            "read *",
            "read *.key",
            "read src/**",
            "read src/*.key",
            "read /top",
            "edit *",
            "edit docs/",
            "edit {a,b}.md",
        ],
        &[
            "read a.key",
            "read src/a.key",
            "read src/deep/a.key",
            "read src/a",
            "read top",
            "read src/top",
            "edit docs/a.md",
            "edit a.md",
            "edit c.md",
        ],
    ),
    (
        &["* *", "mcp *", "mcp mail:*", "mcp mail:send", "subagent *", "subagent helper"],
        &["mcp mail:send", "mcp mail:list", "subagent helper", "subagent other"],
    ),
];

/// Two layers, and the actions that bear on them.
fn layers() -> impl Strategy<Value = (String, String, &'static [&'static str])> {
    select(TOPICS).prop_flat_map(|(patterns, actions)| {
        let rule = (select(&["allow", "ask", "deny"][..]), select(patterns))
            .prop_map(|(effect, pattern)| format!("{effect} {pattern}"));
        let layer = prop::collection::vec(rule, 0..5).prop_map(|rules| permissions(&rules));
        (layer.clone(), layer, Just(actions))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 700, failure_persistence: None, ..Default::default()
    })]

    /// The importer stands in for the agent.
    #[test]
    fn an_export_is_never_looser_without_saying_so((first, second, actions) in layers(), harness in select(Harness::VARIANTS)) {
        let ours = policy(&[&first, &second]);
        let exported = export(&ours, harness).unwrap();
        let extension = match harness { Harness::Codex => "rules", Harness::Gemini => "toml", _ => "json" };
        let imported = try_import(&format!("a.{extension}"), &exported.text, Some(harness)).unwrap();
        let theirs = policy(&[&imported.draft.to_string()]);
        let reported = exported.report.subjects(Finding::Looser);
        for action in actions.iter().filter(|action| effect(&theirs, action) < effect(&ours, action)) {
            let kind = action.split(' ').next().unwrap();
            let is_said = reported.iter().any(|rule| [Some(kind), Some("*")].contains(&rule.split(' ').nth(1)));
            prop_assert!(is_said, "{action}\n{}\n{}", exported.text, exported.report);
        }
    }

    #[test]
    fn one_layer_survives_opencode_exactly((only, _, actions) in layers()) {
        let ours = policy(&[&only]);
        let exported = export(&ours, Harness::Opencode2).unwrap();
        if !exported.report.to_string().contains("also matches `/`") && exported.report.subjects(Finding::LeftOut).is_empty() {
            let theirs = policy(&[&import("opencode.json", &exported.text).draft.to_string()]);
            for action in actions {
                prop_assert_eq!(effect(&theirs, action), effect(&ours, action), "{}\n{}", action, exported.text);
            }
        }
    }

    #[test]
    fn any_rule_gives_a_policy_that_loads(pattern in r#"[a*?/.~{},\[\]\\"()^$|: !é]{0,8}"#, format in 0..4usize) {
        let text = serde_json::json!(pattern);
        let calls = ["", "Bash(", "Read(", "WebFetch(domain:", "mcp__"].map(|tool| format!("{tool}{pattern})"));
        let (name, file) = [
            ("a.json", serde_json::json!({"permissions": {"deny": calls}}).to_string()),
            ("a.json", format!("{{\"permission\": {{\"*\": {{{text}: \"deny\"}}, {text}: \"ask\"}}}}")),
            ("a.toml", format!("rule = [{{ toolName = ['read_file', 'run_shell_command'], argsPattern = {text}, decision = 'deny', priority = 1 }}]")),
            ("a.rules", format!("prefix_rule([{text}], 'prompt')\n{pattern}")),
        ][format].clone();
        if let Ok(imported) = try_import(name, file, None) {
            let loaded = policy(&[&imported.draft.to_string()]);
            Harness::VARIANTS.iter().for_each(|harness| drop(export(&loaded, *harness).unwrap()));
        }
    }
}
