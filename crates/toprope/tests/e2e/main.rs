//! Tests of the whole binary, one module for each topic. Run them with `scripts/test`.

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test fails")]

mod advice;
mod agent;
mod authority;
mod confinement;
mod conformance;
mod console;
mod drift;
mod exec_gate;
mod faults;
mod formats;
mod hook;
mod mcp;
mod network;
mod package;
mod planted;
mod policy;
mod progress;
mod questions;
mod reviewer;
mod scripted;
mod sessions;
mod stages;
mod steps;
mod team;
mod terminal;
mod verify;
mod withheld;
mod work;

use toprope_testkit::Rig;

const TOPROPE: &str = env!("CARGO_BIN_EXE_toprope");

fn rig() -> Rig {
    Rig::new(TOPROPE)
}
