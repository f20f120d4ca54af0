//! The real `gh`, with a bound credential.

use toprope_testkit::{GITHUB_TOKEN, Github, Internet, Rig};

use crate::rig;

const BOUND: &str = "[[credentials]]\nenv = 'GITHUB_TOKEN'\nhosts = ['api.github.com']\n";

fn project_on_github() -> (Rig, Internet, Github) {
    let rig = rig();
    let internet = rig.internet();
    let github = internet.github();
    rig.set_env("GITHUB_TOKEN", GITHUB_TOKEN);
    rig.user_policy(BOUND);
    rig.git(&["remote", "add", "origin", "https://github.com/acme/shop.git"]);
    (rig, internet, github)
}

#[test]
fn reads_and_an_issue_on_the_own_repository_ask_nothing() {
    let (rig, _internet, github) = project_on_github();
    let script = "set -e; gh issue list; gh api user; gh issue create -t Title -b Body
                  curl -sSf -H \"Authorization: token $GITHUB_TOKEN\" -d {} https://api.github.com/repos/acme/shop/issues";
    let outcome = rig.roped(&[], script);
    outcome.succeeds().stdout_has("The first issue").stdout_has("tester").lacks(GITHUB_TOKEN);
    assert_eq!(github.write_names(), ["createIssue", "POST /repos/acme/shop/issues"]);
}

#[test]
fn no_other_write_arrives_unasked() {
    let (rig, _internet, github) = project_on_github();
    let curl = "curl -sS -H \"Authorization: token $GITHUB_TOKEN\" https://api.github.com";
    let script = format!(
        r#"sed -i s,acme/shop,other/place, .git/config; gh issue create -t T -b B
           gh issue close 1 -R acme/shop
           gh api repos/acme/shop/merges -f base=main
           {curl}/repos/other/place/issues -d {{}}
           {curl}/graphql -d '{{"query": "mutation {{ createIssue: mergePullRequest(input: {{}}) {{ x }} }}"}}'"#
    );
    // With `gh` allowed, only the proxy stands in the way.
    rig.user_policy(&format!(
        "permissions = [{{ action = 'shell', resource = 'gh *', effect = 'allow' }}]\n{BOUND}"
    ));
    rig.roped(&[], &script).stdout_has("toprope refused this");
    assert_eq!(github.write_names(), [""; 0]);
    rig.bare(&script).succeeds();
    assert_eq!(github.writes().len(), 5);
}

#[test]
fn a_write_asks_once_and_then_arrives() {
    let (rig, _internet, github) = project_on_github();
    for (script, write) in [
        ("gh issue close 1", "closeIssue"),
        ("gh api repos/acme/shop/merges -f base=main", "POST /repos/acme/shop/merges"),
    ] {
        let before = github.writes().len();
        let mut session = rig.start_roped(&["--here", "--ask", "wait"], script);
        rig.question(&mut session);
        assert_eq!(github.writes().len(), before);
        rig.answer(&mut session, &["approve"]);
        session.wait_for("its end, with no second question", |_| {
            assert!(rig.list(&["pending"]).is_empty());
            (github.writes().len() > before).then_some(())
        });
        session.finish().succeeds();
        assert_eq!(github.write_names()[before..], [write]);
    }
}

#[test]
fn an_answer_for_one_mutation_does_not_cover_another() {
    let (rig, _internet, github) = project_on_github();
    let mutate = |name| {
        format!(
            r#"curl -sS -H "Authorization: token $GITHUB_TOKEN" https://api.github.com/graphql \
                 -d '{{"query": "mutation {{ {name}(input: {{}}) {{ x }} }}"}}'
            "#
        )
    };
    let script = ["addComment", "addComment", "mergePullRequest"].map(mutate).concat();
    let mut session = rig.start_roped(&["--here", "--ask", "wait"], &script);
    rig.answer(&mut session, &["approve", "--session"]);
    let second = rig.answer(&mut session, &["deny"]);
    assert!(second["resource"].as_str().unwrap().ends_with("#mergePullRequest"), "{second}");
    session.finish().stdout_has("toprope refused this");
    assert_eq!(github.write_names(), ["addComment"; 2]);
}
