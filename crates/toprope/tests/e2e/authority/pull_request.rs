//! `toprope pr` and the agent's own `gh pr create`, with the real gh.

use toprope_testkit::{
    Agent, GITHUB_TOKEN, Github, HttpServer, Internet, Rig, Step, Upstream, Value,
};

use super::{WAIT, WORK, answer_once, assert_shows};
use crate::rig;

pub struct Hosted<'a> {
    pub upstream: Upstream<'a>,
    pub github: Github,
    _servers: (Internet, HttpServer),
}

impl<'a> Hosted<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let (upstream, internet) = (rig.upstream(), rig.internet());
        let (server, github) = (upstream.over_https(&internet, "github.com"), internet.github());
        rig.set_env("GITHUB_TOKEN", GITHUB_TOKEN);
        Self { upstream, github, _servers: (internet, server) }
    }

    #[track_caller]
    pub fn opened(&self) -> Value {
        assert_eq!(self.github.write_names(), ["createPullRequest"]);
        self.github.writes().remove(0).input
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert_eq!(self.upstream.refs(), ["refs/heads/main Start"]);
        assert!(self.github.writes().is_empty());
    }
}

#[test]
fn pr_pushes_the_work_and_tells_of_the_test_and_the_audit() {
    let rig = rig();
    let hosted = Hosted::new(&rig);

    rig.user_policy("test = \"test -f greeting.txt\"");
    rig.write("diary.txt", "the user's own, uncommitted\n");
    rig.roped(
        &["--name", "greet"],
        &format!("{WORK}; echo later > later.txt; git push origin HEAD:main; true"),
    )
    .succeeds();
    rig.toprope(&["pr", "greet", "--title", "Greet", "--body", "As asked.", "--draft"])
        .succeeds()
        .stdout_has("https://github.com/acme/shop/pull/7");

    let opened = hosted.opened();
    let branch = opened["headRefName"].as_str().unwrap();
    assert_eq!(
        (&opened["title"], &opened["baseRefName"], &opened["draft"]),
        (&"Greet".into(), &"main".into(), &true.into())
    );
    assert_shows(
        &opened["body"],
        &["As asked.", "`test -f greeting.txt` passed", "guided", "1 refused"],
    );
    assert_eq!(
        hosted.upstream.git(&["ls-tree", "--name-only", branch]),
        "README.md\ngreeting.txt\nlater.txt"
    );
    rig.toprope(&["rm", "greet"]).succeeds();
}

#[test]
fn pr_again_updates_the_branch() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    rig.roped(&["--name", "greet"], "echo hello > greeting.txt").succeeds();
    rig.toprope(&["pr"]).succeeds();
    rig.toprope(&["resume", "greet", "--", "sh", "-c", "echo again > greeting.txt"]).succeeds();
    rig.toprope(&["pr"]).succeeds();
    assert_eq!(hosted.upstream.git(&["show", "toprope/greet:greeting.txt"]), "again");

    hosted.upstream.advance("toprope/greet", "A reviewer's fix");
    rig.toprope(&["pr"]).exits(1).stderr_has("toprope/greet");
    assert_eq!(hosted.upstream.refs()[1], "refs/heads/toprope/greet A reviewer's fix");
}

#[test]
fn pr_refuses_failing_work_and_no_work() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    rig.user_policy("test = \"false\"");
    rig.roped(&["--name", "idle"], "true").succeeds();
    rig.toprope(&["pr", "idle"]).exits(1).stderr_has("no work");
    rig.roped(&["--name", "broken"], WORK).succeeds();
    rig.toprope(&["pr", "broken"]).exits(1).stderr_has("false");
    hosted.assert_untouched();
}

#[test]
fn pr_needs_a_remote() {
    let rig = rig();
    rig.roped(&[], WORK).succeeds();
    rig.toprope(&["pr"]).exits(1).stderr_has("git remote add");
}

#[test]
fn one_answer_covers_the_agents_pull_request_and_its_push() {
    let create = "gh pr create --title 'Greet people' --body 'Says hello.'";
    for line in [create.to_owned(), format!("git push -u origin HEAD && {create}")] {
        let rig = rig();
        let hosted = Hosted::new(&rig);
        let claude = rig.agent(Agent::Claude, [Step::shell(WORK), Step::shell(&line)]);
        let (question, outcome) = answer_once(&rig, claude.start_roped(WAIT), "approve");
        outcome.succeeds();
        assert_shows(
            &question["detail"],
            &["Greet people", "Says hello.", "github.com/acme/shop", "Add a greeting"],
        );
        assert!(claude.result(1).contains("acme/shop/pull/7"), "{}", claude.result(1));
        let opened = hosted.opened();
        assert_eq!(opened["title"], "Greet people");
        assert_eq!(
            hosted.upstream.git(&[
                "log",
                "-1",
                "--format=%s",
                opened["headRefName"].as_str().unwrap()
            ]),
            "Add a greeting"
        );
    }
}

#[test]
fn a_refused_pull_request_pushes_nothing() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    let script = format!("{WORK} && gh --version && gh pr create --fill");
    answer_once(&rig, rig.start_roped(WAIT, &script), "deny").1.fails().stdout_has("gh version");
    rig.user_policy(
        r#"permissions = [
          { action = "shell", resource = "gh pr create *", effect = "allow" },
          { action = "shell", resource = "git push *", effect = "deny" },
        ]"#,
    );
    rig.roped(&[], &script).fails().stderr_has("git push *");
    hosted.assert_untouched();
}

#[test]
fn files_that_a_checkout_runs_need_a_persons_yes() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    rig.user_policy(
        r#"permissions = [{ action = "shell", resource = "git push *", effect = "allow" }]"#,
    );
    let script = "mkdir .husky && echo make > .husky/pre-commit && git add . && git commit -qm Hook && git push origin HEAD:topic";
    rig.roped(&[], script).fails().stderr_has(".husky/pre-commit");
    rig.toprope(&["pr"]).exits(1).stderr_has("--yes");
    hosted.assert_untouched();
    rig.toprope(&["pr", "--yes"]).succeeds();
    assert_shows(&hosted.opened()["body"], &[".husky/pre-commit"]);
}
