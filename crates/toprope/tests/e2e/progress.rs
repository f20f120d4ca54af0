//! The line that a slow command shows on a terminal.

use std::fs::File;

use toprope_testkit::{Rig, Run};

/// Makes a session, and holds its lock, which keeps every command on it waiting.
fn stalled_session(rig: &Rig) -> File {
    rig.roped(&["--name", "one"], "true").succeeds();
    let lock = rig.bare("ls ~/.local/state/toprope/sessions/*/lock").succeeds().stdout.clone();
    let lock = File::open(lock.trim()).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
fn a_slow_command_says_what_it_does_on_a_terminal_and_leaves_nothing_behind() {
    let rig = crate::rig();
    let lock = stalled_session(&rig);
    let piped = rig.toprope_command(&["checkpoint"]).start();
    let script = "set -m; toprope report --to ~/report & toprope checkpoint >/dev/null; wait; echo finished; read _";
    let tmux = rig.tmux(&["sh", "-c", script]);
    tmux.wait_until("the count to go on", |screen| {
        assert!(!screen.contains("waiting"), "a job in the background wrote:\n{screen}");
        screen.starts_with("toprope: recording the files… ") && !screen.contains("… 1 s")
    });
    drop(lock);
    assert!(!tmux.wait_for("finished").contains("files…"));
    assert_eq!(piped.finish().succeeds().stderr, "");
}
