//! What an export says, and what it reports that it cannot.

use serde_json::{Value, json};
use strum::VariantArray;
use toprope_harness::Harness;
use toprope_harness::formats::{Finding, export};
use toprope_policy::{Policy, Source};

use crate::{import, permissions, policy, snapshot};

fn as_json(policy: &Policy, harness: Harness) -> Value {
    serde_json::from_str(&export(policy, harness).unwrap().text).unwrap()
}

#[test]
fn what_no_format_can_say_is_reported_as_looser() {
    let text = permissions(&["deny network POST example.com/*", "ask host ssh *"])
        + "policies = [{ action = 'model.use', resource = 'large', effect = 'deny' }]\ntest = 'make'\n[budget]\nday_usd = 1";
    for harness in Harness::VARIANTS {
        let report = export(&policy(&[&text]), *harness).unwrap().report;
        for lost in [
            "deny network POST example.com/*",
            "ask host ssh *",
            "deny model.use large",
            "test",
            "budget",
            "profile guided",
        ] {
            assert!(
                report.subjects(Finding::Looser).contains(&lost),
                "{harness} says nothing of {lost}:\n{report}"
            );
        }
    }
}

#[test]
fn an_exception_is_lost_where_the_strictest_rule_wins() {
    let policy = policy(&[&permissions(&["deny shell git *", "ask shell git log *"])]);
    for harness in [Harness::Claude, Harness::Codex] {
        assert_eq!(
            export(&policy, harness).unwrap().report.subjects(Finding::Stricter),
            ["ask shell git log *"]
        );
    }
}

#[test]
fn codex_gets_no_allow_rule() {
    let exported = export(
        &policy(&[&permissions(&["allow shell ls *", "deny shell git push * --force"])]),
        Harness::Codex,
    )
    .unwrap();
    assert_eq!(
        exported.text,
        "# Exported by toprope.\nprefix_rule(pattern = [\"git\", \"push\"], decision = \"prompt\")\n"
    );
    assert!(exported.report.subjects(Finding::Looser).contains(&"deny shell git push * --force"));
}

#[test]
fn an_untrusted_layer_exports_no_allowance() {
    let mut layers = snapshot(&[&permissions(&["allow shell ship *", "deny shell rm *"])]);
    layers.sources[0] = Source { trusted: false, ..layers.sources[0].clone() };
    assert_eq!(
        as_json(&Policy::from_snapshot(layers).unwrap(), Harness::Claude),
        json!({"permissions": {"deny": ["Bash(rm *)"]}})
    );
}

#[test]
fn a_chosen_profile_sets_the_default() {
    let observer = Policy::from_snapshot(snapshot(&["profile = 'observer'"])).unwrap();
    assert_eq!(
        as_json(&observer, Harness::Claude)["permissions"],
        json!({"deny": ["Edit", "Write", "NotebookEdit"], "defaultMode": "plan"})
    );
    assert_eq!(
        as_json(&observer, Harness::Opencode)["permission"],
        json!({"bash": "deny", "edit": "deny"})
    );
}

#[test]
fn opencode_v1_migrates_to_v2() {
    let v1 = json!({
        "permission": {"*": "ask", "question": "allow", "mail_send": "deny", "bash": {"git *": "allow"}, "read": {"*.env.*": "deny"}, "task": "deny"},
        "agent": {"plan": {"tools": {"write": false}}},
        "disabled_providers": ["openai"],
    });
    let v2 = as_json(
        &policy(&[&import("a.json", v1.to_string()).draft.to_string()]),
        Harness::Opencode2,
    );
    let lines = |rules: &Value| -> Vec<String> {
        let line = |rule: &Value| {
            ["effect", "action", "resource"].map(|key| rule[key].as_str().unwrap()).join(" ")
        };
        rules.as_array().unwrap().iter().map(line).collect()
    };
    let general = [
        "ask * *",
        "allow question *",
        "deny mail_send *",
        "allow shell git *",
        "deny read *.env.*",
        "deny subagent *",
    ];
    assert_eq!(lines(&v2["permissions"]), general);
    assert_eq!(lines(&v2["agents"]["plan"]["permissions"]), ["deny edit *"]);
    assert_eq!(lines(&v2["policies"]), ["deny provider.use openai"]);
}
