//! What each format's rules become, and what is reported of them.

use serde_json::json;
use toprope_core::{Effect, Profile};
use toprope_harness::Harness;
use toprope_harness::formats::{Finding, Kept};
use toprope_policy::Policy;

use crate::{Machine, effect, expect, import, snapshot};

#[test]
fn claude_rules_cover_every_tool() {
    let settings = json!({
        "permissions": {
            "allow": ["WebFetch(domain:*.example.com)", "mcp__mail__*"],
            "ask": ["mcp__mail__send", "Skill(ship *)", "Edit(/Makefile)"],
            "deny": ["WebFetch(domain:Bad.Example.com)", "mcp__db", "Agent(Explore)", "WebSearch", "CronCreate", "Read(//etc/hosts)"],
        },
        "sandbox": {"filesystem": {"denyRead": ["/srv/data"]}, "network": {"deniedDomains": ["example.org"]}},
    });
    expect(
        &import("a.json", settings.to_string()),
        &[
            "deny webfetch https://bad.example.com/a",
            "allow mcp mail:list",
            "ask mcp mail:send",
            "deny mcp db:query",
            "ask skill ship",
            "deny subagent Explore",
            "deny websearch anything",
            "deny tool CronCreate",
            "ask edit Makefile",
            "allow edit docs/Makefile",
            "deny read /etc/hosts",
            "deny read /srv/data/a",
            "deny network example.org",
        ],
    );
}

