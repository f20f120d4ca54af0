//! Landings and rollbacks that are killed, or meet a full disk.

use super::{rig, sh};

const WORK: &str = "echo 1 > src/a; rm lib/b; rmdir lib; echo 1 > lib; git add -A; git commit -qm work; mkdir -p new/deep; echo 1 > new/deep/f; rm README.md";
const EVERYTHING: &str = "git rev-parse HEAD; git ls-files -s; ls -A .git | grep -e lock -e toprope || true
    find . -name .git -prune -o -printf '%p %y\\n' | sort; find . -name .git -prune -o -type f -print | sort | xargs cat";

/// Every system call by which toprope adds, moves or removes a name. Not every processor has them all.
const CALLS: &str = "?rename,?renameat,renameat2,linkat,?unlink,unlinkat";

#[test]
fn a_kill_at_each_step_leaves_the_checkout_wholly_before_or_wholly_after() {
    let rig = rig();
    rig.roped(&["--name", "s"], WORK).succeeds();
    let before = sh(&rig, &format!("chmod -R u+rwX ~; cp -a ~ ~/../saved; {EVERYTHING}"));
    let land = |options: &str| {
        sh(
            &rig,
            "cd ~; chmod -R u+rwX .; rm -rf .local project/* project/.git; cp -a ../saved/. .",
        );
        rig.bare(&format!("strace -qq -o ~/trace -e trace={CALLS} {options} toprope land s"))
    };
    land("").succeeds();
    let (after, trace) = (sh(&rig, EVERYTHING), rig.read("~/trace"));

    // The steps run from the writing of the journal to its removal.
    let calls: Vec<_> = trace.lines().filter(|line| !line.starts_with("---")).collect();
    let is_journal = |call: &&str| call.contains("/landing.");
    let (first, last) =
        (calls.iter().position(is_journal).unwrap(), calls.iter().rposition(is_journal).unwrap());
    let name = |step: usize| calls[step].split('(').next().unwrap();
    let mut outcomes = Vec::new();
    for step in (first..=last).filter(|step| calls[*step].ends_with("= 0")) {
        let number = (0..=step).filter(|earlier| name(*earlier) == name(step)).count();
        land(&format!("-e inject={}:signal=KILL:when={number}", name(step))).fails();
        rig.toprope(&["ls"]).succeeds();
        let now = sh(&rig, EVERYTHING);
        assert!(now == before || now == after, "a kill at {} left\n{now}", calls[step]);
        outcomes.push(now == after);
        let finish = if now == before { "toprope land s > /dev/null" } else { "toprope rm s" };
        assert_eq!(
            sh(&rig, &format!("{finish}; git fsck --no-dangling; {EVERYTHING}")),
            after,
            "{}",
            calls[step]
        );
    }
    assert!(
        outcomes.len() >= 12 && outcomes.contains(&false) && outcomes.contains(&true),
        "{outcomes:?}"
    );
}

#[test]
fn a_file_edited_between_a_kill_and_the_next_command_is_not_overwritten() {
    let rig = rig();
    rig.roped(&["--name", "s"], "echo agent > src/a; git commit -qam work").succeeds();
    let killer = "#!/bin/sh\ncase \"$*\" in *update-ref*) kill -9 $PPID; exit;; esac\nPATH=${PATH#*:} exec git \"$@\"";
    rig.write_program("~/killer/git", killer);
    rig.bare("PATH=~/killer:$PATH toprope land s").fails();
    rig.write("src/a", "user\n");
    rig.toprope(&["ls"]).succeeds();
    assert_eq!(sh(&rig, "cat src/a src/a.landed; git log -1 --format=%s"), "user\nagent\nwork\n");
}

#[test]
fn a_full_disk_stops_a_landing_before_it_changes_anything() {
    let rig = crate::rig();
    let script = "mkdir small; mount -t tmpfs -o size=4m none small; cd small; git init -q; echo 1 > a; git add a; git commit -qm one
        toprope run --name s -- sh -c 'echo 2 > a; git commit -qam two; head -c 2000000 /dev/zero > large'
        head -c 3000000 /dev/zero > ballast; echo ballast > .git/info/exclude; ! toprope land s; git log --format=%s; git status --porcelain; cat a
        rm ballast; toprope land s; wc -c large";
    rig.write("~/full.sh", script);
    rig.bare("cd ~; unshare -Urm bash -e full.sh")
        .succeeds()
        .stderr_has("free some space")
        .stdout_has("one\n1\nlanded")
        .stdout_has("2000000 large");
}

#[test]
fn a_rollback_that_is_killed_halfway_loses_nothing() {
    let rig = rig();
    rig.roped(&["--name", "s"], "true").succeeds();
    // No checkpoint holds these edits yet.
    let files = "cd \"$(toprope path s)\"; cat src/a lib/b";
    sh(&rig, &format!("{files}; echo 1 > src/a; echo 2 > lib/b"));
    rig.bare("strace -qq -o /dev/null -P \"$(toprope path s)/src\" -e inject=?renameat,renameat2:signal=KILL toprope rollback s 0").fails();
    assert_eq!(sh(&rig, files), "1\nb\n");
    let undo = rig.list(&["timeline", "s"]).pop().unwrap();
    rig.toprope(&["rollback", "s", undo["id"].as_str().unwrap()]).succeeds();
    assert_eq!(sh(&rig, files), "1\n2\n");
}
