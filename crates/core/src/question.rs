//! What a person is asked, and what they can answer.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

crate::words! {
    pub enum QuestionKind {
        /// A rule or the profile said `ask`.
        Permission,
        /// A step or stage waits for its review.
        Step,
        /// A write met the scope or a protected path.
        Scope,
        /// The session is paused for another cause, such as a forbidden command.
        Pause,
        /// The work goes on while this waits.
        Drift,
        Budget,
        Readback,
    }
}

impl QuestionKind {
    /// What a question of this kind is headed with.
    pub fn headline(self) -> &'static str {
        match self {
            Self::Permission => "Allow this?",
            Self::Step => "Review this step",
            Self::Scope => "A write was out of bounds",
            Self::Pause => "The session is paused",
            Self::Drift => "The agent may be drifting",
            Self::Budget => "The budget is reached",
            Self::Readback => "A write changed more than it should",
        }
    }
}

crate::words! {
    pub enum Choice {
        Once,
        Session,
        Always,
        Approve,
        /// Keep a stray write.
        Keep,
        /// Keep a stray write and add its path to the scope.
        Widen,
        /// Double the session's own budget.
        Raise,
        GoOn,
        /// Send the agent the answer's message.
        Steer,
        /// Return to the checkpoint that the answer's message names.
        RollBack,
        Recover,
        Deny,
        Reject,
        Stop,
    }
}

impl Choice {
    pub fn label(self) -> &'static str {
        match self {
            Self::Once => "allow once",
            Self::Session => "allow for this session",
            Self::Always => "always allow in this project",
            Self::Approve => "approve",
            Self::Keep => "keep the write",
            Self::Widen => "widen the scope",
            Self::Raise => "double the budget",
            Self::GoOn => "go on",
            Self::Steer => "steer",
            Self::RollBack => "roll back",
            Self::Recover => "recover",
            Self::Deny => "no",
            Self::Reject => "reject",
            Self::Stop => "stop the session",
        }
    }

    /// Whether the person may type a message to go with it.
    pub fn takes_message(self) -> bool {
        matches!(self, Self::Deny | Self::Reject | Self::Steer | Self::RollBack)
    }
}

/// Every text here but `id` and `session` may hold an agent's words: show it as text only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    /// The session's name.
    pub session: String,
    pub kind: QuestionKind,
    pub action: String,
    pub resource: String,
    pub rule: String,
    pub reason: String,
    /// Why the agent says that it wants this.
    pub agent_reason: Option<String>,
    /// Lines of evidence, such as the commits of a push.
    pub detail: String,
    /// A unified diff to review, or nothing.
    pub diff: String,
    /// A plain `approve` means the first and a plain `deny` the last.
    pub choices: Vec<Choice>,
    pub asked_at: Timestamp,
}

impl Question {
    pub fn new(
        kind: QuestionKind,
        action: impl Into<String>,
        resource: impl Into<String>,
        choices: &[Choice],
    ) -> Self {
        Self {
            id: crate::random_hex::<4>(),
            session: String::new(),
            kind,
            action: action.into(),
            resource: resource.into(),
            rule: String::new(),
            reason: String::new(),
            agent_reason: None,
            detail: String::new(),
            diff: String::new(),
            choices: choices.to_vec(),
            asked_at: Timestamp::now(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub choice: Choice,
    pub message: Option<String>,
    /// Who answered.
    pub by: String,
}
