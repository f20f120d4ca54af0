//! The circumstances of an action, and the facts about files that a decision needs.

use std::fs;
use std::path::{Component, Path, PathBuf};

use ignore::gitignore::Gitignore;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The absolute folder that relative paths start from.
    pub cwd: &'a Path,
    pub subagent: Option<&'a str>,
    /// Whether an exec gate will judge each real argv, so that text which does not tell what runs can pass.
    pub gated: bool,
    /// The user's package registries, each as a URL or as `host[:port][/path]`.
    pub registries: &'a [String],
    /// Folders outside the project that are the session's own, besides the temporary ones.
    pub scratch: &'a [PathBuf],
    pub tree: &'a dyn Tree,
}

impl<'a> Context<'a> {
    /// Outside any session, on the real file system.
    pub fn new(cwd: &'a Path) -> Self {
        Self { cwd, subagent: None, gated: false, registries: &[], scratch: &[], tree: &HostTree }
    }
}

/// The files as the agent sees them.
pub trait Tree {
    /// Where this process finds the file that the agent calls `path`, if it can.
    fn locate(&self, path: &Path) -> Option<PathBuf>;
}

/// The file system of this process.
#[derive(Debug, Clone, Copy)]
pub struct HostTree;

impl Tree for HostTree {
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        Some(path.to_owned())
    }
}

impl dyn Tree + '_ {
    /// Follows links as the kernel would, also where the end of the path does not exist yet.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        const MAX_LINKS: usize = 40;
        let (mut real, mut links) = (PathBuf::from("/"), 0);
        let mut todo: Vec<PathBuf> = path.iter().rev().map(Into::into).collect();
        while let Some(part) = todo.pop() {
            match part.components().next() {
                Some(Component::ParentDir) => _ = real.pop(),
                Some(Component::Normal(_) | Component::RootDir) => real.push(part),
                _ => continue,
            }
            // Links in these two lead to the files of whichever process looks.
            if links < MAX_LINKS
                && !real.starts_with("/proc")
                && !real.starts_with("/dev")
                && let Some(target) = self.locate(&real).and_then(|found| fs::read_link(found).ok())
            {
                links += 1;
                real.pop();
                todo.extend(target.iter().rev().map(Into::into));
            }
        }
        real
    }

    pub(crate) fn is_dir(&self, path: &Path) -> bool {
        self.locate(path).is_some_and(|found| found.is_dir())
    }

    /// The existing paths that a shell would put in place of a glob, or the first thousand of them.
    pub(crate) fn expand(&self, glob: &Path) -> Vec<PathBuf> {
        const MAX_PATHS: usize = 1000;
        let mut found = vec![PathBuf::new()];
        for part in glob {
            let text = part.to_string_lossy();
            if !text.contains(['*', '?', '[']) {
                found.iter_mut().for_each(|path| path.push(part));
                continue;
            }
            let Ok(pattern) = toprope_core::pattern::PathPattern::new(&text) else {
                return Vec::new();
            };
            let fits = |name: &Path| {
                (text.starts_with('.') || !name.as_os_str().as_encoded_bytes().starts_with(b"."))
                    && pattern.matches_relative(name, false)
            };
            let children = found.iter().flat_map(|folder| {
                let entries = self
                    .locate(folder)
                    .and_then(|found| found.read_dir().ok())
                    .into_iter()
                    .flatten()
                    .flatten();
                entries
                    .map(|entry| entry.file_name())
                    .filter(|name| fits(name.as_ref()))
                    .map(|name| folder.join(name))
            });
            found = children.take(MAX_PATHS).collect();
        }
        found
    }

    /// Whether a `.gitignore` of the project covers the path.
    pub(crate) fn is_ignored(&self, project: &Path, path: &Path) -> bool {
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(project));
        let mut verdicts = folders.filter_map(|folder| {
            let (rules, _) = Gitignore::new(self.locate(folder)?.join(".gitignore"));
            let is_dir = !self.locate(path)?.is_file();
            let verdict =
                rules.matched_path_or_any_parents(path.strip_prefix(folder).ok()?, is_dir);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        });
        verdicts.next().unwrap_or(false)
    }
}

/// The nearest folder at or above `cwd` that is a git checkout, else that has a policy, else `cwd`.
pub fn project_root(cwd: &Path) -> &Path {
    let holding = |name| cwd.ancestors().find(|folder| folder.join(name).exists());
    holding(".git").or_else(|| holding(crate::PROJECT_FILE)).unwrap_or(cwd)
}
