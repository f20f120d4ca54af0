//! Carrying git's index between the user's repository and the agent's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::index::entry::{Flags, stat::Time};

use crate::error::{Context, Result};
use crate::folder::{Folder, copy_bytes, present, set_times, size};
use crate::repository::GitDir;
use crate::scan::{Node, is_up_to_date};
use crate::store::invalid;

/// Copies the user's index as it is. Its time goes with it, since git judges by that which entries to trust.
pub(crate) fn copy(from: &GitDir, to: &Folder, name: &str) -> Result<()> {
    let source = from.open()?;
    let copy_one = |from: &OsStr, name: &OsStr| {
        let Some((mut file, stat)) = present(source.file(from))? else { return Ok(()) };
        to.remove(name)?;
        let mut copy = to.create_file(name, 0o666)?;
        copy_bytes(&mut file, &mut copy, size(&stat))?;
        set_times(&copy, &stat)
    };
    let copy_all = || {
        let shared = source
            .list()?
            .into_iter()
            .filter(|(name, _)| name.as_bytes().starts_with(b"sharedindex."));
        shared.into_iter().try_for_each(|(name, _)| copy_one(&name, &name))?;
        copy_one("index".as_ref(), name.as_ref())
    };
    copy_all().to("copy the index of", &from.own)
}

/// An index in memory.
pub(crate) struct Index(gix::index::State);

impl Index {
    pub fn read(git: &GitDir) -> Option<Self> {
        git.index().map(Self)
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let now = std::time::SystemTime::now().into();
        let decode =
            || gix::index::State::from_bytes(bytes, now, gix::hash::Kind::Sha1, Default::default());
        Some(Self(std::panic::catch_unwind(decode).ok()?.ok()?.0))
    }

    /// Has git trust each copied file as far as it trusted the original, so that it need not read them all again.
    pub fn move_to_copy(&mut self, original: &Node, copy: &Node) {
        let written = self.0.timestamp().unix_seconds();
        for (entry, path) in self.0.entries_mut_with_paths() {
            let stamp = |tree: &Node| tree.find(as_path(path))?.stamp;
            if let (Some(old), Some(new)) = (stamp(original), stamp(copy))
                && is_up_to_date(written, entry, old)
            {
                entry.stat.ino = new.inode as u32;
                entry.stat.ctime = Time {
                    secs: (new.changed / 1_000_000_000) as u32,
                    nsecs: (new.changed % 1_000_000_000) as u32,
                };
            }
        }
    }

    /// Has git overlook these paths, or look at them again. Says whether it tracks any.
    pub fn overlook(&mut self, paths: &[PathBuf], overlooked: bool) -> bool {
        let mut any = false;
        for (entry, path) in self.0.entries_mut_with_paths().filter(|_| !paths.is_empty()) {
            if paths.iter().any(|hidden| as_path(path).starts_with(hidden)) {
                entry.flags.set(Flags::SKIP_WORKTREE, overlooked);
                entry.flags.set(
                    Flags::EXTENDED,
                    entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD),
                );
                any = true;
            }
        }
        any
    }

    /// Whether every path is one that git itself would have added.
    pub fn is_sound(&self) -> bool {
        self.0.entries().iter().all(|entry| {
            // A sparse index has entries for whole folders.
            let path: &[u8] = entry.path(&self.0);
            is_plain_path(as_path(
                path.strip_suffix(b"/").filter(|_| entry.mode.is_sparse()).unwrap_or(path),
            ))
        })
    }

    /// Changes when something is staged, but not when git only refreshes what it knows of the files.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for entry in self.0.entries() {
            (entry.path(&self.0), entry.id, entry.mode.bits(), entry.stage_raw()).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The blobs that it names and `other` does not.
    pub fn blobs_not_in(&self, other: Option<&Self>) -> Vec<String> {
        let known: HashSet<_> =
            other.iter().flat_map(|other| other.0.entries()).map(|entry| entry.id).collect();
        let is_new = |entry: &&gix::index::Entry| {
            !entry.mode.is_submodule()
                && !entry.flags.contains(Flags::INTENT_TO_ADD)
                && !known.contains(&entry.id)
        };
        self.0.entries().iter().filter(is_new).map(|entry| entry.id.to_string()).collect()
    }

    /// Drops these paths, and git's note of which trees the entries make, which nothing checks.
    pub fn strip(&mut self, paths: &[PathBuf]) {
        self.0.remove_tree();
        self.0.remove_entries(|_, path, _| paths.iter().any(|dropped| dropped == as_path(path)));
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.entries().iter().map(|entry| as_path(entry.path(&self.0)).to_owned()).collect()
    }

    /// The paths of its submodules.
    pub fn gitlinks(&self) -> Vec<PathBuf> {
        let links = self.0.entries().iter().filter(|entry| entry.mode.is_submodule());
        links.map(|entry| as_path(entry.path(&self.0)).to_owned()).collect()
    }

    pub fn bytes(self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        gix::index::File::from_state(self.0, "")
            .write_to(&mut bytes, Default::default())
            .map_err(invalid)?;
        Ok(bytes)
    }
}

/// Whether a path stays in the working tree and out of any git directory.
pub(crate) fn is_plain_path(path: &Path) -> bool {
    let mut names = path.as_os_str().as_bytes().split(|byte| *byte == b'/');
    names.all(|name| !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git"))
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
