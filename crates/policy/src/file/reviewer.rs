//! Questions that no person answers: those refused by category, and those given to a reviewer.

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::decide::check_category;

/// A command or an agent that says `allow`, `deny` or `pass`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `command` or `agent`")]
#[schemars(!default)]
pub struct Reviewer {
    /// A program and its arguments. It runs on the host, and reads JSON.
    pub command: Option<Vec<String>>,
    /// An agent's headless command. It runs in an observer session of its own, and reads a prompt.
    pub agent: Option<Vec<String>>,
    /// The categories of question that it may answer, such as `install` or `network`.
    #[schemars(with = "Option<Vec<String>>")]
    pub answers: Vec<String>,
    /// How long it may take before the question goes to a person. The default is 300.
    pub timeout_seconds: Option<NonZeroU32>,
}

impl Reviewer {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        match (&self.command, &self.agent) {
            (Some(argv), None) | (None, Some(argv)) if !argv.is_empty() => {
                self.answers.iter().try_for_each(|category| check_category(category))
            }
            _ => Err(
                "a reviewer takes either `command` or `agent`\nhelp: write it as in `agent = [\"claude\", \"-p\"]`",
            ),
        }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(300, NonZeroU32::get).into())
    }
}
