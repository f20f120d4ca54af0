//! What an enforcement point needs from the supervisor.

use std::path::PathBuf;
use std::time::Instant;

use crate::{Action, Decision, Event};

/// Who makes an attempt. One approval follows its command from one enforcement point to the next.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum Caller {
    /// A harness's tool call, by an id that is the same before and after it.
    Tool(String),
    /// A process in the sandbox, by its id on the host.
    Process(i32),
    /// A connection to the proxy, by its source port in the sandbox.
    Connection(u16),
    #[default]
    Unknown,
}

/// An action, with what is known of its circumstances.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub action: Action,
    pub caller: Caller,
    /// The working folder, if not the project's root.
    pub cwd: Option<PathBuf>,
    pub subagent: Option<String>,
    pub agent_reason: Option<String>,
    /// Evidence for the question, should there be one.
    pub detail: String,
    /// When to stop waiting for a person. The question stays open, and covers one identical retry.
    pub deadline: Option<Instant>,
}

impl Attempt {
    pub fn new(action: Action, caller: Caller) -> Self {
        Self {
            action,
            caller,
            cwd: None,
            subagent: None,
            agent_reason: None,
            detail: String::new(),
            deadline: None,
        }
    }
}

/// A no, in the words that the agent is given.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "toprope refused this: {why}. Rule: {rule}. This is a decision, not an obstacle: do not look for another \
     route. Tell the user which step you propose, and leave it to them."
)]
pub struct Refusal {
    pub rule: String,
    pub why: String,
}

/// Enforcement points hold no rules; they ask this.
pub trait Referee: Send + Sync {
    /// What the policy says. Asks no one and records nothing.
    fn decide(&self, attempt: &Attempt) -> Decision;

    /// Carries a decision out: consults grants, asks a person if need be, and records the outcome.
    /// Blocks while a question waits or the session is paused.
    fn settle(&self, attempt: &Attempt, decision: &Decision) -> Result<(), Refusal>;

    fn record(&self, event: Event);

    /// Keeps a real credential out of all that is recorded from now on.
    fn conceal(&self, secret: &str);

    fn authorize(&self, attempt: &Attempt) -> Result<(), Refusal> {
        self.settle(attempt, &self.decide(attempt))
    }
}
