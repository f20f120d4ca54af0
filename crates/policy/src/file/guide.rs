//! Context by path: what an agent reads before its first edit in a part of the project.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use toprope_core::pattern::{PathPattern, normalize};

use crate::Policy;

/// Where the agents keep skills, in a project and in the home folder.
const SKILL_FOLDERS: [&str; 7] = [
    ".agents/skills",
    ".claude/skills",
    ".codex/skills",
    ".gemini/skills",
    ".opencode/skill",
    ".opencode/skills",
    ".config/opencode/skills",
];

/// A document or a skill that the agent is given once, before its first edit under `paths`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `paths`, and `document` or `skill`")]
pub struct Guide {
    /// Path patterns.
    #[schemars(with = "Vec<String>")]
    pub paths: Vec<PathPattern>,
    /// A text file, from the project's root or from `~/`.
    pub document: Option<PathBuf>,
    /// The name of a skill of the project or the user.
    pub skill: Option<String>,
}

impl Guide {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        if self.paths.is_empty() {
            Err(
                "`paths` is empty\nhelp: list the paths that this is about, as in `[\"src/db/**\"]`",
            )
        } else if self.document.is_some() == self.skill.is_some() {
            Err("an entry takes either `document` or `skill`\nhelp: write one entry for each")
        } else if self
            .skill
            .as_ref()
            .is_some_and(|name| name.contains('/') || name.starts_with('.'))
        {
            Err("`skill` is not a skill's name\nhelp: give a path as `document`")
        } else {
            Ok(())
        }
    }

    /// As messages and the audit call it.
    pub fn name(&self) -> String {
        match &self.document {
            Some(document) => document.display().to_string(),
            None => format!("skill {}", self.skill.as_deref().unwrap_or_default()),
        }
    }

    /// The absolute paths at which its text may be, in the order to try them.
    pub fn places(&self, policy: &Policy) -> Vec<PathBuf> {
        let roots = policy.roots();
        let document = self.document.iter().map(|path| policy.absolute(path, roots.project));
        let skill = self.skill.iter().flat_map(|name| {
            [roots.project, roots.home].into_iter().flat_map(move |root| {
                SKILL_FOLDERS.map(|folder| root.join(folder).join(name).join("SKILL.md"))
            })
        });
        document.chain(skill).map(|path| normalize(&path)).collect()
    }
}

impl Policy {
    /// The `[[context]]` entries of all trusted layers.
    pub fn guides(&self) -> impl Iterator<Item = &Guide> {
        self.trusted().flat_map(|file| &file.context).map(|guide| guide.get_ref())
    }

    /// The entries whose text is not there, or may not be read.
    pub fn dead_guides(&self) -> impl Iterator<Item = &Guide> {
        let is_readable = |path: &PathBuf| path.is_file() && self.hides(path, false).is_none();
        self.guides().filter(move |guide| !guide.places(self).iter().any(is_readable))
    }
}
