//! The proxy alone, between real clients and servers that the tests start.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod credentials;
mod faults;
mod logins;
mod models;
mod protocols;
mod stage;
