//! `--pr`, `--report` and `--trust-base`.

use toprope_testkit::{Rig, Value};

use super::pull_request::Hosted;
use super::{WORK, assert_shows};
use crate::rig;

/// The files of the report's bundle, and its summary.
#[track_caller]
fn reported(rig: &Rig) -> (String, Value) {
    rig.git(&["fetch", "--quiet", "../report/work.bundle", "+refs/heads/*:refs/reported/*"]);
    let tip = rig.git(&["for-each-ref", "--format=%(objectname)", "refs/reported"]);
    (
        rig.git(&["ls-tree", "--name-only", &tip]),
        serde_json::from_str(&rig.read("~/report/summary.json")).unwrap(),
    )
}

#[test]
fn a_run_that_succeeds_opens_its_pull_request() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    let flags = ["--profile", "bounded", "--goal", "Greet people", "--pr", "--report", "../report"];
    rig.roped(&flags, "echo hello > greeting.txt").succeeds().stderr_has("acme/shop/pull/7");
    assert_eq!(hosted.opened()["title"], "Greet people");
    let (files, summary) = reported(&rig);
    assert_eq!(files, "README.md\ngreeting.txt");
    assert_shows(&summary["pull_request"], &["acme/shop/pull/7"]);
}

#[test]
fn a_run_that_fails_is_reported_and_not_published() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    let script = format!("{WORK}; echo later > later.txt; git push origin HEAD:main; exit 3");
    rig.roped(&["--pr", "--report", "../report"], &script).exits(3);
    hosted.assert_untouched();
    let (files, summary) = reported(&rig);
    assert_eq!(
        (files.as_str(), &summary["exit_code"]),
        ("README.md\ngreeting.txt\nlater.txt", &3.into())
    );
    assert_eq!(rig.read("~/report/audit.jsonl").lines().count(), rig.list(&["audit"]).len());
    assert!(rig.read("~/report/refused.jsonl").contains("git push origin HEAD:main"));
    assert!(rig.read("~/report/summary.md").contains("git push origin HEAD:main"));
}

#[test]
fn a_failed_test_fails_the_run_and_keeps_the_work() {
    let rig = rig();
    let hosted = Hosted::new(&rig);
    rig.user_policy("test = \"false\"");
    rig.roped(&["--pr", "--report", "../report"], WORK).exits(125);
    hosted.assert_untouched();
    assert_eq!(reported(&rig).0, "README.md\ngreeting.txt");
}

#[test]
fn a_halted_or_terminated_run_is_reported() {
    let rig = rig();
    rig.user_policy("forbidden = [\"sleep 1\"]");
    rig.roped(&["--report", "../report"], "touch halted; sleep 1; sleep 600").exits(123);
    assert_eq!(reported(&rig).0, "README.md\nhalted");

    let rig = crate::rig();
    let mut session =
        rig.start_roped(&["--report", "../report"], "touch terminated; echo ready; exec sleep 600");
    session.wait_for_output("ready");
    session.signal(15);
    session.finish().fails();
    assert_eq!(reported(&rig).0, "README.md\nterminated");
}

#[test]
fn a_killed_run_is_reported_afterwards() {
    let rig = rig();
    let mut session =
        rig.start_roped(&["--report", "../report"], "touch killed; echo ready; exec sleep 600");
    session.wait_for_output("ready");
    session.signal(9);
    session.finish().fails();
    rig.toprope(&["report", "--to", "../report"]).succeeds();
    assert_eq!(reported(&rig).0, "README.md\nkilled");
}

#[test]
fn what_cannot_work_is_refused_before_the_run() {
    let rig = rig();
    rig.roped(&["--report", "README.md/report"], "echo ran").exits(125).lacks("ran\n");
    rig.roped(&["--pr", "--report", "../report"], "echo ran")
        .exits(125)
        .stderr_has("git remote add")
        .lacks("ran\n");
    assert!(rig.read("~/report/summary.md").contains("git remote add"));
    rig.roped(&["--trust-base", "nowhere"], "echo ran")
        .exits(125)
        .stderr_has("nowhere")
        .lacks("ran\n");
}

#[test]
fn the_base_branchs_policy_holds_whatever_the_checkout_says() {
    let rig = rig();
    rig.set_env("FROM_BASE", "base");
    rig.set_env("FROM_CHANGE", "change");
    rig.project_policy("permissions = [{ action = \"shell\", resource = \"uname *\", effect = \"deny\" }]\n[sandbox]\nenv = [\"FROM_BASE\"]\n");
    rig.commit("Add a policy");
    rig.git(&["switch", "--quiet", "--create", "change"]);
    rig.project_policy("[sandbox]\nenv = [\"FROM_CHANGE\"]\n");
    rig.commit("Loosen the policy");
    let script = "echo \"[$FROM_BASE$FROM_CHANGE]\"; uname";
    rig.roped(&[], script).succeeds().stdout_has("[]\nLinux");
    rig.roped(&["--trust-base", "main"], script).fails().stdout_has("[base]").stderr_has("uname *");
}
