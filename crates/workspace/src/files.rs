//! Keeping the record of a session's files up to date.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::checkout::fingerprint;
use crate::error::Result;
use crate::folder::Folder;
use crate::repository::Repository;
use crate::scan::{Hints, Node, Rules, Scan};
use crate::scope::Bounds;
use crate::state::{self, State};
use crate::store::Id;
use crate::workspace::{Look, Workspace};

#[derive(Default)]
pub(crate) struct Files {
    /// Nothing until the first scan.
    tree: Option<Node>,
    unsaved: bool,
    /// Whether the watcher has heard of every change since a scan that saw all.
    pub is_watched: bool,
    /// Files that a process had mapped for writing.
    mapped: Vec<PathBuf>,
}

impl Files {
    pub fn new(tree: Option<Node>) -> Self {
        Self { unsaved: tree.is_some(), tree, ..Self::default() }
    }

    pub fn take(&mut self) -> Option<Node> {
        self.tree.take()
    }
}

impl Workspace {
    /// Looks at the tree as last scanned.
    pub(crate) fn with_files<T>(&self, look: impl FnOnce(&Node) -> Result<T>) -> Result<T> {
        if let Some(tree) = &self.files.lock().tree {
            return look(tree);
        }
        self.scan(Look::Exact)?;
        self.with_files(look)
    }

    /// Names the files that are mapped for writing, by their paths in the sandbox. Such a file can change
    /// without a sign, so each scan reads it again.
    pub fn set_mapped(&self, paths: &[PathBuf]) {
        let mut files = self.files.lock();
        let inside = paths.iter().filter_map(|path| path.strip_prefix(&self.record.project).ok());
        for path in std::mem::replace(&mut files.mapped, inside.map(Path::to_owned).collect()) {
            if let Some(node) = files.tree.as_mut().and_then(|tree| tree.find_mut(&path)) {
                node.stamp = None;
            }
        }
    }

    /// Records the tree, and gives its id.
    pub(crate) fn scan(&self, look: Look) -> Result<Id> {
        let mut files = self.files.lock();
        if !self.record.here && self.is_lent() {
            return Ok(files.tree.insert(self.lent_files()?).entry.id);
        }
        let (state, watcher) = (self.state(), self.watcher.get());
        [&self.root, &self.layout.git()].into_iter().for_each(|folder| reopen(folder));
        let saved = if self.record.here { state.shared.join("scan") } else { self.layout.scan() };
        let mut tree = files.tree.take().or_else(|| state::load(&saved).ok()?).unwrap_or_default();
        let mut hints = watcher.map_or_else(Hints::default, |watcher| watcher.take_hints());
        files.mapped.iter().for_each(|path| hints.add(path));
        hints.distrust(&mut tree);
        let hints =
            (look == Look::Hinted && std::mem::take(&mut files.is_watched)).then_some(&hints);
        let rules = SessionRules { workspace: self, state, bounds: &self.bounds.read() };
        let watch = |folder: &Path| watcher.into_iter().for_each(|watcher| watcher.add(folder));
        let global_excludes = &self.config()?.excludes_file();
        files.is_watched = false;
        files.unsaved |= Scan {
            root: &self.root,
            store: &self.store,
            rules: &rules,
            global_excludes,
            watch: &watch,
        }
        .run(&mut tree, hints)?;
        files.is_watched = watcher.is_some();
        Ok(files.tree.insert(tree).entry.id)
    }

    /// Saves what the scans have learned, for the next command.
    pub fn save_scan(&self) -> Result<()> {
        let mut files = self.files.lock();
        // With `--here`, the project's own record serves as well.
        match files.tree.as_ref().filter(|_| files.unsaved && !self.record.here) {
            Some(tree) => state::save(&self.layout.scan(), tree).map(|()| files.unsaved = false),
            None => Ok(()),
        }
    }
}

/// An agent can `chmod` the root of a mount, and then no one could look at its work.
fn reopen(folder: &Path) {
    if let Some(mode) =
        fs::metadata(folder).ok().map(|found| found.mode()).filter(|mode| mode & 0o500 != 0o500)
    {
        // If this fails, so does the scan, and says why.
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700));
    }
}

struct SessionRules<'a> {
    workspace: &'a Workspace,
    state: State,
    bounds: &'a Bounds,
}

impl Rules for SessionRules<'_> {
    fn fingerprint(&self) -> u64 {
        fingerprint(&self.workspace.record.policy_hash, self.bounds)
    }

    fn repository(&self, place: &Path) -> Option<Repository> {
        let pair = self.state.pairs.iter().find(|pair| pair.place == place)?;
        let git = if self.workspace.record.here { &pair.user } else { &pair.agent };
        Some(Repository { place: place.to_owned(), git: git.clone() })
    }

    fn withholds(&self, path: &Path, _: bool, _: &dyn Fn() -> bool) -> bool {
        // Only what is masked: a file that the agent names like a secret is its own work.
        self.workspace.record.here && self.state.withheld.iter().any(|hidden| hidden.0 == path)
    }

    fn guards(&self, path: &Path, is_folder: bool) -> bool {
        // An edited `.gitignore` must hide nothing from the scope, nor what was recorded before.
        let was_recorded = || {
            self.workspace
                .store
                .entry(self.state.start, path)
                .is_ok_and(|entry| entry.is_some_and(|entry| !entry.ignored))
        };
        self.bounds.names(path, is_folder)
            || (!self.workspace.was_ignored(path, is_folder)
                && (self.bounds.has_allow_list() || was_recorded()))
    }

    fn is_bulk(&self, path: &Path) -> bool {
        let is_empty = || {
            Folder::open(&self.workspace.root).is_ok_and(|tree| {
                tree.folder(path)
                    .and_then(|folder| folder.list())
                    .is_ok_and(|names| names.is_empty())
            })
        };
        self.state.overlays.iter().any(|overlay| overlay.path == path) && is_empty()
    }
}
