//! Large trees: starting a session, checkpoints, and how soon a stray write is frozen.

use std::cell::Cell;
use std::time::{Duration, Instant};

use toprope_core::{Dirs, SessionRecord};
use toprope_testkit::{Rig, Run};
use toprope_workspace::{CheckpointKind, Look, Options, Workspace};

use crate::timer::{Contender, command, compare};

const EDITED: &str = "p0/d0/f0";

/// Writes out of bounds, then says how long ago that was until it is frozen.
const STRAY: &str = "import os, time
time.sleep(0.2); start = time.perf_counter_ns(); open('README.md', 'w').write('stray')
while True: os.write(1, b'%d\\n' % (time.perf_counter_ns() - start)); time.sleep(0.0001)";

pub fn measure() {
    let (small, large) = (project(1_000), project(100_000));
    let shell = |script: &str| {
        let mut shell = large.command("sh");
        shell.args(["-c", script]);
        shell
    };
    let mut status = large.command("git");
    status.arg("status");
    compare(
        "start and end of `true` in the checkout, 100,000 files",
        15,
        vec![
            command("git status", status),
            command("toprope run --here", large.run_command(&["--here"], &["true"])),
        ],
    );
    compare(
        "a second private session, 100,000 files",
        3,
        vec![
            command(
                "git worktree add",
                shell("git worktree add -q --detach $(mktemp -d ~/worktree-XXXX)"),
            ),
            command("toprope run", large.run_command(&[], &["true"])),
        ],
    );
    let diff = large.roped(&["--name", "edited"], &format!("echo edited > {EDITED}"));
    diff.succeeds();
    let commands = ["diff", "timeline", "checkpoint", "land"]
        .map(|name| command(name, large.toprope_command(&[name, "edited"])));
    compare("commands on an ended session, 100,000 files", 5, commands.into());

    let write_tree =
        edit_then(&large, |_| _ = shell("git add -A && git write-tree").run().succeeds());
    compare(
        "a checkpoint after a one-file edit",
        30,
        vec![
            ("git add -A && git write-tree, 100,000 files", write_tree),
            checkpoint("toprope, 100,000 files", &large),
            checkpoint("toprope, 1,000 files", &small),
        ],
    );
    compare(
        "from a stray write to the freeze",
        11,
        vec![freeze("1,000 files", &small), freeze("100,000 files", &large)],
    );
}

/// A hundred files to a folder.
fn project(files: usize) -> Rig {
    let rig = crate::rig();
    for number in 0..files {
        let path = format!("p{}/d{}/f{}", number / 3000, number / 100 % 30, number % 100);
        rig.write(path, format!("file {number}\n").repeat(20));
    }
    // Git reads again what was written in the second of its index.
    std::thread::sleep(Duration::from_secs(1));
    rig.git(&["config", "gc.auto", "0"]);
    rig.commit("Fill");
    rig.git(&["gc", "--quiet"]);
    rig
}

fn edit_then<'a>(rig: &'a Rig, record: impl Fn(&Rig) + 'a) -> Box<dyn FnMut() -> Duration + 'a> {
    Box::new(move || timed(|round| _ = rig.write(EDITED, round), || record(rig)))
}

/// Edits a file to hold something new, and times `record`.
fn timed(edit: impl FnOnce(String), record: impl FnOnce()) -> Duration {
    thread_local!(static ROUND: Cell<usize> = const { Cell::new(0) });
    edit(ROUND.replace(ROUND.get() + 1).to_string());
    let started = Instant::now();
    record();
    started.elapsed()
}

/// The call that the supervisor makes after a tool call.
fn checkpoint<'a>(name: &'a str, rig: &Rig) -> Contender<'a> {
    let state = rig.home().join("checkpoints");
    let dirs = Dirs { home: rig.home(), config: state.clone(), system: state.clone(), state };
    let record = SessionRecord {
        id: "bench".into(),
        name: "bench".into(),
        project: rig.repo(),
        ..SessionRecord::default()
    };
    dirs.session(&record.id).create().unwrap();
    let workspace = Workspace::create(&dirs, &record, &Options::default()).unwrap();
    workspace.start_watching().unwrap();
    assert!(workspace.hears_all());
    let round = move || {
        let last = workspace.last_checkpoint().unwrap();
        timed(
            |text| std::fs::write(workspace.path().join(EDITED), text).unwrap(),
            || {
                assert_ne!(
                    workspace.checkpoint(CheckpointKind::Tool, "edit", Look::Hinted).unwrap().id,
                    last.id
                )
            },
        )
    };
    (name, Box::new(round))
}

fn freeze<'a>(name: &'a str, rig: &'a Rig) -> Contender<'a> {
    let round = move || {
        let outcome = rig.run_command(&["--allow", "p0/**"], &["python3", "-c", STRAY]).run();
        let last = outcome.exits(123).stdout.lines().last().map_or(0, |line| line.parse().unwrap());
        Duration::from_nanos(last)
    };
    (name, Box::new(round))
}
