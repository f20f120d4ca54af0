//! Kills, full disks and exhausted limits lose nothing, leave nothing running, and open nothing.

use std::fs;
use std::time::{Duration, Instant};

use toprope_testkit::{Rig, Run, wait_until};

use crate::rig;

const SIGKILL: i32 = 9;

/// Whether any process of the session is left. Each has its name in its environment.
fn anything_runs(name: &str) -> bool {
    let mark = format!("TOPROPE_SESSION={name}\0");
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|process| {
        fs::read(process.path().join("environ"))
            .is_ok_and(|found| String::from_utf8_lossy(&found).contains(&mark))
    })
}

fn checkout(rig: &Rig) -> String {
    rig.bare("git status --short; git log --format=%s; cat README.md mine; git fsck --no-dangling")
        .succeeds()
        .stdout
        .clone()
}

/// `TOPROPE_TEST_KILLS` sets the number of rounds.
#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let rounds: u64 = std::env::var("TOPROPE_TEST_KILLS").map_or(25, |text| text.parse().unwrap());
    let rig = rig();
    rig.write("mine", "the user's own\n");
    let before = checkout(&rig);
    let script = "for n in 1 2 3 4; do echo $n > f$n; echo f$n; test $n = 2 && git add -A && git commit -qm Work; toprope step done >&2; done";
    let started = Instant::now();
    rig.roped(&["--name", "whole"], script).succeeds();
    let (whole, mut seed) = (started.elapsed(), 7_u64);
    for round in 0..rounds {
        let name = format!("killed-{round}");
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let mut session = rig.start_roped(&["--name", &name], script);
        std::thread::sleep(whole.mul_f64((seed >> 54) as f64 / 1024.0).min(Duration::from_secs(2)));
        if !session.has_ended() {
            session.signal(SIGKILL);
        }
        let written = session.finish().stdout;
        wait_until("its processes to end", || !anything_runs(&name));
        if !written.is_empty() {
            let kept = rig.toprope(&["resume", &name, "--", "ls"]);
            assert!(
                written.lines().all(|file| kept.succeeds().stdout.contains(file)),
                "round {round}: {kept:?}"
            );
            rig.toprope(&["timeline", &name]).succeeds();
        }
        if rig.list(&["ls"]).iter().any(|listed| listed["name"] == name) {
            rig.toprope(&["rm", &name, "--force"]).succeeds();
        }
    }
    assert_eq!(checkout(&rig), before);
    rig.toprope(&["audit", "--verify"]).succeeds();
}

#[test]
fn twenty_sessions_at_once_keep_their_work_apart() {
    let rig = rig();
    let start = |index| {
        rig.start_roped(&["--name", &format!("s{index}")], &format!("echo {index} > file{index}"))
    };
    (0..20)
        .map(start)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|session| _ = session.finish().succeeds());
    for index in 0..20 {
        assert_eq!(
            rig.toprope(&["diff", &format!("s{index}"), "--name-only"]).stdout,
            format!("file{index}\n")
        );
    }
    rig.toprope(&["audit", "--verify"]).succeeds();
}

#[test]
fn with_too_few_descriptors_a_command_is_confined_or_does_not_run() {
    let rig = rig();
    rig.write("~/.ssh/id_ed25519", "canary-7f3");
    rig.user_policy("permissions = [{ action = 'shell', resource = 'tac *', effect = 'deny' }]");
    let run = |limit| {
        rig.bare(&format!("ulimit -n {limit}; toprope run -- sh -c 'cat ~/.ssh/id_ed25519; tac README.md; echo ran'"))
    };
    for limit in (5..48).step_by(2) {
        run(limit).lacks("canary-7f3").lacks("# Project").lacks("panicked");
    }
    run(8).exits(125);
    run(256).stdout_has("ran");
}

#[test]
fn a_full_disk_keeps_the_work_and_the_session_resumes_when_there_is_room() {
    let rig = rig();
    let script = "mkdir -p ~/.local/state; mount -t tmpfs -o size=24m small ~/.local/state
        head -c 16M /dev/zero > ~/.local/state/ballast
        toprope run --name one -- sh -c 'echo kept > work; cat /dev/urandom > filler; toprope step done'
        rm ~/.local/state/ballast
        toprope resume one -- rm filler && toprope land one && toprope audit --verify";
    rig.command("unshare")
        .args(["-Urm", "bash", "-c", script])
        .run()
        .succeeds()
        .stderr_has("No space left")
        .lacks("panicked");
    assert_eq!(rig.read("work"), "kept\n");
}

#[test]
fn without_watches_a_stray_write_is_still_undone() {
    let rig = rig();
    let script = "echo 0 > /proc/sys/user/max_inotify_watches; toprope run --name one --allow 'src/**' -- sh -c 'echo x > stray; sleep 600'";
    rig.command("unshare").args(["-Ur", "bash", "-c", script]).run().exits(123);
    assert_eq!(rig.list(&["quarantine", "one"])[0]["path"], "stray");
}

#[test]
fn processes_and_threads_meet_their_limit_and_the_supervisor_answers() {
    let script = "
import threading
threading.stack_size(64 << 10)
never = threading.Event()
try:
    for _ in range(9000):
        threading.Thread(target=never.wait, daemon=True).start()
except RuntimeError:
    print('refused within the limit:', threading.active_count() <= 8192, flush=True)
    never.wait()
";
    let rig = rig();
    let mut session = rig.run_command(&[], &["python3", "-c", script]).start();
    session.wait_for_output("refused within the limit: True");
    rig.toprope(&["stop"]).succeeds();
    session.finish().exits(123);
}
