//! Checkpoints, rollback, fork and collection, through the command line.

use super::{again, column, rig, sh, start};

#[test]
fn a_running_session_is_rolled_back_and_forked() {
    let rig = rig();
    let script = "echo 1 > src/a; git commit -qam first; echo one; read; echo 2 > src/a; rm lib/b; echo two; read; cat src/a lib/b";
    let mut session = start(&rig, &["--name", "s"], script);
    session.wait_for_output("one");
    session.wait_for("the commit's checkpoint", |_| {
        column(&rig.list(&["timeline"]), "title").contains(&"commit: first".into()).then_some(())
    });
    let id = rig.toprope(&["checkpoint", "s", "-m", "good"]).succeeds().stdout.trim().to_owned();
    session.send("\n");
    session.wait_for_output("two");
    assert_eq!(rig.toprope(&["diff", "s", &id, "--name-only"]).stdout, "lib/b\nsrc/a\n");
    rig.toprope(&["rollback", "s", "99"]).exits(1).stderr_has("no checkpoint `99`");
    rig.toprope(&["fork", "s", "0", "--name", "child"]).succeeds();
    rig.toprope(&["rollback", "s", &id]).succeeds().stdout_has("2 files changed");
    session.send("\n");
    session.finish().succeeds().stdout_has("1\nb\n");
    rig.toprope(&["resume", "child", "--", "sh", "-c", "cat src/a; git branch --show-current"])
        .stdout_has("a\ntoprope/child\n");
    rig.toprope(&["timeline", "s"]).stdout_has("good");
}

#[test]
fn commits_made_in_the_checkout_reach_the_user_at_once_and_can_be_undone() {
    let rig = rig();
    let script = "echo 1 > src/a; git commit -qam agent; until git log -1 --format=%s | grep user; do sleep 0.05; done; rm lib/b";
    let mut session = start(&rig, &["--name", "s", "--here"], script);
    session.wait_for("the commit", |_| {
        (sh(&rig, "git log -1 --format=%s; git --no-optional-locks status --porcelain")
            == "agent\n")
            .then_some(())
    });
    sh(&rig, "git commit -q --allow-empty -m user");
    session.finish().succeeds().stderr_has("`toprope rollback s 0` undoes it");
    rig.toprope(&["land", "s"]).exits(1).stderr_has("nothing to land");
    rig.toprope(&["rollback", "s", "0"]).succeeds();
    assert_eq!(
        sh(&rig, "cat src/a lib/b; git log -1 --format=%s; git status --porcelain"),
        "a\nb\nAdd files\n"
    );
}

#[test]
fn gc_takes_only_old_sessions_whose_work_has_left() {
    let rig = rig();
    rig.roped(&["--name", "idle"], "true").succeeds();
    rig.roped(&["--name", "landed"], "echo 1 > src/a").succeeds();
    rig.toprope(&["land", "landed"]).succeeds();
    rig.roped(&["--name", "s"], "true").succeeds();
    // An editor's change, which no run has seen.
    sh(&rig, "echo 2 > \"$(toprope path s)/lib/b\"");
    let mut running = start(&rig, &["--name", "running"], "echo ready; read");
    running.wait_for_output("ready");

    rig.toprope(&["gc"]).succeeds().stderr_has("removed 0 sessions");
    rig.user_policy("keep_days = 0");
    rig.toprope(&["gc", "--dry-run"]).succeeds().stdout_has("would remove idle");
    assert_eq!(rig.list(&["ls"]).len(), 4);
    rig.toprope(&["gc"]).succeeds().stdout_has("kept s");
    let mut names = column(&rig.list(&["ls"]), "name");
    names.sort();
    assert_eq!(names, ["running", "s"]);
    again(&rig, "git fsck --no-dangling && cat lib/b").succeeds().stdout_has("2\n");

    running.send("\n");
    running.finish().succeeds();
    rig.toprope(&["rm", "s", "--force"]).succeeds();
    rig.toprope(&["gc"]).succeeds();
    assert_eq!(sh(&rig, "find ~/.local/state/toprope/{projects,sessions} -mindepth 1"), "");
}
