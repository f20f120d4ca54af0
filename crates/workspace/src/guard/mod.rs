//! Finding writes that are out of bounds.

mod listen;
mod quarantine;

pub use listen::Heard;
pub use quarantine::{Quarantined, quarantined};

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::Ordering;

use crate::error::{Context, Result};
use crate::folder::split;
use crate::scope::Breach;
use crate::state::{self, AnyPath};
use crate::store::Id;
use crate::tree::Delta;
use crate::workspace::{Look, Workspace};

/// This file exists while a command may have written since the last inspection.
const UNCHECKED: &str = "unchecked";

/// A write that is out of bounds.
#[derive(Debug, Clone)]
pub struct Stray {
    pub breach: Breach,
    delta: Delta,
}

/// The tree at one moment, and what in it is out of bounds.
#[derive(Debug)]
pub struct Inspection {
    pub strays: Vec<Stray>,
    tree: Id,
    /// Changes to the folders above the strays, which go and come with them.
    above: Vec<Delta>,
}

impl Stray {
    pub fn path(&self) -> &Path {
        &self.delta.path
    }

    /// Whether it may be a file that its writer is about to rename to one in bounds.
    pub fn looks_temporary(&self) -> bool {
        self.delta.old.is_none() && is_temporary(self.path(), &self.breach)
    }
}

fn is_temporary(path: &Path, breach: &Breach) -> bool {
    let name = split(path).1.to_string_lossy();
    let is_seds = name.len() == 9 && name.starts_with("sed") && !name.contains('.');
    let is_marked = name.contains(".tmp")
        || name.starts_with("tmp")
        || name.ends_with(['~'])
        || name.ends_with(".swp");
    breach.rule.starts_with("--allow") && (is_seds || is_marked)
}

impl Workspace {
    /// Why the agent may not write a path, which is given from the project's root.
    pub fn breach(&self, path: &Path, is_folder: bool) -> Option<Breach> {
        self.bounds.read().breach(path, is_folder, || self.was_ignored(path, is_folder))
    }

    /// Whether anything but `.toprope/` is out of bounds.
    pub fn is_narrow(&self) -> bool {
        self.bounds.read().is_narrow()
    }

    /// Call before anything runs. What changed while nothing did is the user's doing.
    pub fn begin_run(&self) -> Result<()> {
        // A git that was killed leaves its lock behind.
        for git in self
            .state()
            .pairs
            .iter()
            .filter(|_| !self.is_new)
            .filter_map(|pair| pair.agent.open().ok())
        {
            let _ = git.remove("index.lock");
        }
        let marker = self.layout.join(UNCHECKED);
        if !self.is_new && (self.record.here || !marker.exists()) {
            // A failure is tried again at git's next move.
            let _ = self.exchange();
            let now = self.scan(Look::Exact)?;
            self.change_state(|state| state.accepted = now)?;
        }
        File::create(&marker).map(drop).to("create", &marker)
    }

    /// Call when nothing runs any more, and the last inspection is settled.
    pub fn end_run(&self) -> Result<()> {
        self.has_run.store(true, Ordering::Relaxed);
        fs::remove_file(self.layout.join(UNCHECKED)).to("write to", &self.layout.0)
    }

    /// Compares the tree with what was last accepted. If nothing is out of bounds, it is accepted in turn.
    pub fn inspect(&self, look: Look) -> Result<Inspection> {
        let (tree, accepted) = (self.scan(look)?, self.state.lock().accepted);
        let (mut strays, mut above) = (Vec::new(), Vec::new());
        for delta in self.store.deltas(accepted, tree)? {
            match self.breach_by(&delta) {
                Some(breach) => strays.push(Stray { breach, delta }),
                None => above.push(delta),
            }
        }
        let folders: HashSet<_> =
            strays.iter().flat_map(|stray| stray.path().ancestors()).collect();
        above.retain(|delta| folders.contains(&*delta.path));
        if strays.is_empty() {
            self.state.lock().accepted = tree;
        }
        Ok(Inspection { strays, tree, above })
    }

    pub(crate) fn breach_by(&self, delta: &Delta) -> Option<Breach> {
        let is_folder =
            delta.sides().all(|entry| entry.is_folder() || entry.kind == crate::tree::Kind::Bulk);
        if delta.sides().any(|entry| entry.kind == crate::tree::Kind::Withheld) {
            return None;
        }
        // A folder may be made or removed for the sake of what is in it.
        let is_exempt = || {
            (is_folder && delta.sides().count() == 1) || self.was_ignored(&delta.path, is_folder)
        };
        self.bounds.read().breach(&delta.path, is_folder, is_exempt)
    }

    /// Whether any of the strays has been written again.
    pub fn has_changed_since(&self, inspection: &Inspection) -> Result<bool> {
        let strays: HashSet<_> = inspection.enforced().map(Stray::path).collect();
        Ok(self
            .store
            .deltas(inspection.tree, self.scan(Look::Hinted)?)?
            .iter()
            .any(|delta| strays.contains(&*delta.path)))
    }

    /// Lets the strays stay in the tree. They cannot leave it.
    pub fn accept(&self, inspection: &Inspection) -> Result<()> {
        self.change_state(|state| state.accepted = inspection.tree)
    }

    /// Lets the strays stay, now and when the work leaves.
    pub fn keep(&self, inspection: &Inspection) -> Result<()> {
        self.change_state(|state| {
            state.accepted = inspection.tree;
            let known: HashSet<_> = state::plain(&state.kept).into_iter().collect();
            let enforced = inspection
                .strays
                .iter()
                .filter(|stray| stray.breach.enforced && !known.contains(stray.path()));
            state.kept.extend(enforced.map(|stray| AnyPath(stray.path().into())));
        })
    }
}

impl Inspection {
    pub fn enforced(&self) -> impl Iterator<Item = &Stray> {
        self.strays.iter().filter(|stray| stray.breach.enforced)
    }

    /// The enforced strays as changes, for a diff.
    pub fn changes(&self) -> Vec<crate::Change> {
        self.enforced()
            .filter(|stray| !stray.delta.is_only_folder())
            .map(|stray| stray.delta.of_leaves().into())
            .collect()
    }
}
