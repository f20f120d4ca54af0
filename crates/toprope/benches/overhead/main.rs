//! What toprope costs, beside a bare process and its peers. Run it with `scripts/bench [TOPIC…]`.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a benchmark fails")]

mod console;
mod file_work;
mod history;
mod judge;
mod network;
mod peers;
mod relay;
mod start;
mod team;
mod timer;
mod verify;
mod workspace;

use toprope_testkit::Rig;

const TOPROPE: &str = env!("CARGO_BIN_EXE_toprope");

#[rustfmt::skip]
const TOPICS: &[(&str, fn())] = &[
    ("start", start::measure),
    ("workspace", workspace::measure),
    ("hook", judge::hook),
    ("gate", judge::gate),
    ("console", console::measure),
    ("team", team::measure),
    ("network", network::measure),
    ("memory", start::memory),
    ("files", file_work::files),
    ("build", file_work::build),
    ("relay", relay::measure),
    ("history", history::commands),
    ("verify", verify::measure),
    ("soak", history::soak),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, measure) in TOPICS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            measure();
        }
    }
}

fn rig() -> Rig {
    Rig::new(TOPROPE)
}
