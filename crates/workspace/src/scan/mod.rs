//! Recording a tree. An exact scan looks at every path's status; a hinted one only where the watcher points.

mod examine;
mod ignores;
mod node;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

pub(crate) use ignores::{Patterns, Tracking, is_up_to_date};
pub(crate) use node::{Hints, Node};

use crate::error::{Context, Error, Result};
use crate::folder::Folder;
use crate::repository::Repository;
use crate::stamp::Stamp;
use crate::store::{Id, Store};
use crate::tree::{Entry, Kind};

/// Where new files wait, in the root of a tree, until all of them can be moved into place.
pub(crate) const STAGING: &str = ".toprope-staging";

/// What differs between a scan of the user's checkout and one of a session's tree.
pub(crate) trait Rules: Sync {
    /// Changes whenever an answer below could.
    fn fingerprint(&self) -> u64;
    /// The repository whose working tree starts at `place`.
    fn repository(&self, place: &Path) -> Option<Repository>;
    fn withholds(&self, path: &Path, is_folder: bool, is_tracked: &dyn Fn() -> bool) -> bool;
    /// Whether an ignored path must be recorded however large it is, since writes to it are reverted.
    fn guards(&self, path: &Path, is_folder: bool) -> bool;
    /// Whether a folder is known to be large and ignored, whatever it looks like now.
    fn is_bulk(&self, _path: &Path) -> bool {
        false
    }
    /// Called before a file of this repository is read. Says whether its index may stand in for reading.
    fn prepare(&self, _repository: &Repository) -> Result<bool> {
        Ok(false)
    }
}

pub(crate) struct Scan<'a> {
    pub root: &'a Path,
    pub store: &'a Store,
    pub rules: &'a dyn Rules,
    pub global_excludes: &'a Path,
    /// Told of each folder before it is read.
    pub watch: &'a (dyn Fn(&Path) + Sync),
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    started: i64,
    parallel: bool,
    learned: AtomicBool,
    met_hard_link: AtomicBool,
}

/// A folder that is being read.
struct Place<'a> {
    folder: Folder,
    path: PathBuf,
    depth: usize,
    /// The folder above, within the same repository.
    parent: Option<&'a Place<'a>>,
    tracking: &'a Tracking,
    trusts_index: &'a OnceLock<bool>,
    patterns: OnceLock<Patterns>,
    excluded: bool,
    ignored: bool,
    /// The rules have changed since its children were judged.
    judge_again: bool,
}

impl Scan<'_> {
    /// Brings `tree` up to date, and says whether it learned anything that is worth saving.
    pub fn run(&self, tree: &mut Node, hints: Option<&Hints>) -> Result<bool> {
        let hints = hints.filter(|hints| !hints.whole);
        let threads = (hints.is_none() && (tree.children.is_empty() || tree.is_large()))
            .then(thread_pool)
            .flatten();
        let walk = Walk {
            scan: self,
            started: Stamp::now(),
            parallel: threads.is_some(),
            learned: false.into(),
            met_hard_link: false.into(),
        };
        let folder = Folder::open(self.root).to("open", self.root)?;
        let mut start = || {
            walk.folder(folder.folder("").to("open", self.root)?, PathBuf::new(), None, tree, hints)
        };
        let outcome = match threads {
            Some(threads) => threads.install(start),
            None => start(),
        };
        // A listing that was not stored must not be taken for one that was.
        outcome.inspect_err(|_| *tree = Node::default())?;
        // The watcher hears of a write under only one of a file's names.
        let learned_more = walk.met_hard_link.into_inner() && self.run(tree, None)?;
        Ok(walk.learned.into_inner() || learned_more)
    }
}

/// Threads for one job, so that none stays behind in the supervisor.
pub(crate) fn thread_pool() -> Option<rayon::ThreadPool> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(16);
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build().ok()
}

