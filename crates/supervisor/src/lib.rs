//! One session's life: questions, grants, pauses and steps. It joins the other crates.
#![allow(dead_code, reason = "the spine offers more than its features use yet")]

mod agent;
mod aside;
mod asking;
mod confine;
mod control;
mod create;
mod desk;
mod drift;
mod error;
mod exec;
mod gate;
mod grants;
mod host;
mod host_paths;
mod inside;
mod mcp;
mod network;
mod pause;
mod referee;
mod remote;
mod report;
mod reviewer;
mod run;
mod session;
mod steps;
mod team;
mod timeout;
mod turns;
mod work;

pub use agent::fork_conversation;
pub use control::client::{Contact, contact, may_have_work, pending, send, state};
pub use create::{NewSession, remove};
pub use error::Error;
pub use exec::exec_in_running;
pub use remote::trust_base;
pub use run::{Ending, Launch, Outcome, has_terminal};
pub use session::{Options, Session};
pub use work::{Collected, Landing, Passed, collect, collect_if_due, view};
