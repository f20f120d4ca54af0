//! Stages: the work laid out in parts, each with its own bounds and its own end.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use toprope_core::Profile;
use toprope_core::pattern::PathPattern;

use super::Reviewer;
use crate::Policy;

/// One stage of the work. It ends when the agent says so and each of its conditions holds.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `name` and `instructions`")]
pub struct Stage {
    pub name: String,
    /// A text file that the agent is given when the stage begins, from the project's root or from `~/`.
    pub instructions: PathBuf,
    /// Holds where it is stricter than the session's profile.
    pub profile: Option<Profile>,
    /// Whether the project is mounted read-only.
    #[serde(default)]
    pub read_only: bool,
    /// Where the stage may write; everywhere if empty.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<PathPattern>,
    /// Where it may not.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub block: Vec<PathPattern>,
    /// The name of a file that the agent must write in `$TOPROPE_NOTES`. It is sealed when the stage ends.
    pub document: Option<String>,
    /// Words that the document must have in its headings.
    #[serde(default)]
    pub sections: Vec<String>,
    /// A command that must fail, as the reproduction of a bug does.
    pub fails: Option<String>,
    /// A command that must pass.
    pub passes: Option<String>,
    /// Is given the instructions and the documents, and can send the work back to the stage before.
    pub reviewer: Option<Reviewer>,
    /// Whether a person must approve.
    #[serde(default)]
    pub person: bool,
}

impl Stage {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let is_file_name =
            |name: &String| !name.is_empty() && !name.starts_with('.') && !name.contains('/');
        if self.name.trim().is_empty() {
            Err("a stage's `name` is empty\nhelp: name it, as in `planning`")
        } else if !self.document.iter().all(is_file_name) {
            Err("`document` is not a plain file name\nhelp: write it as in `plan.md`")
        } else if self.document.is_none() && !self.sections.is_empty() {
            Err("`sections` needs a `document`\nhelp: add one, as in `document = \"plan.md\"`")
        } else if self.reviewer.as_ref().is_some_and(|reviewer| !reviewer.answers.is_empty()) {
            Err(
                "a stage's reviewer answers no questions\nhelp: move `answers` to the `[reviewer]` table",
            )
        } else {
            self.reviewer.iter().try_for_each(Reviewer::validate)
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only || self.profile == Some(Profile::Observer)
    }

    /// Whether the stage may change this path, given from the project's root.
    pub fn may_write(&self, path: &std::path::Path) -> bool {
        let any = |patterns: &[PathPattern]| {
            patterns.iter().any(|pattern| pattern.matches_relative(path, false))
        };
        !self.is_read_only() && !any(&self.block) && (self.allow.is_empty() || any(&self.allow))
    }
}

impl Policy {
    /// The stages of the first trusted layer that has any, so that a later one cannot replace them.
    pub fn stages(&self) -> Vec<&Stage> {
        let stages = self.trusted().map(|file| &file.stages).find(|stages| !stages.is_empty());
        stages.into_iter().flatten().map(|stage| stage.get_ref()).collect()
    }
}
