//! Scratch machines and servers for tests and benchmarks.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod agent;
mod browser;
mod git_server;
mod github;
mod http;
mod internet;
mod organisation;
mod postgres;
mod process;
mod rig;
mod sign_in;
mod tmux;
mod tools;
mod wait;

pub use agent::{MODEL_KEY, ScriptedAgent};
pub use browser::Browser;
pub use git_server::{GIT_PASSWORD, Sshd, Upstream};
pub use github::{GITHUB_TOKEN, Github, GithubWrite};
pub use http::{HttpServer, Received};
pub use internet::Internet;
pub use organisation::{Instance, Organisation};
pub use postgres::{Postgres, program as postgres_program};
pub use process::{Outcome, Run, Running};
pub use rig::Rig;
pub use sign_in::{Provider, Visitor};
pub use tmux::Tmux;
pub use tools::{assert_loopback_only, installed};
pub use wait::{wait_for, wait_until};

pub use axum::http::StatusCode;
pub use serde_json::{Value, json};
pub use toprope_scripted::{Agent, Api, Model, Seen, Step, Usage};
