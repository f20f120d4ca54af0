//! Recording the user's checkout. What one session learns of it, the next need not read again.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;
use toprope_core::Dirs;

use crate::config::GitConfig;
use crate::error::{Context, Result};
use crate::repository::{GitDir, Repository};
use crate::scan::{Node, Rules, Scan};
use crate::scope::Bounds;
use crate::state;
use crate::store::{Id, Store};
use crate::workspace::{Hidden, Options, Workspace};

/// The folder that new sessions of a project share. It changes every 30 days, so that what only old
/// sessions need goes when they do.
pub(crate) fn shared_folder(dirs: &Dirs, project: &Path) -> Result<PathBuf> {
    let period = Timestamp::now().as_second() / (30 * 24 * 3600);
    let folder = dirs.state.join("projects").join(format!("{}-{period}", project_key(project)?));
    fs::create_dir_all(&folder).and_then(|()| fs::canonicalize(&folder)).to("create", &folder)
}

pub(crate) fn project_key(project: &Path) -> Result<String> {
    Ok(Id::of(project.as_os_str().as_encoded_bytes()).to("name", project)?.to_string()[..16]
        .to_owned())
}

pub(crate) struct Checkout<'a> {
    pub root: &'a Path,
    pub shared: &'a Path,
    pub config: &'a GitConfig,
    pub options: &'a Options,
    pub policy_hash: &'a str,
    pub bounds: &'a Bounds,
}

struct UserRules<'a> {
    checkout: &'a Checkout<'a>,
    store: &'a Store,
    pinned: Mutex<Vec<GitDir>>,
}

impl Checkout<'_> {
    /// Scans the checkout exactly. `watch` is told of each folder before it is read.
    pub fn record(&self, watch: &(dyn Fn(&Path) + Sync)) -> Result<Node> {
        let (cache, store) = (self.shared.join("scan"), Store::new(self.shared, self.shared));
        let mut tree = state::load(&cache).ok().flatten().unwrap_or_default();
        let rules = UserRules { checkout: self, store: &store, pinned: Mutex::default() };
        let global_excludes = &self.config.excludes_file();
        if (Scan { root: self.root, store: &store, rules: &rules, global_excludes, watch })
            .run(&mut tree, None)?
        {
            state::save(&cache, &tree)?;
        }
        Ok(tree)
    }
}

impl Workspace {
    /// The user's checkout as it is now.
    pub(crate) fn scan_checkout(&self) -> Result<Node> {
        let (root, options, policy_hash) =
            (&self.record.project, &self.options, &self.record.policy_hash);
        let (shared, config) = (&self.state().shared, self.config()?);
        let tree =
            Checkout { root, shared, config, options, policy_hash, bounds: &self.bounds.read() }
                .record(&|_| ())?;
        self.store.reopen();
        Ok(tree)
    }
}

/// Changes whenever a scan's rules may judge a path differently.
pub(crate) fn fingerprint(policy_hash: &str, bounds: &Bounds) -> u64 {
    let mut hasher = DefaultHasher::new();
    (policy_hash, bounds.fingerprint(), env!("CARGO_PKG_VERSION")).hash(&mut hasher);
    hasher.finish()
}

impl Rules for UserRules<'_> {
    fn fingerprint(&self) -> u64 {
        fingerprint(self.checkout.policy_hash, self.checkout.bounds)
    }

    fn repository(&self, place: &Path) -> Option<Repository> {
        Some(Repository {
            place: place.to_owned(),
            git: GitDir::of(&self.checkout.root.join(place))?,
        })
    }

    fn withholds(&self, path: &Path, is_folder: bool, is_tracked: &dyn Fn() -> bool) -> bool {
        match (self.checkout.options.hides)(path, is_folder) {
            Some(Hidden::Denied) => true,
            Some(Hidden::Secret) => !is_tracked(),
            None => false,
        }
    }

    fn guards(&self, path: &Path, is_folder: bool) -> bool {
        self.checkout.bounds.names(path, is_folder)
    }

    fn prepare(&self, repository: &Repository) -> Result<bool> {
        let mut pinned = self.pinned.lock();
        if !pinned.contains(&repository.git) {
            self.store.borrow_from(&repository.git)?;
            pinned.push(repository.git.clone());
        }
        Ok(!self.checkout.config.has_custom_filter())
    }
}
