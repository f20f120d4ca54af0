//! Questions, answered from another terminal, and the grants that answers leave.

use toprope_testkit::{Rig, Run};

const WAIT: [&str; 2] = ["--ask", "wait"];

fn rig() -> Rig {
    let rig = crate::rig();
    rig.user_policy(
        "permissions = [
          { action = 'shell', resource = 'touch *', effect = 'ask', reason = 'makes a file' },
          { action = 'shell', resource = 'mkdir *', effect = 'deny' },
        ]",
    );
    rig
}

#[test]
fn once_covers_one_command_and_a_no_carries_its_reason() {
    let rig = rig();
    let mut session = rig.start_roped(&WAIT, "touch a && rm a; touch a; test ! -e a");
    let first = rig.answer(&mut session, &["approve"]);
    assert_eq!(
        [&first["kind"], &first["action"], &first["resource"]],
        ["permission", "shell", "touch a"]
    );
    let second = rig.answer(&mut session, &["deny", "--reason", "not twice"]);
    assert_ne!(first["id"], second["id"]);
    session
        .finish()
        .succeeds()
        .stderr_has("the user said no: not twice")
        .stderr_has("do not look for another route");

    let answers = rig.audit("approval");
    assert_eq!([&answers[0]["effect"], &answers[1]["effect"]], ["allow", "deny"]);
    assert!(answers[0]["approver"].is_string());
    rig.toprope(&["audit", "--verify"]).succeeds();
    rig.toprope(&["approve", first["id"].as_str().unwrap()]).exits(1).stderr_has("is not open");
}

#[test]
fn a_session_answer_lasts_through_a_resume_and_no_further() {
    let rig = rig();
    let mut session = rig.start_roped(&["--ask", "wait", "--name", "one"], "touch a && touch a");
    rig.answer(&mut session, &["approve", "--session"]);
    session.finish().succeeds();
    rig.toprope(&["resume", "one", "--", "sh", "-c", "touch a"]).succeeds();
    rig.toprope(&["resume", "one", "--", "sh", "-c", "touch b"]).fails();
    rig.roped(&[], "touch a").fails().stderr_has("no one can be asked");
}

#[test]
fn always_holds_in_this_project_only() {
    let rig = rig();
    let mut session = rig.start_roped(&WAIT, "touch a");
    rig.answer(&mut session, &["approve", "--always"]);
    session.finish().succeeds();
    rig.roped(&[], "touch a").succeeds();
    rig.bare("git init -q ~/other; cd ~/other; toprope run -- sh -c 'touch a'")
        .fails()
        .stderr_has("makes a file");
}

#[test]
fn allow_grants_a_pattern_answers_what_waits_and_lifts_no_denial() {
    let rig = rig();
    let mut session =
        rig.start_roped(&["--ask", "wait", "--name", "one"], "touch a && touch b && ! mkdir c");
    rig.question(&mut session);
    rig.toprope(&["allow", "one", "shell", "mkdir *"]).exits(1).stderr_has("never lifts a denial");
    rig.toprope(&["allow", "one", "shell", "touch *"]).succeeds();
    session.finish().succeeds();
}

#[test]
fn allow_opens_a_path_in_a_running_session() {
    let rig = rig();
    rig.write("~/data/set", "numbers");
    rig.write("~/notes/old", "");
    let script = "cat ~/data/set; echo ready; read -r; cat ~/data/set; echo x > ~/data/set; echo new > ~/notes/new";
    let mut session = rig.run_command(&[], &["bash", "-c", script]).start_talking();
    session.wait_for_output("ready");
    rig.toprope(&["allow", "read", "~/data"]).succeeds();
    rig.toprope(&["allow", "edit", "~/notes/**"]).succeeds();
    assert_eq!(session.finish().succeeds().stdout, "ready\nnumbers");
    assert_eq!([rig.read("~/data/set"), rig.read("~/notes/new")], ["numbers", "new\n"]);
}

#[test]
fn a_question_goes_when_its_process_does() {
    let rig = rig();
    let mut session = rig
        .run_command(&WAIT, &["bash", "-c", "touch a & read -r; kill -9 $!; read -r"])
        .start_talking();
    rig.question(&mut session);
    session.send("\n");
    session.wait_for("the question to go", |_| rig.list(&["pending"]).is_empty().then_some(()));
}

#[test]
fn the_command_itself_is_not_judged_and_gits_steps_share_its_verdict() {
    let rig = rig();
    rig.run_command(&[], &["mkdir", "made"]).run().succeeds();
    rig.user_policy(
        "permissions = [{ action = 'shell', resource = 'git reset *', effect = 'deny' }]",
    );
    rig.roped(&[], "git worktree add -q /tmp/second && test -e /tmp/second/README.md").succeeds();
    rig.roped(&[], "git -c alias.undo=reset undo --hard").fails().stderr_has("git reset *");
}
