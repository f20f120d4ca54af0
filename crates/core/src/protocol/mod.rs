//! What is said to a supervisor: by a person's tools on the control socket, and from the sandbox on its own.

mod channel;
mod hook;

use serde::{Deserialize, Serialize};

pub use channel::{Channel, ChannelError};
pub use hook::{HookEvent, HookReply, ToolCall};

use crate::{Action, Choice};

/// The control socket's name in the session's folder, which no sandbox can see.
pub const CONTROL_SOCKET: &str = "control.sock";

/// A request from the command line or the console. Each variant names the type of its reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// → `Vec<Question>`
    Pending,
    /// → `()`
    Answer {
        id: String,
        reply: Reply,
        message: Option<String>,
        by: String,
    },
    /// Grants an action for the rest of the session. → `()`
    Allow {
        action: Action,
        by: String,
    },
    /// Ends a pause. → `()`
    Release {
        budget_usd: Option<f64>,
        timeout_seconds: Option<u64>,
        by: String,
    },
    /// Ends the session and keeps its work. → `()`
    Stop {
        by: String,
    },
    /// → `()`; the client then sends its three streams, and any signals as numbers. → `i32`, the exit code
    Exec {
        argv: Vec<Vec<u8>>,
        terminal: bool,
    },
    /// Pushes the session's work and opens a pull request. → `String`, its address
    PullRequest {
        request: PullRequest,
        accepts_host_run: bool,
        by: String,
    },
    Work(Work),
}

/// A request about a session's files. The replies are the workspace's and the supervisor's types.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// → `Checkpoint`
    Checkpoint { title: String },
    /// → `RolledBack`
    Rollback { checkpoint: String, by: String },
    /// → `SessionRecord`, the child's
    Fork { checkpoint: String, name: Option<String> },
    /// Puts a quarantined write back. → `()`
    Restore { path: Vec<u8>, by: String },
    /// → `Synced`
    Sync { by: String },
    /// Lands the work as it is, or as it was at a checkpoint. → `Landing`
    Land { checkpoint: Option<String>, accepts_host_run: bool, by: String },
}

/// What is left out is taken from the session and its commits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub title: Option<String>,
    pub body: Option<String>,
    pub base: Option<String>,
    pub remote: Option<String>,
    pub draft: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    pub assignees: Vec<String>,
}

/// How a question is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The question's first choice.
    Yes,
    /// The question's last choice.
    No,
    Choose(Choice),
}

/// A request from inside the sandbox. Nothing here approves, grants or lands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InsideRequest {
    /// → `HookReply`
    Hook { harness: String, event: HookEvent },
    /// Ends a plan step and waits for its review. → `StepOutcome`
    StepDone { summary: Option<String> },
    /// → `()`; the connection then carries MCP, as stdio would
    Mcp { server: String },
    /// → `()`; the connection then carries a shim's request for the host's authority
    Shim,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    pub approved: bool,
    /// What the agent is told.
    pub message: String,
}
