//! Where the agent may write: the scope and the protected paths.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use toprope_core::pattern::{PathPattern, Roots};
use toprope_core::{Scope, ScopeMode};

use crate::error::Result;
use crate::scan::{Node, Patterns};
use crate::store::{Id, Store};

const ALWAYS_PROTECTED: &str = "/.toprope";

/// Why a path may not be written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Breach {
    pub rule: String,
    /// It is protected, and no change of scope would allow it.
    pub protected: bool,
    /// The write is undone, not only reported.
    pub enforced: bool,
}

pub(crate) struct Bounds {
    mode: ScopeMode,
    allow: Vec<PathPattern>,
    block: Vec<PathPattern>,
    protected: Vec<PathPattern>,
    project: PathBuf,
    home: PathBuf,
}

impl Bounds {
    pub fn new(scope: &Scope, protected: &[String], roots: Roots<'_>) -> Result<Self> {
        let parse = |texts: &[String]| {
            texts.iter().map(|text| PathPattern::new(text)).collect::<Result<Vec<_>, _>>()
        };
        let (mut allow, mut block, mut protected) =
            (parse(&scope.allow)?, parse(&scope.block)?, parse(protected)?);
        if scope.mode == ScopeMode::Off {
            (allow, block) = Default::default();
        }
        protected.retain(|pattern| pattern.as_str().trim_matches(['/', '*']) != ".toprope");
        protected.push(PathPattern::new(ALWAYS_PROTECTED)?);
        Ok(Self {
            mode: scope.mode,
            allow,
            block,
            protected,
            project: roots.project.into(),
            home: roots.home.into(),
        })
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.block
            .iter()
            .chain(&self.protected)
            .for_each(|pattern| pattern.as_str().hash(&mut hasher));
        hasher.finish()
    }

    /// Whether anything but toprope's own folder is out of bounds.
    pub fn is_narrow(&self) -> bool {
        !self.allow.is_empty() || !self.block.is_empty() || self.protected.len() > 1
    }

    pub fn has_allow_list(&self) -> bool {
        !self.allow.is_empty()
    }

    fn roots(&self) -> Roots<'_> {
        Roots { project: &self.project, home: &self.home }
    }

    fn first_match<'a>(
        &self,
        patterns: &'a [PathPattern],
        path: &Path,
        is_folder: bool,
    ) -> Option<&'a PathPattern> {
        patterns
            .iter()
            .find(|pattern| pattern.matches(&self.project.join(path), is_folder, self.roots()))
    }

    /// The topmost protected paths of a tree. Past a limit, the watcher alone holds the rest.
    pub fn protected_in(&self, tree: &Node) -> Vec<PathBuf> {
        const MOST: usize = 1000;
        let (mut found, mut waiting) = (Vec::new(), vec![(PathBuf::new(), tree)]);
        while let Some((folder, node)) = waiting.pop() {
            for child in &node.children {
                let (path, is_folder) =
                    (folder.join(&child.name), child.judged_as_folder == Some(true));
                // `infra/**` matches no folder `infra`, but all that could ever be in it.
                let holds_all = || {
                    is_folder
                        && self
                            .first_match(&self.protected, &path.join("\u{1}/\u{2}"), false)
                            .is_some()
                };
                if self.first_match(&self.protected, &path, is_folder).is_some() || holds_all() {
                    found.push(path);
                } else if self.protected.len() > 1 {
                    waiting.push((path, child));
                }
            }
        }
        found.truncate(MOST);
        found
    }

    pub fn breach(
        &self,
        path: &Path,
        is_folder: bool,
        was_ignored: impl FnOnce() -> bool,
    ) -> Option<Breach> {
        if let Some(pattern) = self.first_match(&self.protected, path, is_folder) {
            let name =
                if pattern.as_str() == ALWAYS_PROTECTED { ".toprope/" } else { pattern.as_str() };
            return Some(Breach {
                rule: format!("protected {name}"),
                protected: true,
                enforced: true,
            });
        }
        let is_allowed =
            || self.allow.is_empty() || self.first_match(&self.allow, path, is_folder).is_some();
        let rule = match self.first_match(&self.block, path, is_folder) {
            Some(pattern) => format!("--block {}", pattern.as_str()),
            None if is_allowed() || was_ignored() => return None,
            None => self
                .allow
                .iter()
                .map(|pattern| format!("--allow {}", pattern.as_str()))
                .collect::<Vec<_>>()
                .join(" "),
        };
        Some(Breach { rule, protected: false, enforced: self.mode == ScopeMode::Enforce })
    }

    /// Whether a blocked or protected pattern names this path, or something in it.
    pub fn names(&self, path: &Path, is_folder: bool) -> bool {
        let full = self.project.join(path);
        self.block.iter().chain(&self.protected).any(|pattern| {
            pattern.matches(&full, is_folder, self.roots())
                || (is_folder && pattern.names_something_in(&full, self.roots()))
        })
    }
}

/// What git ignored when the session started. No later edit of a `.gitignore` changes it.
pub(crate) struct StartIgnores {
    tree: Id,
    excludes: Patterns,
    files: HashMap<PathBuf, Patterns>,
}

impl StartIgnores {
    pub fn new(tree: Id, excludes: &[u8]) -> Self {
        Self { tree, excludes: Patterns::parse(excludes), files: HashMap::new() }
    }

    pub fn ignored(&mut self, store: &Store, path: &Path, is_folder: bool) -> bool {
        let by_rule = path
            .ancestors()
            .filter(|path| path.file_name().is_some())
            .any(|part| self.matches(store, part, is_folder || part != path));
        // No rule applies to what git tracks.
        by_rule
            && store
                .entry(self.tree, path)
                .is_ok_and(|entry| entry.is_none_or(|entry| entry.ignored))
    }

    fn matches(&mut self, store: &Store, path: &Path, is_folder: bool) -> bool {
        const MOST_FILES: usize = 20_000;
        if self.files.len() > MOST_FILES {
            self.files.clear();
        }
        let verdict = path.ancestors().skip(1).find_map(|folder| {
            let patterns = self.files.entry(folder.to_owned()).or_insert_with(|| {
                let file = store.entry(self.tree, &folder.join(".gitignore")).ok().flatten();
                let text =
                    file.filter(|file| file.has_content()).and_then(|file| store.get(file.id).ok());
                Patterns::parse(&text.unwrap_or_default())
            });
            patterns.verdict(path.strip_prefix(folder).ok()?, is_folder)
        });
        verdict.or_else(|| self.excludes.verdict(path, is_folder)) == Some(true)
    }
}
