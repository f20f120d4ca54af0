//! One line of the audit.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Action, Effect};

crate::words! {
    pub enum EventKind {
        Start,
        End,
        Decision,
        Approval,
        Revert,
        Scope,
        Pause,
        Resume,
        Drift,
        Budget,
        Checkpoint,
        Rollback,
        Step,
        Stage,
        Context,
        Test,
        Land,
        Push,
        Host,
        Readback,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    pub kind: EventKind,
    pub action: String,
    pub resource: String,
    pub effect: Option<Effect>,
    pub rule: String,
    pub detail: String,
    /// Who answered, for an approval.
    pub approver: Option<String>,
}

impl Event {
    pub fn new(kind: EventKind, detail: impl Into<String>) -> Self {
        Self {
            time: Timestamp::now(),
            kind,
            action: String::new(),
            resource: String::new(),
            effect: None,
            rule: String::new(),
            detail: detail.into(),
            approver: None,
        }
    }

    #[must_use]
    pub fn about(self, action: &Action) -> Self {
        Self { action: action.kind.to_string(), resource: action.resource.clone(), ..self }
    }

    #[must_use]
    pub fn ruled(self, effect: Effect, rule: impl Into<String>) -> Self {
        Self { effect: Some(effect), rule: rule.into(), ..self }
    }
}
