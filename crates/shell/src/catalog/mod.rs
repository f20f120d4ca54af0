//! What is known of programs. The data and its format are in this crate's `catalog` folder.

mod arguments;
mod builtin;
mod program;
mod rule;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use arguments::Arguments;
pub(crate) use builtin::find;
pub use builtin::usual_name;
pub(crate) use program::{Program, Role};
pub(crate) use rule::{Rule, Step, Verb};

use crate::programs::{is_installed, judge_script_name};
use crate::{Command, Impact, Match, Pattern, Word};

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
        let mut programs: Vec<&str> = builtin::host_programs().collect();
        programs.extend(own);
        programs.sort_unstable();
        programs.dedup();
        programs
    }

    /// Whether no arguments give a process of this program more than local effects.
    pub fn is_harmless(&self, program: &str) -> bool {
        let file = Word::from(program);
        let name = usual_name(file.base_name()).0;
        let restricts = |entry: &Entry| {
            entry.effect > Impact::Local && Pattern::new(&entry.command).is_about(name)
        };
        let is_passive = |rule: &Rule| {
            rule.impact <= Impact::Local && rule.steps.iter().all(|step| step.verb.is_passive())
        };
        let known = find(name);
        if self.entries.iter().any(restricts)
            || known.is_some_and(|known| !known.rules.iter().all(is_passive))
        {
            return false;
        }
        // Arguments can only excuse a script's name.
        let mut command = Command::default();
        if known.is_none() || !is_installed(&file) {
            judge_script_name(&mut command, &file, &[]);
        }
        !command.is_restricted()
    }

    /// Like a rule, an entry that restricts matches generously, and one that does not, narrowly.
    pub(crate) fn apply_entries(&self, command: &mut Command) {
        let fits = |entry: &&Entry| match Pattern::new(&entry.command) {
            pattern if entry.effect > Impact::Local => pattern.catches(command) == Match::Yes,
            pattern => pattern.covers(command),
        };
        let Some(entry) = self.entries.iter().rfind(fits) else { return };
        command.effects.clear();
        command.cause(entry.effect, entry.reason.as_deref().unwrap_or(entry.effect.usual_reason()));
        command.catalogued = true;
        command.needs_host |= entry.host;
    }
}
