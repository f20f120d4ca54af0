//! The user's surroundings, as values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct Host {
    pub home: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The root of the user's checkout.
    pub project: PathBuf,
    /// Where the agent starts, in or below `project`.
    pub cwd: PathBuf,
}

impl Host {
    /// With this process's variables.
    pub fn current(home: &Path, project: &Path, cwd: &Path) -> Self {
        let env = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self { home: home.into(), env: env.collect(), project: project.into(), cwd: cwd.into() }
    }

    /// The folders in which agents keep their own plans, notes and tool output.
    pub fn agents_scratch(&self) -> Vec<PathBuf> {
        let claude = self.folder("CLAUDE_CONFIG_DIR", ".claude");
        let gemini = self.folder("GEMINI_CLI_HOME", "").join(".gemini/tmp");
        let opencode = self.folder("XDG_DATA_HOME", ".local/share").join("opencode");
        vec![
            claude.join("plans"),
            claude.join("projects"),
            gemini,
            opencode.join("plans"),
            opencode.join("tool-output"),
        ]
    }

    /// A variable that is set and not empty.
    pub(crate) fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The folder that `variable` names, or else `default` in the home folder.
    pub(crate) fn folder(&self, variable: &str, default: &str) -> PathBuf {
        self.var(variable).map_or_else(|| self.home.join(default), |folder| self.cwd.join(folder))
    }
}
