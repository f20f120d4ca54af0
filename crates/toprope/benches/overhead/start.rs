//! The start and end of a session, and the memory that it holds meanwhile.

use std::fs;

use toprope_testkit::Run;

use crate::timer::{command, compare};
use crate::{peers, rig};

pub fn measure() {
    let rig = rig();
    let contenders =
        peers::commands(&rig, &["true"]).into_iter().map(|(name, wrapped)| command(name, wrapped));
    compare("start and end of `true`, small repository", 50, contenders.collect());
}

/// Pages that several processes share are counted once among them.
pub fn memory() {
    println!("\nmemory of the sandbox's own processes (proportional set size)");
    let rig = rig();
    for (name, mut wrapped) in
        peers::commands(&rig, &["sh", "-c", "echo ready; exec cat"]).into_iter().skip(1)
    {
        let mut running = wrapped.start_talking();
        running.wait_for_output("ready");
        println!("  {name:<44}{:>11.1} MB", kilobytes(running.id()) / 1e3);
        drop(running.finish());
    }
}

/// Of a process and all below it, but for the command.
pub fn kilobytes(process: u32) -> f64 {
    let read =
        |file: &str| fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let size = read("smaps_rollup")
        .lines()
        .find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse().ok());
    let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let children: String = threads
        .map(|thread| fs::read_to_string(thread.path().join("children")).unwrap_or_default())
        .collect();
    let below: f64 =
        children.split_whitespace().map(|child| kilobytes(child.parse().unwrap())).sum();
    below + size.filter(|_| read("comm") != "cat\n").unwrap_or(0.0)
}