#[test]
fn one_slash_in_claudes_user_settings_is_its_own_folder() {
    let imported =
        import(".claude/settings.json", r#"{"permissions": {"deny": ["Read(/notes/**)"]}}"#);
    expect(&imported, &["deny read ~/.claude/notes/a", "allow read notes/a"]);
}

#[test]
fn dead_shadowed_broad_and_narrow_rules_are_reported() {
    let settings = json!({"permisions": {}, "permissions": {
        "allow": ["Bash(python:*)", "Bash(git *)", "Bash(ls *)", "Read(.env.example)", "mcp__*"],
        "deny": ["Read(.env.*)", "Read ~/.ssh/**", "Write(LICENSE)", "Bash(git:* push)", "Bash(shutdown now)", "Bash(git push *)"],
    }});
    let imported = import("a.json", settings.to_string());
    let subjects = |finding| imported.report.subjects(finding);
    assert_eq!(
        subjects(Finding::Dead),
        ["Bash(git:* push)", "Read ~/.ssh/**", "Write(LICENSE)", "mcp__*"]
    );
    assert_eq!(subjects(Finding::Shadowed), ["Read(.env.example)"]);
    assert_eq!(
        subjects(Finding::Broad),
        ["Bash(git *) (as in `git clean -fdx …`)", "Bash(python:*) (as in `python -c …`)"]
    );
    assert_eq!(subjects(Finding::Narrow), ["Bash(shutdown now)"]);
    assert_eq!(subjects(Finding::LeftOut), ["permisions"]);
    assert!(
        imported
            .draft
            .to_string()
            .contains(r#"  # { action = "read", resource = "~/.ssh/**", effect = "deny" },"#)
    );
}

#[test]
fn modes_and_sandbox_levels_become_profiles() {
    let cases = [
        ("a.json", r#"{"permissions": {"defaultMode": "plan"}}"#, Profile::Observer, false),
        ("a.json", r#"{"permissions": {"defaultMode": "dontAsk"}}"#, Profile::Guided, true),
        (
            "a.json",
            r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#,
            Profile::Isolated,
            false,
        ),
        ("a.json", r#"{"general": {"defaultApprovalMode": "plan"}}"#, Profile::Observer, false),
        (
            "a.toml",
            "sandbox_mode = 'read-only'\ndefault_permissions = ':workspace'",
            Profile::Observer,
            false,
        ),
        (
            "a.toml",
            "sandbox_mode = 'workspace-write'\napproval_policy = 'never'",
            Profile::Guided,
            true,
        ),
        ("a.toml", "default_permissions = ':danger-full-access'", Profile::Isolated, false),
    ];
    for (name, text, profile, never_asks) in cases {
        let imported = import(name, text);
        assert_eq!(
            (imported.draft.profile, imported.report.to_string().contains("--ask deny")),
            (Some(profile), never_asks),
            "{text}"
        );
    }
}

#[test]
fn in_a_codex_profile_the_most_specific_path_wins() {
    let config = r#"
        default_permissions = "own"
        [permissions.base.filesystem.":workspace_roots"]
        "out/keys" = "deny"
        "**/*.env" = "deny"
        [permissions.own]
        extends = "base"
        filesystem = { ":workspace_roots" = { out = "write" }, "~/data" = "read" }
        network = { enabled = true, domains = { "bad.example.com" = "deny", "**.example.com" = "allow" } }
    "#;
    let imported = import("a.toml", config);
    assert_eq!(imported.draft.sandbox_read, ["~/data"]);
    expect(
        &imported,
        &[
            "deny edit src/a",
            "allow edit out/a",
            "deny read out/keys/a",
            "deny edit out/a.env",
            "deny network bad.example.com",
        ],
    );
}

#[test]
fn starlark_that_cannot_be_evaluated_is_reported_with_its_line() {
    let rules = "\"\"\"Our rules.\"\"\"\nVERBS = ['push']\nVERBS.append('tag')\n\
                 def bar(word):\n    prefix_rule([word], 'forbidden')\n\
                 prefix_rule(['git', VERBS], 'forbidden')\nprefix_rule([r'ship'], decision='prompt')";
    let imported = import("a.rules", rules);
    let lines: Vec<_> = imported
        .report
        .subjects(Finding::Looser)
        .iter()
        .map(|subject| subject.split(':').nth(1).unwrap())
        .collect();
    assert_eq!(lines, ["3", "4", "6"]);
    expect(&imported, &["ask shell ship it", "allow shell word"]);
}

#[test]
fn opencodes_catch_all_spares_the_connections_of_what_it_then_allows() {
    let config = json!({
        "permission": {"*": "deny", "webfetch": "allow", "issue_tracker_get*": "ask"},
        "mcp": {"issue_tracker": {}},
        "disabled_providers": ["openai"],
    });
    expect(
        &import("a.json", config.to_string()),
        &[
            "allow webfetch https://example.com/",
            "deny shell ls",
            "ask mcp issue_tracker:get_one",
            "deny mcp issue_tracker:close",
            "deny provider.use openai",
            "allow provider.use anthropic",
        ],
    );
}

#[test]
fn an_agents_own_rules_go_in_its_table() {
    let gemini = r#"rule = [
        { toolName = "write_file", subagent = "writer", decision = "deny", priority = 100 },
        { toolName = "write_file", argsPattern = '"file_path":"docs/', decision = "ask_user", priority = 200 },
    ]"#;
    let opencode = json!({"agent": {"writer": {"tools": {"write": false}, "permission": {"edit": {"docs/*": "ask"}}}}});
    for imported in [import("a.toml", gemini), import("a.json", opencode.to_string())] {
        expect(&imported, &["allow edit src/a"]);
        let mut as_writer = snapshot(&[&imported.draft.to_string()]);
        as_writer.session.agent = Some("writer".into());
        let policy = Policy::without_profile(as_writer).unwrap();
        assert_eq!(
            ["edit src/a", "edit docs/a"].map(|action| effect(&policy, action)),
            [Effect::Deny, Effect::Ask]
        );
    }
}

#[test]
fn a_regex_that_wildcards_cannot_say_restricts_more_and_allows_nothing() {
    let rules = r#"rule = [
        { toolName = "run_shell_command", decision = "ask_user", priority = 1 },
        { toolName = "run_shell_command", commandRegex = 'ship v\d+', decision = "deny", priority = 2 },
        { toolName = "run_shell_command", commandRegex = 'show [a-z]+"', decision = "allow", priority = 2 },
        { toolName = "run_shell_command", commandRegex = '(list|count)\b', decision = "allow", priority = 2 },
        { toolName = "run_shell_command", commandRegex = 'drop(?! temp)', decision = "deny", priority = 2 },
        { toolName = "*", mcpName = "mail", argsPattern = '"to":"boss', decision = "deny", priority = 2 },
    ]"#;
    let imported = import("a.toml", rules);
    expect(
        &imported,
        &[
            "deny shell ship vnext",
            "ask shell show a",
            "allow shell count a",
            "ask shell counter",
            "deny mcp mail:send",
        ],
    );
    assert_eq!(
        imported.report.subjects(Finding::Looser),
        ["rule 5: run_shell_command drop(?! temp)"]
    );
    assert_eq!(imported.report.subjects(Finding::Stricter).len(), 2);
}

#[test]
fn geminis_settings_keep_their_priorities() {
    let settings = json!({"tools": {"exclude": ["run_shell_command(git push)"], "core": ["run_shell_command(git)"]}, "mcp": {"excluded": ["db"]}});
    expect(
        &import("a.json", settings.to_string()),
        &["allow shell git status", "deny shell git push", "deny shell ls", "deny mcp db:query"],
    );
}

#[test]
fn folding_joins_one_off_entries_and_spares_hazards() {
    let allowed = [
        "cargo test one",
        "git status -s",
        "git status *",
        "gh issue close 1",
        "gh issue close 2",
        "gh issue close 3",
        "rm -rf src",
        "rm -rf docs",
        "rm -rf tests",
    ];
    let mut imported = import(
        "a.json",
        json!({"permissions": {"allow": allowed.map(|command| format!("Bash({command})"))}})
            .to_string(),
    );
    imported.fold(&Machine::new().host).unwrap();
    let left: Vec<_> =
        imported.draft.rules.permissions.iter().map(|rule| rule.resource.as_str()).collect();
    assert_eq!(
        left,
        ["git status *", "gh issue close *", "rm -rf src", "rm -rf docs", "rm -rf tests"]
    );
    assert_eq!(imported.report.subjects(Finding::Folded).len(), 5);
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let files = [
        ("json", "{\n\"permissions\": {\"deny\": [\"Read(déjà/**)\"]}\n}\n"),
        ("rules", "# Ours.\nfor word in ['a']:\n    prefix_rule([word], \\\n 'prompt')\n"),
        ("toml", "[[rule]]\ntoolName = 'glob'\ndecision = 'deny'\npriority = 1\n"),
    ];
    for (extension, text) in files {
        let clean = import(&format!("a.{extension}"), text).draft;
        assert!(!clean.rules.permissions.is_empty());
        assert_eq!(import(&format!("a.{extension}"), text.replace('\n', "\r")).draft, clean);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(import(&format!("A.{}", extension.to_uppercase()), &windows).draft, clean);
        assert_eq!(
            import(
                &format!("a.{extension}"),
                windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
            )
            .draft,
            clean
        );
    }
}

#[test]
fn pasted_spaces_and_letter_case_lose_no_restriction() {
    let settings =
        json!({"permissions": {"deny": ["Bash(git\u{a0}push\u{a0}*)"], "defaultMode": " PLAN"}});
    let imported = import("a.json", settings.to_string());
    expect(&imported, &["deny shell git push"]);
    assert_eq!(imported.draft.profile, Some(Profile::Observer));
}

#[test]
fn text_from_a_file_stays_text() {
    let odd = "a\"\\\n\u{1b}[2J\u{202e} }, { action = \"*\"";
    let imported = import(
        "a.json",
        json!({"agent": {odd: {"permission": {"bash": {odd: "deny"}}}}, odd: 1}).to_string(),
    );
    let text = imported.draft.to_string();
    assert!(!(text.clone() + &imported.report.to_string()).contains(['\u{1b}', '\u{202e}']));
    let policy = crate::policy(&[&text]);
    let [rule] = &policy.layers()[0].permissions[..] else { panic!("{text}") };
    assert_eq!((rule.resource.as_str(), rule.agent.as_deref()), (odd, Some(odd)));
}

#[test]
fn kept_rules_restrict_and_grant_nothing() {
    let machine = Machine::new();
    let users = json!({"permissions": {"allow": ["Bash(git push *)"], "ask": ["Bash(git commit *)"], "defaultMode": "newer"}, "agent": "mine"});
    machine.write(".claude/settings.json", users.to_string());
    machine.write(
        "project/.claude/settings.local.json",
        json!({"permissions": {"deny": ["Edit(docs/**)"]}}).to_string(),
    );
    machine.write("project/opencode.json", "{");
    let kept =
        Kept::read(&[Harness::Claude, Harness::Codex, Harness::Opencode], &machine.host).unwrap();
    let policy = kept.policy(&crate::policy(&[])).unwrap();
    let rules: Vec<_> = policy
        .rules()
        .map(|rule| format!("{} {} ({})", rule.effect, rule.name(), rule.file))
        .collect();
    assert_eq!(
        rules,
        [
            "ask shell git commit * (~/.claude/settings.json as imported)",
            "deny edit **/docs/** (.claude/settings.local.json as imported)"
        ]
    );
    assert!(kept.notices[0].starts_with("the repository's rules for OpenCode are left out"));

    machine.write(".codex/rules/default.rules", "prefix_rule(");
    assert!(Kept::read(&[Harness::Codex], &machine.host).is_err());
}
