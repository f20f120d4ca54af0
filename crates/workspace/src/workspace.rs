//! One session's files, and keeping the record of them up to date.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use toprope_core::pattern::Roots;
use toprope_core::{Dirs, Scope, SessionRecord};

use crate::config::GitConfig;
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::folder::{self, Folder};
use crate::repository::{GitDir, Head};
use crate::scan::Node;
use crate::scope::{Bounds, StartIgnores};
use crate::state::{self, Layout, State, plain};
use crate::store::Store;
use crate::timeline::{CheckpointKind, Recorder};
use crate::watcher::Watcher;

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
    pub(crate) state: Mutex<State>,
    pub(crate) files: Mutex<Files>,
    pub(crate) watcher: OnceLock<Watcher>,
    pub(crate) exchanging: Mutex<()>,
    pub(crate) has_run: AtomicBool,
    pub(crate) staged: Mutex<crate::history::StagedCommits>,
    /// Whether the checkout was scanned just now, to make it.
    pub(crate) is_new: bool,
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
            is_new: tree.is_some(),
            files: Files::new(tree).into(),
            watcher: OnceLock::new(),
            exchanging: Mutex::default(),
            has_run: false.into(),
            staged: Mutex::default(),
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
            true => self.origin().1.short_name().to_owned(),
            false => {
                crate::create::branch_of(&self.record).trim_start_matches("refs/heads/").to_owned()
            }
        }
    }

    /// The user's git directory, and its `HEAD` at the start or at the last sync.
    pub fn origin(&self) -> (GitDir, Head) {
        let state = self.state.lock();
        (state.pairs[0].user.clone(), state.base.repositories[0].onto.clone())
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
        let mut remarks = self.exchange_for_good().unwrap_or_else(|error| {
            vec![format!("the agent's commits have not reached your repository: {error}")]
        });
        // The run's last inspection has just scanned the tree, unless it failed.
        if !self.has_run.load(Ordering::Relaxed) {
            self.scan(Look::Exact)?;
        }
        self.record_checkpoint(CheckpointKind::End, "the end", false)?;
        self.save_scan()?;
        self.offer_tree()?;
        if self.record.here {
            remarks.extend(self.checkout_hazards()?);
        }
        Ok(remarks)
    }

    /// Changes the scope from now on.
    pub fn set_scope(&self, scope: &Scope) -> Result<()> {
        let record = SessionRecord { scope: scope.clone(), ..self.record.clone() };
        *self.bounds.write() = bounds(&self.dirs, &record, &self.options)?;
        Ok(())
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
        let (git, head) = self.origin();
        let config = GitConfig::load(&self.dirs.home, &git, &head)?;
        Ok(self.config.get_or_init(|| config))
    }

    pub(crate) fn tree(&self) -> Result<Folder> {
        self.reclaim_tree()?;
        Folder::open(&self.root).to("open", &self.root)
    }

    pub(crate) fn was_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let start = || {
            let state = self.state.lock();
            StartIgnores::new(state.start, &state.excludes).into()
        };
        self.start_ignores.get_or_init(start).lock().ignored(&self.store, path, is_folder)
    }
}

pub(crate) fn bounds(dirs: &Dirs, record: &SessionRecord, options: &Options) -> Result<Bounds> {
    Bounds::new(
        &record.scope,
        &options.protected,
        Roots { project: &record.project, home: &dirs.home },
    )
}

/// Where a session's files are on the host.
pub fn path(dirs: &Dirs, record: &SessionRecord) -> PathBuf {
    if record.here { record.project.clone() } else { Layout::of(dirs, &record.id).tree() }
}

/// Removes all that is in a session's folder.
pub fn remove(dirs: &Dirs, record: &SessionRecord) -> Result<()> {
    crate::spare::donate(&Layout::of(dirs, &record.id));
    let dir = dirs.session(&record.id);
    folder::remove_all(dir.path()).to("remove", dir.path())
}
