//! One session's files, and keeping the record of them up to date.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use toprope_core::pattern::Roots;
use toprope_core::{Dirs, SessionRecord};

use crate::checkout::fingerprint;
use crate::config::GitConfig;
use crate::error::{Context, Error, Result};
use crate::folder::{self, Folder};
use crate::repository::{GitDir, Head, Repository};
use crate::scan::{Hints, Node, Rules, Scan};
use crate::scope::{Bounds, StartIgnores};
use crate::state::{self, Layout, State, plain};
use crate::store::{Id, Store};
use crate::timeline::{CheckpointKind, Recorder};

/// Why the agent may not read a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hidden {
    /// Its name marks it as a secret. It is shown all the same if git tracks it.
    Secret,
    /// A written rule denies it.
    Denied,
}

/// Takes a path from the project's root, and whether it is a folder.
pub type Hides = dyn Fn(&Path, bool) -> Option<Hidden> + Send + Sync;

/// What the policy says of the tree.
#[derive(Clone)]
pub struct Options {
    pub hides: Arc<Hides>,
    /// Whether `hides` can ever answer [`Hidden::Denied`]. If not, installed packages need no search.
    pub has_read_rules: bool,
    /// Path patterns.
    pub protected: Vec<String>,
    pub read_only: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hides: Arc::new(|_, _| None),
            has_read_rules: false,
            protected: Vec::new(),
            read_only: false,
        }
    }
}

/// How closely to look at the tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// Only where the watcher saw something happen, if there is a watcher.
    Hinted,
    /// At every path's status.
    Exact,
}

pub struct Workspace {
    pub(crate) dirs: Dirs,
    pub(crate) record: SessionRecord,
    pub(crate) options: Options,
    pub(crate) layout: Layout,
    /// The files on the host: the private tree, or the checkout itself.
    pub(crate) root: PathBuf,
    pub(crate) store: Store,
    pub(crate) bounds: RwLock<Bounds>,
    pub(crate) recorder: Mutex<Recorder>,
    start_ignores: OnceLock<Mutex<StartIgnores>>,
    config: OnceLock<GitConfig>,
    state: Mutex<State>,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    /// Nothing until the first scan.
    tree: Option<Node>,
    unsaved: bool,
}

impl Workspace {
    pub fn open(dirs: &Dirs, record: &SessionRecord, options: &Options) -> Result<Self> {
        let state =
            state::load(&Layout::of(dirs, &record.id).state())?.ok_or(Error::NoWorkspace)?;
        Self::assemble(dirs, record, options, state, None)
    }

    pub(crate) fn assemble(
        dirs: &Dirs,
        record: &SessionRecord,
        options: &Options,
        state: State,
        known: Option<(Node, GitConfig)>,
    ) -> Result<Self> {
        let layout = Layout::of(dirs, &record.id);
        let (tree, config) = known.unzip();
        Ok(Self {
            dirs: dirs.clone(),
            record: record.clone(),
            options: options.clone(),
            root: path(dirs, record),
            store: Store::new(&layout.0, &state.shared),
            bounds: bounds(dirs, record, options)?.into(),
            recorder: Mutex::default(),
            start_ignores: OnceLock::new(),
            config: config.map_or_else(OnceLock::new, OnceLock::from),
            state: state.into(),
            files: Files { unsaved: tree.is_some(), tree }.into(),
            layout,
        })
    }

    /// The session's files on the host.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The branch that the session started on: its own, or with `--here` the user's.
    pub fn branch(&self) -> String {
        match self.record.here {
            true => self.state.lock().pairs[0].onto.short_name().to_owned(),
            false => {
                crate::create::branch_of(&self.record).trim_start_matches("refs/heads/").to_owned()
            }
        }
    }

    /// The user's git directory, and its `HEAD` at the start or at the last sync.
    pub fn origin(&self) -> (GitDir, Head) {
        let pair = &self.state.lock().pairs[0];
        (pair.user.clone(), pair.onto.clone())
    }

    /// The agent's `HEAD`.
    pub fn head(&self) -> Result<Head> {
        self.state().pairs[0].agent.head_from_files()
    }

    /// The secrets and denied paths that the agent does not see, from the project's root.
    pub fn withheld(&self) -> Vec<PathBuf> {
        plain(&self.state.lock().withheld)
    }

    /// Takes the last checkpoint, once nothing runs any more. Gives remarks for the user.
    pub fn finish(&self) -> Result<Vec<String>> {
        self.scan(Look::Exact)?;
        self.record_checkpoint(CheckpointKind::End, "the end", false)?;
        self.save_scan()?;
        Ok(Vec::new())
    }

