//! What a person reads when their policy is wrong.

use crate::{permissions, policies, user};

fn error(text: &str) -> String {
    user(text).try_load().unwrap_err().to_string()
}

/// The cause, the text that is underlined, and the help.
fn parts(text: &str) -> [String; 3] {
    let error = error(text);
    let lines: Vec<&str> = error.lines().collect();
    let marks = lines.iter().position(|line| line.contains('^')).unwrap();
    let marked =
        lines[marks - 1].chars().zip(lines[marks].chars()).filter(|(_, mark)| *mark == '^');
    let help = lines.last().unwrap().strip_prefix("help: ").unwrap();
    [lines[0].into(), marked.map(|(character, _)| character).collect(), help.into()]
}

#[test]
fn an_unknown_key_shows_its_line_and_the_nearest_key() {
    assert_eq!(
        error("gates = true\nprotcted = []\n"),
        "unknown key `protcted`\n --> user.toml:2:1\n  |\n2 | protcted = []\n  | ^^^^^^^^\nhelp: did you mean `protected`?"
    );
}

#[test]
fn each_mistake_has_its_cause_place_and_help() {
    let cases = [
        (
            "[budget]\nsesion_usd = 1".into(),
            ["unknown key `sesion_usd`", "sesion_usd", "did you mean `session_usd`?"],
        ),
        (
            "profile = \"guide\"".into(),
            ["unknown value `guide`", "\"guide\"", "did you mean `guided`?"],
        ),
        (
            "[budget]\nday_usd = -1".into(),
            ["`-1` is not a budget", "-1", "give an amount in US dollars, such as 5 or 0.50"],
        ),
        (
            "[sandbox]\nmemory_gib = 0".into(),
            ["`0` is not a memory limit", "0", "give it in GiB, from 0.1 up, such as 8"],
        ),
        (
            "[sandbox]\ntest = \"make\"".into(),
            ["unknown key `test`", "test", "move it above the first `[table]` of the file"],
        ),
        (
            permissions(&["deny bash rm *"]),
            ["unknown action `bash`", "\"bash\"", "did you mean `shell`?"],
        ),
        (
            permissions(&["block shell rm *"]),
            ["unknown value `block`", "\"block\"", "use one of `allow`, `ask`, `deny`"],
        ),
        (
            permissions(&["deny shell  "]),
            ["the pattern is empty", "\" \"", "write `*` to match everything"],
        ),
        (
            permissions(&["deny model.use *"]),
            ["`model.use` is a policy action", "\"model.use\"", "move the rule to `policies`"],
        ),
        (
            permissions(&["allow network https://a.example"]),
            [
                "a network rule takes no scheme",
                "\"https://a.example\"",
                "write `host`, `host:port` or `METHOD host/path`",
            ],
        ),
        (
            policies(&["ask provider.use *"]),
            [
                "a policy never asks",
                "\"ask\"",
                "use `allow` or `deny`, or move the rule to `permissions`",
            ],
        ),
        (
            policies(&["deny tool.use shell"]),
            [
                "`tool.use` takes `action:resource`",
                "\"shell\"",
                "write it as in `shell:git push *`",
            ],
        ),
        (
            "permissions = [{ action = \"shell\", resource = \"*\" }]".into(),
            [
                "the key `effect` is missing",
                "{ action = \"shell\", resource = \"*\" }",
                "add `effect = …`",
            ],
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(parts(&text), expected);
    }
}

#[test]
fn a_misspelt_agent_is_refused_and_an_unknown_one_is_named() {
    let layers = user("[agents.review]");
    assert_eq!(
        layers.clone().agent("reveiw").try_load().unwrap_err().to_string(),
        "no policy has a table `[agents.reveiw]`\nhelp: did you mean `review`?"
    );
    assert_eq!(
        layers.agent("build").load().notices(),
        ["no policy has a table `[agents.build]`, so the general rules apply"]
    );
}

#[test]
fn a_pasted_no_break_space_is_refused() {
    assert!(error("forbidden = ['git\u{a0}push *']").starts_with("a no-break space"));
}

#[test]
fn deep_nesting_is_refused() {
    assert!(error(&format!("protected = {}", "[".repeat(100_000))).contains("\nhelp: "));
}
