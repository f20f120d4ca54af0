//! Questions that a reviewer answers, and those refused by category.

use toprope_testkit::Rig;

/// `touch` asks, and the reviewer is a shell script.
fn rig(script: &str, answers: &str) -> Rig {
    let rig = crate::rig();
    let reviewer = rig.write_program("~/review", &format!("#!/bin/sh\ncat > ~/given\n{script}\n"));
    rig.user_policy(&format!(
        "permissions = [{{ action = 'shell', resource = 'touch *', effect = 'ask' }}, {{ action = 'shell', resource = 'mkdir *', effect = 'deny' }}]
         reviewer = {{ command = [{reviewer:?}], answers = [{answers:?}], timeout_seconds = 8 }}"
    ));
    rig
}

#[test]
fn it_gets_the_action_and_the_goal_and_never_overrides_a_denial() {
    let rig = rig("echo allow: harmless", "shell");
    rig.roped(&["--goal", "tidy up"], "touch made && ! mkdir folder").succeeds();
    assert!(rig.read("~/given").contains("touch made") && rig.read("~/given").contains("tidy up"));
    let answers = rig.audit("approval");
    assert_eq!((answers.len(), &answers[0]["approver"]), (1, &"reviewer".into()));
}

#[test]
fn its_no_stands_and_other_categories_never_reach_it() {
    rig("echo deny: not needed", "shell")
        .roped(&["--ask", "wait"], "touch made")
        .fails()
        .stderr_has("not needed");
    let rig = rig("echo allow", "install");
    rig.roped(&[], "touch made").fails().stderr_has("no one can be asked");
    assert!(!rig.exists("~/given"));
}

#[test]
fn a_pass_a_crash_nonsense_and_a_hang_go_to_a_person() {
    let cases = [
        ("echo pass", "pass"),
        ("echo allow; exit 3", "exit status: 3"),
        ("echo maybe", "does not start with"),
        ("exec sleep 600", "no answer in 8 s"),
    ];
    for (script, reported) in cases {
        let rig = rig(script, "shell");
        let mut session = rig.start_roped(&["--ask", "wait"], "touch made");
        rig.answer(&mut session, &["deny"]);
        session.finish().fails().stderr_has(reported);
    }
}

#[test]
fn a_later_layers_reviewer_cannot_answer_for_an_earlier_one() {
    let rig = rig("echo pass", "install");
    rig.write("~/session.toml", "reviewer = { command = ['echo', 'allow'], answers = ['shell'] }");
    rig.roped(&["--policy", "../session.toml"], "touch made")
        .fails()
        .stderr_has("no one can be asked");
}

#[test]
fn a_refused_category_is_denied_without_a_question() {
    let rig = crate::rig();
    rig.toprope(&["check", "shell", "npm install left-pad && npm publish"]).exits(3);
    rig.user_policy("refuse = ['publish']");
    rig.toprope(&["check", "shell", "npm install left-pad && npm publish"])
        .exits(4)
        .stdout_has("refuse publish");
    rig.toprope(&["check", "shell", "npm install left-pad"]).exits(3);
    rig.roped(&["--ask", "wait"], "npm publish").fails().stderr_has("such questions are refused");
    rig.user_policy("refuse = ['publsh']");
    rig.toprope(&["check", "shell", "ls"]).exits(1).stderr_has("no category of question");
}