impl Walk<'_> {
    fn folder(
        &self,
        folder: Folder,
        path: PathBuf,
        above: Option<&Place<'_>>,
        node: &mut Node,
        hints: Option<&Hints>,
    ) -> Result<()> {
        let full_path = self.scan.root.join(&path);
        let changes_rules = |name: &OsStr| name == ".gitignore" || name == ".git";
        let mut judge_again = above.is_some_and(|above| above.judge_again);
        let mut hints = hints.filter(|hints| {
            !hints.whole
                && node.entry.is_folder()
                && !hints.below.keys().any(|name| changes_rules(name))
        });
        let had = (node.repository, rules_stamp(node));
        let mut changed = !node.entry.is_folder();
        if hints.is_none() {
            changed |= self.list(&folder, &path, node).to("list", &full_path)?;
            if let Some(stamp) = rules_stamp(node) {
                let found = folder.stat(".gitignore").ok().flatten().map(|stat| Stamp::of(&stat));
                judge_again |= stamp.is_none() || stamp != found;
            }
            judge_again |= had.1 != rules_stamp(node);
        }

        let starts_repository =
            above.is_none() || (node.repository.is_some() && !node.entry.ignored);
        let repository = starts_repository.then(|| self.scan.rules.repository(&path)).flatten();
        let own = repository
            .map(|found| (Tracking::new(found, self.scan.global_excludes), OnceLock::new()));
        if let Some((tracking, _)) = &own {
            node.repository = Some(tracking.fingerprint(self.scan.rules.fingerprint()));
        }
        judge_again |= had.0 != node.repository;
        if judge_again {
            self.learned.store(true, Relaxed);
            if hints.take().is_some() {
                changed |= self.list(&folder, &path, node).to("list", &full_path)?;
            }
        }
        let (parent, tracking, trusts_index) = match (&own, above) {
            (Some((tracking, trusts_index)), _) => (None, tracking, trusts_index),
            (None, Some(above)) => (Some(above), above.tracking, above.trusts_index),
            (None, None) => return Err(Error::NoRepository(full_path)),
        };
        let place = Place {
            folder,
            path,
            depth: above.map_or(0, |above| above.depth + 1),
            parent,
            tracking,
            trusts_index,
            patterns: OnceLock::new(),
            excluded: node.excluded && own.is_none(),
            ignored: node.entry.ignored,
            judge_again,
        };
        if self.children(&place, node, hints)? || changed {
            node.children.retain(|child| child.judged_as_folder.is_some());
            let listing: Vec<_> =
                node.children.iter().map(|child| (&child.name, child.entry)).collect();
            node.entry.id = self.scan.store.put_value(&listing)?;
            node.entry.kind = Kind::Folder;
            self.learned.store(true, Relaxed);
        }
        Ok(())
    }

    /// Makes the node's children those of the folder, and says whether any went.
    fn list(&self, folder: &Folder, path: &Path, node: &mut Node) -> io::Result<bool> {
        (self.scan.watch)(path);
        let stat = rustix::fs::fstat(folder)?;
        if node.stamp == Some(Stamp::of(&stat)) && node.entry.is_folder() {
            return Ok(false);
        }
        let names = folder.list()?;
        let has_git = names.iter().any(|(name, _)| name == ".git");
        node.repository = has_git.then(|| node.repository.unwrap_or_default());
        let mut known = std::mem::take(&mut node.children).into_iter().peekable();
        let mut lost = false;
        for (name, _) in names.into_iter().filter(|(name, _)| is_content(name)) {
            while known.next_if(|child| child.name < name).is_some() {
                lost = true;
            }
            node.children.push(
                known.next_if(|child| child.name == name).unwrap_or_else(|| Node::named(name)),
            );
        }
        node.stamp = Stamp::settled(&stat, self.started);
        self.learned.store(true, Relaxed);
        Ok(lost || known.next().is_some())
    }

    /// Says whether any child's entry changed.
    fn children(&self, place: &Place<'_>, node: &mut Node, hints: Option<&Hints>) -> Result<bool> {
        let Some(hints) = hints else {
            let visit = |child: &mut Node| self.child(place, child, None);
            return match self.parallel {
                true => {
                    node.children.par_iter_mut().map(visit).try_reduce(|| false, |a, b| Ok(a | b))
                }
                false => {
                    node.children.iter_mut().try_fold(false, |any, child| Ok(any | visit(child)?))
                }
            };
        };
        hints.below.iter().filter(|(name, _)| is_content(name)).try_fold(
            false,
            |any, (name, below)| {
                let position = node.position(name).unwrap_or_else(|position| {
                    node.children.insert(position, Node::named(name.clone()));
                    position
                });
                node.stamp = None;
                Ok(any | self.child(place, &mut node.children[position], Some(below))?)
            },
        )
    }

    /// Updates one node, leaving it unjudged if it is gone. Says whether the folder's listing changed.
    fn child(&self, place: &Place<'_>, node: &mut Node, hints: Option<&Hints>) -> Result<bool> {
        let before = node.judged_as_folder.map(|_| node.entry);
        let found = match self.examine(place, node, hints) {
            Err(Error::Io { verb: "read" | "list", cause, .. })
                if cause.kind() == io::ErrorKind::PermissionDenied =>
            {
                node.judged_as_folder.get_or_insert(false);
                unrecord(node, Kind::Unreadable);
                true
            }
            other => other?,
        };
        if !found {
            node.judged_as_folder = None;
        }
        Ok(!found || before != Some(node.entry))
    }
}

impl Place<'_> {
    fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let verdict = std::iter::successors(Some(self), |place| place.parent).find_map(|place| {
            let read = || {
                place.folder.read(".gitignore").ok().flatten().map(|text| Patterns::parse(&text))
            };
            let patterns = place.patterns.get_or_init(|| read().unwrap_or_default());
            patterns.verdict(path.strip_prefix(&place.path).ok()?, is_folder)
        });
        verdict.unwrap_or_else(|| self.tracking.excludes(path, is_folder))
    }
}

/// The stamp of the folder's `.gitignore`, if it has one.
fn rules_stamp(node: &Node) -> Option<Option<Stamp>> {
    node.find(Path::new(".gitignore")).map(|rules| rules.stamp)
}

pub(crate) fn is_content(name: &OsStr) -> bool {
    name != ".git" && name != STAGING
}

fn unrecord(node: &mut Node, kind: Kind) {
    node.entry = Entry { kind, id: Id::default(), ..node.entry };
    (node.stamp, node.repository, node.children) = (None, None, Vec::new());
}
