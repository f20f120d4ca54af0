//! The session's files: scope, checkpoints, the door and landing.

mod checkpoints;
mod door;
mod kills;
mod repositories;
mod scope;
mod tool_steps;

use serde_json::Value;
use toprope_testkit::{Outcome, Rig, Run, Running};

/// A project with `src/a` and `lib/b`.
fn rig() -> Rig {
    let rig = crate::rig();
    rig.write("src/a", "a\n");
    rig.write("lib/b", "b\n");
    rig.commit("Add files");
    rig
}

/// Starts a script that can wait with `read` for the test to go on.
fn start(rig: &Rig, flags: &[&str], script: &str) -> Running {
    rig.run_command(flags, &["bash", "-c", script]).start_talking()
}

/// Runs a script in the session `s` again.
fn again(rig: &Rig, script: &str) -> Outcome {
    rig.toprope(&["resume", "s", "--", "bash", "-c", script])
}

/// The output of a script that must succeed, run without toprope.
fn sh(rig: &Rig, script: &str) -> String {
    rig.bare(&format!("set -e; {script}")).succeeds().stdout.clone()
}

fn column(rows: &[Value], key: &str) -> Vec<String> {
    rows.iter().map(|row| row[key].as_str().unwrap().to_owned()).collect()
}
