//! What is known of a session, running or not.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

crate::words! {
    pub enum SessionState {
        Running,
        Paused,
        Ended,
    }
}

crate::words! {
    /// Decides where no rule does.
    #[derive(Default, schemars::JsonSchema)]
    pub enum Profile {
        Observer,
        #[default]
        Guided,
        Bounded,
        Isolated,
    }
}

crate::words! {
    /// What happens to a question.
    #[derive(Default, schemars::JsonSchema)]
    pub enum AskMode {
        Wait,
        #[default]
        Deny,
    }
}

crate::words! {
    #[derive(Default, schemars::JsonSchema)]
    pub enum ScopeMode {
        #[default]
        Enforce,
        Warn,
        Off,
    }
}

/// Where the agent may write, as path patterns. `block` wins, and no `allow` means everywhere.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    pub mode: ScopeMode,
    pub allow: Vec<String>,
    pub block: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRecord {
    /// Unique on this machine, and the name of the session's folder.
    pub id: String,
    /// Unique in its project.
    pub name: String,
    /// The root of the user's checkout.
    pub project: PathBuf,
    /// Where the command starts, in or below `project`.
    pub cwd: PathBuf,
    pub here: bool,
    pub profile: Profile,
    /// The `[agents.NAME]` table that `--agent` chose.
    pub agent: Option<String>,
    pub goal: Option<String>,
    /// The command's words, for display.
    pub command: Vec<String>,
    /// The harness that the command was recognised as.
    pub harness: Option<String>,
    pub scope: Scope,
    /// The id of the session that this one was forked from, and the checkpoint.
    pub parent: Option<(String, String)>,
    pub user: String,
    pub policy_hash: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub exit_code: Option<i32>,
    pub paused: bool,
    /// Whether the tree held work that had not left, when last looked at.
    pub unlanded: bool,
}
