//! What is known of programs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Impact;

/// What a command causes, in a user's own words. The last entry that matches replaces the built-in effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// A command pattern that starts with a program's name, such as `acme ship *`.
    pub command: String,
    pub effect: Impact,
    /// Completes "this command …".
    pub reason: Option<String>,
    /// Whether the program needs authority that only the host has.
    #[serde(default)]
    pub host: bool,
}

/// The built-in knowledge, and a user's entries over it.
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) entries: Vec<Entry>,
}

impl Catalog {
    pub fn new(entries: Vec<Entry>) -> Self {
        Self { entries }
    }

    /// The programs that need authority that only the host has.
    pub fn host_programs(&self) -> Vec<&str> {
        let own = self.entries.iter().filter(|entry| entry.host);
        let own = own.filter_map(|entry| entry.command.split(' ').next());
        ["ssh", "scp", "docker", "kubectl", "helm", "aws"].into_iter().chain(own).collect()
    }
}
