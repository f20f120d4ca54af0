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

pub fn memory() {
    println!("\nresident memory of the sandbox's own processes");
    let rig = rig();
    for (name, mut wrapped) in
        peers::commands(&rig, &["sh", "-c", "echo ready; exec cat"]).into_iter().skip(1)
    {
        let mut running = wrapped.start_talking();
        running.wait_for_output("ready");
        print_memory(name, running.id());
        drop(running.finish());
    }
}

/// Of a process and all below it, but for the command. They share their program's pages, which count once.
pub fn print_memory(name: &str, process: u32) {
    let mut statuses = statuses(process);
    statuses.retain(|status| !status.starts_with("Name:\tcat\n"));
    let megabytes = |field: &'static str| {
        let value = move |status: &String| {
            status.split(field).nth(1)?.split_whitespace().next()?.parse::<f64>().ok()
        };
        statuses.iter().filter_map(value).map(|kilobytes| kilobytes / 1e3)
    };
    let (private, program) =
        (megabytes("RssAnon:").sum::<f64>(), megabytes("RssFile:").fold(0.0, f64::max));
    println!(
        "  {name:<44}{:>11.1} MB, of which {private:.1} is not backed by a file",
        private + program
    );
}

fn statuses(process: u32) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let children: String = threads
        .map(|thread| fs::read_to_string(thread.path().join("children")).unwrap_or_default())
        .collect();
    let below = children.split_whitespace().flat_map(|child| statuses(child.parse().unwrap()));
    below.chain(fs::read_to_string(format!("/proc/{process}/status"))).collect()
}
