//! Processes: privileges, limits, freezing and ending.

use std::fs;

use toprope_testkit::{Rig, Run, wait_for, wait_until};

use crate::rig;

const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

/// The states of the processes whose command line holds `mark`.
fn states(mark: &str) -> Vec<char> {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let marked = processes.filter(|process| {
        fs::read(process.join("cmdline"))
            .is_ok_and(|line| line == format!("sleep\0{mark}\0").as_bytes())
    });
    marked
        .filter_map(|process| {
            fs::read_to_string(process.join("stat")).ok()?.rsplit(") ").next()?.chars().next()
        })
        .collect()
}

fn state_of(rig: &Rig) -> String {
    rig.list(&["ls"])[0]["state"].as_str().unwrap().into()
}

#[test]
fn a_command_has_no_privileges_and_sees_only_its_own_processes() {
    let rig = rig();
    let script = "grep -E '^(CapEff|CapPrm|NoNewPrivs|Seccomp):' /proc/self/status; ls -d /proc/[0-9]* | wc -l; \
                  ! cat /etc/shadow && ! echo 1 > /proc/sys/vm/drop_caches";
    let outcome = rig.roped(&[], script);
    let words: Vec<_> = outcome.succeeds().stdout.split_whitespace().collect();
    assert_eq!(
        words[..8],
        [
            "CapPrm:",
            "0000000000000000",
            "CapEff:",
            "0000000000000000",
            "NoNewPrivs:",
            "1",
            "Seccomp:",
            "2"
        ]
    );
    assert!(words[8].parse::<u32>().unwrap() <= 5);
}

#[test]
fn everything_dies_with_the_supervisor_and_the_session_resumes() {
    let rig = rig();
    let mut session = rig
        .start_roped(&["--name", "one"], "echo kept > work; setsid nohup sleep 9001 & sleep 9001");
    wait_until("both to run", || states("9001").len() == 2);
    session.signal(SIGKILL);
    wait_until("both to end", || states("9001").is_empty());
    drop(session.finish());
    assert_eq!(state_of(&rig), "ended");
    rig.toprope(&["rm", "one"]).fails().stderr_has("has work that has not left");
    rig.toprope(&["resume", "one", "--", "cat", "work"]).succeeds().stdout_has("kept");
}

#[test]
fn background_jobs_end_with_the_command() {
    rig().roped(&[], "setsid sleep 9002 & until pgrep -x sleep; do :; done; exit 3").exits(3);
    assert!(states("9002").is_empty());
}

#[test]
fn signals_and_exit_codes_pass_through() {
    let rig = rig();
    let mut session = rig.start_roped(&[], "trap 'exit 42' TERM; echo ready; sleep 9003 & wait");
    session.wait_for_output("ready");
    session.signal(SIGTERM);
    session.finish().exits(42);
    rig.roped(&[], "kill -USR1 $$").exits(138);
    rig.run_command(&[], &["cat"]).run_with("piped").succeeds().stdout_has("piped");
    rig.roped(&[], "yes | head -1; echo ${PIPESTATUS[0]}").stdout_has("141");
}

#[test]
fn a_forbidden_command_freezes_every_process_until_a_person_goes_on() {
    let rig = rig();
    rig.user_policy("forbidden = ['touch *']");
    let script = "set -m; sleep 9004 & sleep 9005 & until pgrep -f '^sleep 9004' && pgrep -f '^sleep 9005'; do :; done
                  kill -STOP $!; until grep -q '^State:.T' /proc/$!/status; do :; done
                  touch made; echo went on; read -r; test ! -e made";
    let mut session = rig
        .run_command(&["--ask", "wait", "--name", "one"], &["bash", "-c", script])
        .start_talking();
    assert_eq!(rig.question(&mut session)["kind"], "pause");
    assert_eq!((state_of(&rig), states("9004")), ("paused".into(), vec!['T']));
    rig.toprope(&["exec", "one", "--", "sh", "-c", "cat README.md"]).stdout_has("# Project");
    assert!(!session.stdout().contains("went on"));

    rig.toprope(&["resume", "one"]).succeeds();
    session.wait_for_output("went on");
    wait_until("the running job to go on", || states("9004") != ['T']);
    assert_eq!(states("9005"), ['T'], "a job that was stopped stays so");
    session.finish().succeeds();

    rig.roped(&[], "touch made; echo went on")
        .exits(123)
        .lacks("went on\n")
        .stderr_has("forbidden");
}