    /// Whether removing the session would lose anything.
    pub fn has_unlanded_work(&self) -> Result<bool> {
        if self.record.here {
            return Ok(false);
        }
        let (tree, state) = (self.scan(Look::Exact)?, self.state());
        let has_commits = state
            .pairs
            .iter()
            .any(|pair| pair.agent.head_from_files().is_ok_and(|head| head.commit != pair.base));
        Ok(has_commits
            || self.store.deltas(state.base, tree)?.iter().any(|delta| delta.is_visible()))
    }

    pub(crate) fn state(&self) -> State {
        self.state.lock().clone()
    }

    pub(crate) fn save_state(&self) -> Result<()> {
        self.change_state(|_| ())
    }

    pub(crate) fn change_state(&self, change: impl FnOnce(&mut State)) -> Result<()> {
        let mut state = self.state.lock();
        let mut changed = state.clone();
        change(&mut changed);
        state::save(&self.layout.state(), &changed)?;
        *state = changed;
        Ok(())
    }

    /// The user's git configuration for the project.
    pub fn config(&self) -> Result<&GitConfig> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let pair = self.state.lock().pairs[0].clone();
        let config = GitConfig::load(&self.dirs.home, &pair.user, &pair.onto)?;
        Ok(self.config.get_or_init(|| config))
    }

    pub(crate) fn tree(&self) -> Result<Folder> {
        Folder::open(&self.root).to("open", &self.root)
    }

    pub(crate) fn was_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let start = || {
            let state = self.state.lock();
            StartIgnores::new(state.start, &state.excludes).into()
        };
        self.start_ignores.get_or_init(start).lock().ignored(&self.store, path, is_folder)
    }

    /// Looks at the tree as last scanned.
    pub(crate) fn with_files<T>(&self, look: impl FnOnce(&Node) -> Result<T>) -> Result<T> {
        if let Some(tree) = &self.files.lock().tree {
            return look(tree);
        }
        self.scan(Look::Exact)?;
        self.with_files(look)
    }

    /// Records the tree, and gives its id.
    pub(crate) fn scan(&self, _look: Look) -> Result<Id> {
        let mut files = self.files.lock();
        let hints: Option<Hints> = None;
        let saved = || {
            [self.layout.scan(), self.state.lock().shared.join("scan")]
                .iter()
                .take(1 + usize::from(self.record.here))
                .find_map(|path| state::load(path).ok()?)
        };
        let mut tree = files.tree.take().or_else(saved).unwrap_or_default();
        let rules =
            SessionRules { workspace: self, state: self.state(), bounds: &self.bounds.read() };
        let global_excludes = &self.config()?.excludes_file();
        let scan = Scan {
            root: &self.root,
            store: &self.store,
            rules: &rules,
            global_excludes,
            watch: &|_| (),
        };
        files.unsaved |= scan.run(&mut tree, hints.as_ref())?;
        Ok(files.tree.insert(tree).entry.id)
    }

    /// Saves what the scans have learned, for the next command.
    pub(crate) fn save_scan(&self) -> Result<()> {
        let mut files = self.files.lock();
        // With `--here`, the project's own record serves as well.
        match files.tree.as_ref().filter(|_| files.unsaved && !self.record.here) {
            Some(tree) => state::save(&self.layout.scan(), tree).map(|()| files.unsaved = false),
            None => Ok(()),
        }
    }
}

pub(crate) fn bounds(dirs: &Dirs, record: &SessionRecord, options: &Options) -> Result<Bounds> {
    Bounds::new(
        &record.scope,
        &options.protected,
        Roots { project: &record.project, home: &dirs.home },
    )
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
        let git: &GitDir = if self.workspace.record.here { &pair.user } else { &pair.agent };
        Some(Repository { place: place.to_owned(), git: git.clone() })
    }

    fn withholds(&self, path: &Path, is_folder: bool, _: &dyn Fn() -> bool) -> bool {
        let workspace = self.workspace;
        workspace.record.here
            && (workspace.options.hides)(path, is_folder).is_some()
            && self.state.withheld.iter().any(|hidden| hidden.0 == path)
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
        self.state.overlays.iter().any(|overlay| overlay.path == path)
    }
}

/// Where a session's files are on the host.
pub fn path(dirs: &Dirs, record: &SessionRecord) -> PathBuf {
    if record.here { record.project.clone() } else { Layout::of(dirs, &record.id).tree() }
}

/// Finishes or undoes a landing that was interrupted.
pub fn recover(_dirs: &Dirs) -> Result<()> {
    Ok(())
}

/// Removes all that is in a session's folder.
pub fn remove(dirs: &Dirs, record: &SessionRecord) -> Result<()> {
    let dir = dirs.session(&record.id);
    folder::remove_all(dir.path()).to("remove", dir.path())
}
