//! What the patterns of paths, hosts and names match, and what a grant covers.

use toprope_policy::is_granted;

use crate::{Layers, action, decision, expect, permissions, user};

#[test]
fn paths_are_matched_as_in_gitignore() {
    let rules = permissions(&[
        "deny read .env*",
        "allow read .env.example",
        "ask edit /Makefile",
        "deny edit vendor/",
        "deny read ~/notes/**",
        "deny read //etc/hosts",
    ]);
    expect(
        &user(&rules).rules_alone(),
        &[
            "deny read a/b/.env.local",
            "deny read src/../.env",
            "deny read /home/dev/project/.env",
            "deny grep .env",
            "allow read .env.example",
            "ask edit Makefile",
            "allow edit docs/Makefile",
            "deny edit a/vendor/b.c",
            "deny read ../notes/a.md",
            "allow read notes/a.md",
            "deny read /etc/hosts",
            "allow read etc/hosts",
        ],
    );
}

#[test]
fn a_host_is_restricted_under_every_spelling() {
    let rules = permissions(&["deny network example.com", "deny network 127.0.0.1:80"]);
    expect(
        &user(&rules).rules_alone(),
        &[
            "deny network EXAMPLE.com.:8443",
            "deny webfetch https://user@example.com/a",
            "allow webfetch https://example.com@example.org/",
            "allow network example.com.example.org",
            "deny network localhost:80",
            "deny network [::1]:80",
            "deny network 2130706433:80",
            "allow network localhost:81",
        ],
    );
}

#[test]
fn a_request_rule_allows_only_its_method_and_path() {
    expect(
        &user(&permissions(&["allow network POST api.example.com/issues/*"])).load(),
        &[
            "allow network POST api.example.com/issues/1",
            "ask network DELETE api.example.com/issues/1",
            "ask network POST api.example.com/issues/../keys",
            "ask network POST api.example.com/issues/%2e%2e/keys",
            "ask network api.example.com:443",
        ],
    );
}

#[test]
fn a_page_rule_opens_reads_and_nothing_else() {
    expect(
        &user(&permissions(&["allow webfetch https://docs.example.com/*"])).load(),
        &[
            "allow webfetch https://docs.example.com/guide",
            "ask webfetch https://example.org/?https://docs.example.com/",
            "ask network POST docs.example.com/guide",
        ],
    );
}

#[test]
fn an_mcp_catalog_is_positive() {
    let server = "[mcp.tracker]\ncommand = [\"tracker\"]\ntools = [\"get\", \"update\"]";
    let rules = permissions(&["allow mcp tracker:*", "ask mcp tracker:update"]);
    expect(
        &user(&(rules + server)).load(),
        &["allow mcp tracker:get", "ask mcp tracker:update", "deny mcp tracker:delete"],
    );
}

#[test]
fn a_grant_answers_a_question_and_lifts_no_denial() {
    let policy = user(&permissions(&["ask edit docs/**", "deny edit docs/legal.md"])).load();
    let granted = |grant, asked| is_granted(&policy, &decision(&policy, asked), &[action(grant)]);
    assert!(granted("edit docs/**", "edit docs/a.md"));
    assert!(!granted("edit docs/b.md", "edit docs/a.md"));
    assert!(!granted("read docs/**", "edit docs/a.md"));
    assert!(!granted("edit docs/**", "edit docs/legal.md"));
}

#[test]
fn only_a_grant_that_names_a_private_address_opens_it() {
    let policy = Layers::new().load();
    let service = decision(&policy, "network localhost:5432");
    assert!(is_granted(&policy, &service, &[action("network 127.0.0.1:5432")]));
    assert!(!is_granted(&policy, &service, &[action("network *")]));
}
