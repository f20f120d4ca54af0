//! The workspace against real repositories and the real git. Here the test itself plays the agent.
#![allow(clippy::unwrap_used)]

mod create;
mod guard;
mod here;
mod land;
mod project;
mod rollback;
