//! The relayed terminal and its overlay, in tmux.

use toprope_testkit::{Rig, Tmux, wait_until};

/// A shell outside, with a roped one started from it.
fn roped_shell(rig: &Rig) -> Tmux<'_> {
    let tmux = rig.tmux(&["PS1=outside> ", "bash", "--norc"]);
    tmux.wait_for("outside>");
    enter(&tmux, "toprope run -- env 'PS1=inside> ' bash --norc");
    tmux.wait_until("the inner prompt", |screen| screen.trim_end().ends_with("\ninside>"));
    tmux
}

fn enter(tmux: &Tmux<'_>, line: &str) {
    tmux.type_text(line);
    tmux.press("Enter");
}

/// Presses a key until it has had its effect, since the overlay takes none until the keyboard has rested.
pub fn answer(tmux: &Tmux<'_>, key: &str, answered: impl Fn() -> bool) {
    wait_until("the answer", || {
        std::thread::sleep(std::time::Duration::from_millis(700));
        answered() || (tmux.press(key), false).1
    });
}

#[test]
fn the_overlay_ignores_keys_typed_ahead_and_gives_the_screen_back() {
    let rig = crate::rig();
    rig.user_policy("permissions = [{ action = 'shell', resource = 'touch *', effect = 'ask', reason = 'makes a file' }]");
    let tmux = roped_shell(&rig);
    tmux.type_text("echo earlier-$((1+1)); (sleep 0.2; printf '\\033[2J\\033[Hnoise') & touch made; echo status-$?\r1111");
    let screen = tmux.wait_for("allow once");
    assert!(
        ["touch made", "makes a file", "shell touch *"].iter().all(|text| screen.contains(text)),
        "{screen}"
    );
    tmux.control(&["resize-window", "-x", "100", "-y", "30"]);
    tmux.wait_for("allow once");
    assert_eq!(rig.list(&["pending"]).len(), 1);

    answer(&tmux, "1", || rig.list(&["pending"]).is_empty());
    assert!(!tmux.wait_for("status-0").contains("allow once"));
    tmux.press("C-u");
    enter(&tmux, "stty size; tty");
    tmux.wait_for("30 100\n/dev/console");
}

#[test]
fn ctrl_c_and_job_control_reach_the_command_and_survive_a_pause() {
    let rig = crate::rig();
    rig.user_policy("forbidden = ['touch *']");
    let tmux = roped_shell(&rig);
    enter(&tmux, "sh -c 'echo began-$((1+1)); sleep 600'");
    tmux.wait_for("began-2");
    tmux.press("C-c");
    enter(&tmux, "sh -c 'touch made; echo went-$((1+1)); read line; echo got-$line'");
    tmux.wait_for("The session is paused");
    rig.toprope(&["resume"]).succeeds();
    tmux.wait_for("went-2");
    enter(&tmux, "keys");
    assert!(!tmux.wait_for("got-keys").contains("Stopped"));
}

#[test]
fn ctrl_z_suspends_the_session_and_fg_continues_it() {
    let rig = crate::rig();
    let tmux = rig.tmux(&["PS1=outside> ", "bash", "--norc"]);
    tmux.wait_for("outside>");
    enter(&tmux, "toprope run -- sh -c 'echo began-$((1+1)); read line; echo got-$line'");
    tmux.wait_for("began-2");
    tmux.press("C-z");
    tmux.wait_for("Stopped");
    enter(&tmux, "fg");
    tmux.wait_until("the job to be in front", |screen| screen.contains("fg\ntoprope run"));
    enter(&tmux, "keys");
    tmux.wait_for("got-keys");
}

#[test]
fn a_program_hears_of_a_resize_and_decides_what_ctrl_c_does() {
    let rig = crate::rig();
    let script = "trap 'echo resized' WINCH; trap 'echo handled' INT; echo ready; while :; do sleep 0.1; done";
    let tmux = rig.tmux(&["toprope", "run", "--", "bash", "-c", script]);
    tmux.wait_for("ready");
    tmux.press("C-c");
    tmux.wait_for("handled");
    tmux.control(&["resize-window", "-x", "100", "-y", "30"]);
    tmux.wait_for("resized");
}
