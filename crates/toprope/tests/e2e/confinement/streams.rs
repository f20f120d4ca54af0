//! What a command inherits gives it no more than a stream.

use std::os::unix::fs::PermissionsExt;

use crate::rig;

#[test]
fn descriptors_that_the_caller_left_open_stay_outside() {
    let rig = rig();
    rig.write("~/secret", "canary-7f3");
    rig.bare("exec 7< ~/secret; bash -c 'cat <&7'").stdout_has("canary-7f3");
    rig.bare("exec 7< ~/secret; toprope run -- bash -c 'cat <&7'").fails().lacks("canary-7f3");
    rig.bare("toprope run -- cat /dev/stdin/secret < ~").exits(125).lacks("canary-7f3");
    // A file on stdin is for reading only.
    rig.bare("toprope run -- bash -c 'echo changed > /dev/stdin' < ~/secret").fails();
    assert_eq!(rig.read("~/secret"), "canary-7f3");
    rig.bare("toprope run -- bash -c 'echo said > /dev/stdout' > ~/log").succeeds();
    assert_eq!(rig.read("~/log"), "said\n");
}

#[test]
fn a_file_on_the_input_can_be_read_and_sought_and_not_changed() {
    let rig = rig();
    let file = rig.write("~/lines", "1\n2\n3\n");
    let mode = || file.metadata().unwrap().permissions().mode() & 0o777;
    let (before, script) = (mode(), "sh -c 'head -1; chmod 777 /dev/stdin'");
    let outcome =
        rig.bare(&format!("{{ read -r; toprope run -- {script}; echo then; cat; }} < ~/lines"));
    assert_eq!((&*outcome.stdout, mode()), ("2\nthen\n3\n", before), "{outcome}");
    rig.bare(&format!("{script} < ~/lines")).succeeds();
    assert_eq!(mode(), 0o777);
}

#[test]
fn a_background_job_shows_its_output_and_cannot_read_the_keyboard() {
    let rig = rig();
    let listen = "import os, sys\n\
        print('terminals:', [os.isatty(stream) for stream in range(3)], flush=True)\n\
        print('last words', file=sys.stderr)";
    rig.write("listen.py", listen);
    let tmux = rig.tmux(&["PS1=outside> ", "bash", "--norc"]);
    tmux.wait_for("outside>");
    tmux.type_text("toprope run -- python3 listen.py &\r");
    tmux.wait_for("terminals: [False, False, False]\nlast words");
    tmux.type_text("python3 listen.py &\r");
    tmux.wait_for("terminals: [True, True, True]");
}