#[test]
fn a_timeout_ends_an_unattended_run_and_keeps_its_work() {
    let rig = rig();
    let mut session = rig.start_roped(
        &["--name", "one", "--timeout", "1h"],
        "echo kept > work; echo ready; sleep 9006",
    );
    session.wait_for_output("ready");
    rig.toprope(&["resume", "one", "--timeout", "1s"]).succeeds();
    session.finish().exits(123).stderr_has("used its time");
    rig.toprope(&["exec", "one", "--", "cat", "work"]).stdout_has("kept");
}

#[test]
fn a_flood_of_questions_meets_its_limit_and_the_supervisor_answers() {
    let rig = rig();
    rig.user_policy("permissions = [{ action = 'shell', resource = 'touch *', effect = 'ask' }]");
    let mut session =
        rig.start_roped(&["--ask", "wait"], "for n in {1..100}; do touch $n & done; wait");
    session.wait_for_output("32 questions are waiting already");
    assert_eq!(wait_for("the list", || Some(rig.list(&["pending"]).len())), 32);
    rig.toprope(&["stop"]).succeeds();
    session.finish().exits(123);
}

/// Each mode is set to what it is, so that nothing changes if the test fails.
#[test]
fn the_modes_of_the_machines_own_files_cannot_be_set() {
    let script = "for file in /proc/cpuinfo /proc/uptime /proc/tty /dev/null /dev/stdin; do
        chmod --reference $file $file 2> /tmp/refusals && echo $file; done; grep -c MemTotal /proc/meminfo";
    assert_eq!(rig().roped(&[], script).stdout, "1\n");
}

/// strace holds the first process among the host's files, where it fetches the path. The namespace keeps a failure
/// from stopping other tests.
#[test]
fn a_pause_while_a_path_is_being_opened_stops_the_session_and_nothing_else() {
    let rig = rig();
    rig.write("~/data/file", "");
    let script = "sleep 9007 & outside=$!
        strace -f --seccomp-bpf -o ~/calls -e trace=setns -e inject=setns:delay_exit=600s:when=1 \\
            toprope run --ask wait --name one -- sh -c 'echo ready; exec sleep 9008' > ~/output &
        until grep -qs ready ~/output; do sleep 0.05; done
        toprope allow one read ~/data &
        until grep -q setns ~/calls; do sleep 0.05; done
        toprope resume one --timeout 1ms
        until toprope pending | grep -q timeout; do sleep 0.05; done
        ps -o state= -p $outside; ps -o state= -p $(pgrep -fx 'sleep 9008')";
    let namespaces = ["-Urpf", "--mount-proc", "--kill-child"];
    let outcome = rig.command("unshare").args(namespaces).args(["bash", "-c", script]).run();
    assert!(outcome.stdout.to_uppercase().ends_with("S\nT\n"), "{outcome}");
}

/// Only root can change the host's setting, so the run as root is the one that tries another.
#[test]
fn proc_keeps_access_times_as_the_hosts_does() {
    let script = r#"show="findmnt -no VFS-OPTIONS /proc | tail -1 | grep -o '[a-z]*atime'"
        ((EUID == 0)) && private='unshare -m' change='mount -o remount,bind,noatime /proc;'
        $private bash -c "$change $show; toprope run -- sh -c \"$show\"""#;
    let outcome = rig().bare(script);
    let (outside, inside) = outcome.stdout.split_at(outcome.succeeds().stdout.len() / 2);
    assert_eq!(outside, inside);
}
