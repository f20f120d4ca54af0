//! What the last scan saw of each path, kept so that the next one reads only what changed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::stamp::Stamp;
use crate::tree::Entry;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Node {
    pub name: OsString,
    pub entry: Entry,
    /// While the path has this stamp, `entry` holds.
    pub stamp: Option<Stamp>,
    /// Whether it was a folder when the rules were last applied to it, if they ever were.
    pub judged_as_folder: Option<bool>,
    /// An ignore rule matches, though git may track it all the same.
    pub excluded: bool,
    /// For a folder with a `.git`, the fingerprint of what git said of its paths.
    pub repository: Option<u64>,
    /// Sorted by name.
    pub children: Vec<Node>,
}

impl Node {
    pub fn named(name: OsString) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn position(&self, name: &OsStr) -> Result<usize, usize> {
        self.children.binary_search_by(|child| child.name.as_os_str().cmp(name))
    }

    pub fn find(&self, path: &Path) -> Option<&Self> {
        path.iter().try_fold(self, |node, name| node.children.get(node.position(name).ok()?))
    }

    pub fn find_mut(&mut self, path: &Path) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, name| {
            let position = node.position(name).ok()?;
            node.children.get_mut(position)
        })
    }

    /// The paths of the nodes below this one that `wanted` picks, parents first.
    pub fn paths(&self, wanted: &impl Fn(&Self) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.collect(Path::new(""), wanted, &mut found);
        found
    }

    fn collect(&self, path: &Path, wanted: &impl Fn(&Self) -> bool, found: &mut Vec<PathBuf>) {
        for child in &self.children {
            if wanted(child) {
                found.push(path.join(&child.name));
            }
            if !child.children.is_empty() {
                child.collect(&path.join(&child.name), wanted, found);
            }
        }
    }

    /// Whether the tree is big enough that threads, a watcher or reuse pay for themselves.
    pub fn is_large(&self) -> bool {
        const LARGE: usize = 4000;
        let (mut count, mut waiting) = (0, vec![self]);
        while let Some(node) = waiting.pop().filter(|_| count < LARGE) {
            count += node.children.len();
            waiting.extend(node.children.iter().filter(|child| !child.children.is_empty()));
        }
        count >= LARGE
    }
}

/// The paths at which something may have happened.
#[derive(Debug, Default)]
pub(crate) struct Hints {
    /// Look at all that is below, not only at `below`.
    pub whole: bool,
    pub below: BTreeMap<OsString, Hints>,
}

impl Hints {
    pub fn add(&mut self, path: &Path) {
        path.iter()
            .fold(self, |hints, name| hints.below.entry(name.to_owned()).or_default())
            .whole = true;
    }

    /// Has the next scan read each hinted file, whatever its status says. A write through memory can leave that the same.
    pub fn distrust(&self, node: &mut Node) {
        if self.whole && !node.entry.is_folder() {
            node.stamp = None;
        }
        for (name, below) in &self.below {
            if let Ok(position) = node.position(name) {
                below.distrust(&mut node.children[position]);
            }
        }
    }
}
