//! Older kernels. strace stands in for their version of Landlock; `scripts/on-kernel` boots the real ones.

use std::os::unix::net::UnixListener;

use toprope_testkit::{Outcome, Rig, Run};

use super::MODES;
use crate::rig;

/// Runs a bash line on a kernel that gives `answer` when each process first asks for Landlock's version.
fn with_landlock(rig: &Rig, answer: &str, line: &str) -> Outcome {
    let inject = format!("inject=landlock_create_ruleset:{answer}:when=1");
    let mut strace = rig.command("strace");
    strace.args(["-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=landlock_create_ruleset"]);
    strace.args(["-e", &inject, "bash", "-c", line]).run()
}

#[test]
fn a_kernel_with_too_old_a_landlock_or_none_is_refused_by_name() {
    let rig = rig();
    for answer in ["error=ENOSYS", "error=EOPNOTSUPP", "retval=1"] {
        with_landlock(&rig, answer, "toprope run --here -- touch ran")
            .exits(125)
            .stderr_has("lacks Landlock of version 2")
            .stderr_has("use Linux 5.19 or later");
        assert!(!rig.exists("ran"));
    }
    with_landlock(&rig, "retval=1", "toprope doctor --offline").exits(1).stdout_has("5.19");
}

#[test]
fn the_oldest_landlock_allows_work_and_holds_the_rest() {
    let rig = rig();
    rig.write("~/input", "whole");
    let script = r#"mkdir a b && touch a/f && python3 -c 'import os; os.rename("a/f", "b/f"); print("moved")'
        touch /run/new || echo sealed
        python3 -c 'import os; os.truncate("/dev/stdin", 0)'"#;
    rig.write("work.sh", script);
    for mode in MODES {
        let line = format!("toprope run {} -- bash work.sh < ~/input", mode.join(" "));
        with_landlock(&rig, "retval=2", &line).stdout_has("moved\nsealed\n");
        assert_eq!(rig.read("~/input"), "whole");
    }
    rig.bare("rm -r a b; grep truncate work.sh > last.sh; bash last.sh < ~/input").succeeds();
    assert_eq!(rig.read("~/input"), "");
}

#[test]
fn a_socket_in_a_shown_folder_is_not_reached_under_any_landlock() {
    let rig = rig();
    rig.write("~/shown/file", "");
    rig.user_policy("[sandbox]\nread = ['~/shown']");
    let paths = ["~/shown/an agent.sock", "server.sock"].map(|path| rig.path(path));
    let _servers = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
    let script = "import socket, sys\n\
        own = socket.socket(socket.AF_UNIX); own.bind('/tmp/own.sock'); own.listen()\n\
        print([socket.socket(socket.AF_UNIX).connect_ex(path) == 0 for path in sys.argv[1:]])";
    rig.write("connect.py", script);
    let connect = format!("python3 connect.py {:?} {:?}", paths[0], paths[1]);
    let line = format!("toprope run --here -- {connect} /tmp/own.sock");
    rig.bare(&line).stdout_has("[False, False, True]");
    with_landlock(&rig, "retval=2", &line).stdout_has("[False, False, True]");
    rig.bare(&format!("sed -i 2d connect.py; {connect}")).stdout_has("[True, True]");
}
