//! The memory limit ends hogs, and nothing that only looks like one.

use toprope_testkit::{Rig, Run};

const LIMIT: &str = "[sandbox]\nmemory_gib = 0.125";
const ENDED: &str =
    "passed its memory limit of 0.1 GiB, so its largest process, `python3`, was ended";

/// Each hog holds a bounded amount, in case the limit fails.
fn limited() -> Rig {
    let rig = crate::rig();
    rig.user_policy(LIMIT);
    rig.write(
        "hold.py",
        "import sys, time\nheld = b'x' * (int(sys.argv[1]) << 20)\ntime.sleep(600)",
    );
    rig
}

#[test]
fn a_hog_is_ended_and_the_session_and_the_supervisor_go_on() {
    let rig = limited();
    let shared = "import mmap, time; held = mmap.mmap(-1, 200 << 20)\n\
        for _ in range(200): held.write(b'x' * (1 << 20))\n\
        time.sleep(600)";
    // It forbids core dumps, which closes part of `/proc`, and ends its first thread.
    let headless = "import ctypes, runpy, threading\n\
        ctypes.CDLL(None).prctl(4, 0)\n\
        threading.Thread(target=runpy.run_path, args=['hold.py']).start()\n\
        ctypes.CDLL(None).pthread_exit(0)";
    rig.write("shared.py", shared);
    rig.write("headless.py", headless);
    let script =
        "sleep 600 & for hog in hold shared headless; do python3 $hog.py 200; echo -n \"$? \"; done
        kill -0 $! && echo spared; wait";
    let mut session = rig.start_roped(&[], script);
    session.wait_for_output("137 137 137 spared");
    rig.toprope(&["stop"]).succeeds();
    session.finish().exits(123).stderr_has(ENDED).stderr_has("`memory_gib` under `[sandbox]`");
    assert_eq!(rig.audit("budget").len(), 3);
}

#[test]
fn scratch_files_fill_half_of_the_limit_and_count_towards_it() {
    let script = "head -c 40M /dev/zero > /tmp/a; head -c 200M /dev/zero > /dev/shm/b
        cat /tmp/a /dev/shm/b | wc -c; python3 hold.py 80";
    let outcome = limited().roped(&[], script);
    outcome.exits(137).stderr_has("No space left").stderr_has(ENDED);
    assert!((63 << 20..=64 << 20).contains(&outcome.stdout.trim().parse::<u64>().unwrap()));
}

#[test]
fn reserved_space_and_pages_that_processes_share_are_no_hog() {
    let rig = limited();
    rig.user_policy(&format!(
        "permissions = [{{ action = 'shell', resource = 'touch *', effect = 'ask' }}]\n{LIMIT}"
    ));
    // The child of `posix_spawn` waits for the answer in its parent's memory.
    let script = "import mmap, os, time\n\
        reserved = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0)\n\
        held = b'x' * (80 << 20)\n\
        for _ in range(3): os.fork() or time.sleep(600)\n\
        time.sleep(1.2)\n\
        os.system('pkill -P %d python3' % os.getpid())\n\
        os.waitpid(os.posix_spawnp('touch', ['touch', 'made'], os.environ), 0)";
    let mut session = rig.run_command(&["--ask", "wait"], &["python3", "-c", script]).start();
    rig.question(&mut session);
    // Longer than the longest rest between two looks.
    std::thread::sleep(std::time::Duration::from_millis(1200));
    rig.answer(&mut session, &["approve"]);
    session.finish().succeeds().lacks("memory limit");
}

#[test]
fn a_test_gate_has_the_same_limit() {
    let rig = limited();
    rig.user_policy(&format!("test = 'python3 hold.py 200'\n{LIMIT}"));
    rig.roped(&["--name", "one"], "touch work").succeeds();
    rig.toprope(&["land", "one"]).fails();
    assert_eq!((rig.audit("budget").len(), rig.exists("work")), (1, false));
}

#[test]
fn the_default_limit_follows_the_machine() {
    let script = "awk '/^(Mem|Swap)Total/ { sum += $2 } END { print sum }' /proc/meminfo; df -k --output=size /tmp | tail -1";
    let outcome = crate::rig().roped(&[], script);
    let sizes: Vec<u64> = outcome.stdout.lines().map(|size| size.trim().parse().unwrap()).collect();
    assert!((sizes[0] * 2 / 5).abs_diff(sizes[1]) < 16, "{outcome}");
}
