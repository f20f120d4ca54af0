//! The workspace against real repositories and the real git. Here the test itself plays the agent.
#![allow(clippy::unwrap_used, dead_code)]

mod create;
mod project;
