//! How layers, trust, policies and agents' rules settle one action.

use toprope_core::Layer::{Organisation, Project, Session, User};
use toprope_core::Profile;
use toprope_policy::Context;

use crate::{Layers, context, decision, expect, expect_in, permissions, policies, user};

#[test]
fn the_last_match_of_a_layer_wins() {
    let rules =
        permissions(&["deny shell git *", "allow shell git status *", "ask shell git log *"]);
    expect(
        &user(&rules).rules_alone(),
        &[
            "allow shell git status -s",
            "ask shell git log",
            "deny shell git add .",
            "allow shell ls",
        ],
    );
}

#[test]
fn the_strictest_layer_stands_and_is_cited() {
    let layers = [Organisation, User, Project, Session];
    for strict in layers {
        let policy = layers.iter().fold(Layers::new(), |all, layer| {
            let rule = if *layer == strict { "ask edit docs/**" } else { "allow edit docs/a.md" };
            all.with(*layer, &permissions(&[rule]))
        });
        let decision = decision(&policy.load(), "edit docs/a.md");
        assert_eq!(decision.cite(), format!("edit docs/** ({strict}, {strict}.toml:2)"));
    }
}

#[test]
fn an_untrusted_project_only_tightens() {
    let rules = permissions(&[
        "allow network example.com",
        "allow read .env",
        "ask network localhost:5432",
        "deny edit docs/**",
        "allow edit docs/draft.md",
    ]);
    let text = format!("profile = \"isolated\"\n{rules}");
    let tightened = ["deny edit docs/a.md", "allow edit docs/draft.md"];

    let untrusted = Layers::new().untrusted(&text).load();
    assert_eq!(untrusted.profile(), Profile::Guided);
    expect(&untrusted, &tightened);
    expect(
        &untrusted,
        &["ask network example.com", "deny read .env", "deny network localhost:5432"],
    );
    assert_eq!(
        untrusted.notices(),
        [
            ".toprope/policy.toml is not trusted, so it only tightens; left out: 3 allow rules, `profile`. \
          `toprope trust` applies them"
        ]
    );

    let trusted = Layers::new().with(Project, &text).load();
    assert_eq!((trusted.profile(), trusted.notices()), (Profile::Isolated, vec![]));
    expect(&trusted, &tightened);
    expect(
        &trusted,
        &["allow network example.com", "allow read .env", "ask network localhost:5432"],
    );
}

#[test]
fn an_untrusted_project_opens_no_port() {
    for rule in ["allow network localhost:5432", "allow network GET localhost:5432/status"] {
        let rules = permissions(&[rule]);
        assert_eq!(user(&rules).load().loopback_ports(), [5432]);
        assert_eq!(Layers::new().untrusted(&rules).load().loopback_ports(), [0u16; 0], "{rule}");
    }
}

#[test]
fn a_policy_denial_is_final() {
    let baseline = policies(&[
        "deny provider.use *",
        "allow provider.use anthropic",
        "deny tool.use edit:infra/**",
        "deny integration.use mcp:mail",
        "deny integration.use skill:ship*",
    ]);
    let loosening = policies(&["allow provider.use *", "allow tool.use *"])
        + &permissions(&["allow edit infra/a.tf", "allow mcp mail:send", "allow skill shipping"]);
    expect(
        &Layers::new().with(Organisation, &baseline).with(Session, &loosening).load(),
        &[
            "allow provider.use anthropic",
            "deny provider.use openai",
            "deny provider.use OpenAI",
            "allow model.use anything",
            "deny edit infra/a.tf",
            "deny tool.use edit:infra/a.tf",
            "allow tool.use edit:src/a.rs",
            "deny mcp mail:send",
            "deny skill shipping",
        ],
    );
}

#[test]
fn a_policy_allow_grants_nothing() {
    let text = policies(&["allow tool.use network:example.com", "allow tool.use read:.env"]);
    expect(&user(&text).load(), &["ask network example.com", "deny read .env"]);
}

#[test]
fn a_review_agent_gets_only_git_status() {
    let text = format!(
        "[agents.review]\n{}",
        policies(&["deny tool.use shell:*", "allow tool.use shell:git status *"])
    );
    let reviewing = ["allow shell git status", "deny shell git log", "deny shell ls"];
    expect(&user(&text).agent("review").load(), &reviewing);
    let general = user(&text).load();
    expect(&general, &["allow shell git log"]);
    expect_in(&general, &Context { subagent: Some("Review"), ..context() }, &reviewing);
}

#[test]
fn an_agents_rules_come_last_but_a_subagent_never_exceeds_its_parent() {
    let text = format!(
        "{}[agents.writer]\n{}",
        permissions(&["deny edit docs/**"]),
        permissions(&["allow edit docs/**", "ask edit src/**"])
    );
    expect(&user(&text).agent("writer").load(), &["allow edit docs/a.md", "ask edit src/a.rs"]);
    let as_subagent = Context { subagent: Some("writer"), ..context() };
    expect_in(&user(&text).load(), &as_subagent, &["deny edit docs/a.md", "ask edit src/a.rs"]);
}

#[test]
fn an_agents_rules_do_not_reach_into_another_layer() {
    let own = format!("[agents.writer]\n{}", permissions(&["allow edit docs/**"]));
    let layers = user(&permissions(&["deny edit docs/**"])).with(Project, &own);
    expect(&layers.agent("writer").load(), &["deny edit docs/a.md"]);
}

#[test]
fn protected_and_forbidden_add_up_and_yield_to_nothing() {
    let policy = user("protected = [\"LICENSE\"]")
        .untrusted("protected = [\"infra/**\"]\nforbidden = [\"terraform apply *\"]")
        .with(
            Session,
            &permissions(&[
                "allow edit LICENSE",
                "allow edit .toprope/**",
                "allow shell terraform *",
            ]),
        )
        .load();
    expect(
        &policy,
        &[
            "deny edit LICENSE",
            "deny edit infra/a.tf",
            "deny edit .toprope/policy.toml",
            "allow read LICENSE",
        ],
    );
    assert!(decision(&policy, "shell terraform apply -auto-approve").pauses);
    assert!(!decision(&policy, "shell terraform plan").pauses);
}
