//! Files that cannot be imported.

use toprope_harness::Harness;

use crate::try_import;

#[track_caller]
fn refused(name: &str, text: &str, from: Option<Harness>, line: usize, cause: &str) {
    let error = try_import(name, text, from).unwrap_err().to_string();
    assert!(
        error.starts_with(cause)
            && error.contains(&format!("{name}:{line}:"))
            && error.contains("\nhelp: "),
        "{error}"
    );
}

#[test]
fn a_syntax_error_gets_its_line_and_cause() {
    refused("a.json", "{\n\"permissions\": {\"deny\": [\"a\"\n\"b\"]}}", None, 2, "Expected comma");
    refused("a.toml", "[[rule]]\ntoolName = glob\n", None, 2, "string values must be quoted");
    refused("a.rules", "\nprefix_rule(['a'],\n", None, 2, "this bracket is never closed");
    refused("a.rules", "\nprefix_rule(['a' 'b'])", None, 2, "a comma is missing");
    refused(
        "a.rules",
        "prefix_rule(pattern = ['a']\ndecision = 'prompt')",
        None,
        2,
        "a comma is missing",
    );
    refused("a.rules", "\nprefix_rule([“a”])", None, 2, "`“` is not Starlark");
}

#[test]
fn a_wrong_value_gets_its_line_and_cause() {
    refused(
        "a.json",
        "{\"permissions\": {\n\"deny\": [1]}}",
        None,
        2,
        "`deny` is not a list of strings",
    );
    refused(
        "a.json",
        "{\"permission\": {\n\"bash\": \"never\"}}",
        None,
        2,
        "`bash` cannot be \"never\"",
    );
    refused("a.toml", "[[rule]]\ndecision = 'allow'", None, 1, "rule 1 has no `toolName`");
    refused("a.rules", "\nprefix_rule(['a'], 'deny')", None, 2, "`decision` cannot be \"deny\"");
    refused(
        "a.toml",
        "default_permissions = 'own'\npermissions.own.extends = 'own'",
        None,
        1,
        "cannot resolve",
    );
}

#[test]
fn a_file_of_another_format_is_named() {
    refused(
        "a.json",
        "{\n\"permission\": \"ask\"}",
        Some(Harness::Claude),
        2,
        "this is a file of OpenCode, not of Claude Code",
    );
    refused(
        "a.json",
        "{\"name\": \"a-package\"}",
        None,
        1,
        "cannot tell which agent's file this is",
    );
    refused(
        "a.toml",
        "gates = true",
        Some(Harness::Claude),
        1,
        "Claude Code has no file of this syntax",
    );
}

#[test]
fn what_would_grow_without_bound_is_refused() {
    let cases = [
        ("a.json", "[".repeat(100_000)),
        ("a.rules", "(".repeat(100_000)),
        ("a.rules", format!("A = ['a']\n{}", "A = A + A\n".repeat(64))),
        ("a.rules", format!("prefix_rule([{}])", "['a', 'b'], ".repeat(64))),
        ("a.json", serde_json::json!({"permissions": {"deny": vec!["Bash"; 10_001]}}).to_string()),
    ];
    for (name, text) in cases {
        assert!(try_import(name, text, None).unwrap_err().to_string().contains("\nhelp: "));
    }
}
