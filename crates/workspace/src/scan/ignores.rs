//! Which paths git ignores or tracks. Nothing is read until a scan meets a path that it does not know.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix::bstr::BStr;
use gix::glob::pattern::Case;
use gix::index::entry::{Flags, Stage};
use rustix::fs::Stat;

use crate::repository::Repository;
use crate::stamp::Stamp;
use crate::store::Id;

/// The patterns of one ignore file.
#[derive(Default)]
pub(crate) struct Patterns(gix::ignore::Search);

impl Patterns {
    pub fn parse(bytes: &[u8]) -> Self {
        let mut search = gix::ignore::Search::default();
        // It fails only on a file name that lies outside the root, and none is given.
        let _ = search.add_patterns_buffer(bytes, "", None, Default::default());
        Self(search)
    }

    /// Whether the last pattern that matches ignores `path`, which is given from the file's folder.
    pub fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let found =
            self.0.pattern_matching_relative_path(bytes(path), Some(is_folder), Case::Sensitive)?;
        Some(!found.pattern.is_negative())
    }
}

/// What one repository says of the paths in it.
pub(crate) struct Tracking {
    pub repository: Repository,
    global_excludes: PathBuf,
    index: OnceLock<Option<gix::index::State>>,
    excludes: OnceLock<Patterns>,
}

impl Tracking {
    pub fn new(repository: Repository, global_excludes: &Path) -> Self {
        let global_excludes = global_excludes.to_owned();
        Self { repository, global_excludes, index: OnceLock::new(), excludes: OnceLock::new() }
    }

    /// Changes whenever an answer of this type could.
    pub fn fingerprint(&self, seed: u64) -> u64 {
        let git = &self.repository.git;
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        for file in
            [&git.own.join("index"), &git.common.join("info/exclude"), &self.global_excludes]
        {
            rustix::fs::stat(file).ok().map(|stat| Stamp::of(&stat)).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The text of the ignore rules that lie outside the tree.
    pub fn exclude_rules(&self) -> Vec<u8> {
        let common = self.repository.git.open_common().ok();
        let local = common.and_then(|common| common.read("info/exclude").ok().flatten());
        [fs::read(&self.global_excludes).unwrap_or_default(), local.unwrap_or_default()]
            .join(&b'\n')
    }

    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let patterns = self.excludes.get_or_init(|| Patterns::parse(&self.exclude_rules()));
        patterns.verdict(self.within(path), is_folder) == Some(true)
    }

    /// Whether the path, or anything below it, is in the index.
    pub fn tracks(&self, path: &Path) -> bool {
        let path = bytes(self.within(path));
        self.index().is_some_and(|index| {
            index.entry_index_by_path(path).is_ok()
                || index
                    .prefixed_entries([path, &b"/"[..]].concat().as_slice().into())
                    .is_some_and(|found| !found.is_empty())
        })
    }

    /// The blob that git made of this file, if the file has not changed since.
    pub fn indexed_blob(&self, path: &Path, stat: &Stat) -> Option<Id> {
        let index = self.index()?;
        let entry = index.entry_by_path_and_stage(bytes(self.within(path)), Stage::Unconflicted)?;
        let is_sure = !entry
            .flags
            .intersects(Flags::INTENT_TO_ADD | Flags::ASSUME_VALID | Flags::SKIP_WORKTREE);
        (is_sure && is_up_to_date(index.timestamp().unix_seconds(), entry, Stamp::of(stat)))
            .then(|| Id::from_git(entry.id))?
    }

    fn index(&self) -> Option<&gix::index::State> {
        self.index.get_or_init(|| self.repository.git.index()).as_ref()
    }

    fn within<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.repository.place).unwrap_or(path)
    }
}

/// Whether an index that was written in the second `written` vouches for a file's content.
pub(crate) fn is_up_to_date(written: i64, entry: &gix::index::Entry, stamp: Stamp) -> bool {
    let time = |time: gix::index::entry::stat::Time| {
        i64::from(time.secs) * 1_000_000_000 + i64::from(time.nsecs)
    };
    let known = &entry.stat;
    (time(known.mtime), time(known.ctime), known.ino, known.size)
        == (stamp.modified, stamp.changed, stamp.inode as u32, stamp.size as u32)
        && i64::from(known.mtime.secs) < written
}

fn bytes(path: &Path) -> &BStr {
    path.as_os_str().as_bytes().into()
}
