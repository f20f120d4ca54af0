//! Merging files three ways, on their raw bytes, so that no filter or conversion of git's is involved.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::store::Id;
use crate::tree::{Delta, Entry, Kind, alike};
use crate::workspace::Workspace;

#[derive(Default)]
pub(crate) struct FileMerge {
    /// What must change in the receiving tree, parents first. A text with conflicts gets markers.
    pub deltas: Vec<Delta>,
    pub conflicts: Vec<PathBuf>,
    /// Paths at which the receiver has a secret, and keeps it.
    pub withheld: Vec<PathBuf>,
}

pub(crate) struct Sides<'a> {
    pub base: Id,
    /// The tree that receives the changes, and its name in conflict markers.
    pub ours: (Id, &'a str),
    pub theirs: (Id, &'a str),
}

impl Workspace {
    /// `wanted` picks the paths to bring over.
    pub(crate) fn merge_files(
        &self,
        sides: &Sides<'_>,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<FileMerge> {
        let (mut merge, mut planned) = (FileMerge::default(), BTreeMap::new());
        let mut incoming = self.store.deltas(sides.base, sides.theirs.0)?;
        // Where letter case is ignored, `.GIT` is the git directory.
        incoming.retain(|delta| {
            wanted(&delta.path)
                && crate::index::is_plain_path(&delta.path)
                && (delta.is_visible() || (delta.is_only_folder() && !delta.is_ignored()))
        });
        let ours = self.store.reader(sides.ours.0);
        for whole in &incoming {
            let (Delta { path, old, new }, found) = (whole.of_leaves(), ours.entry(&whole.path)?);
            let leaf = found.filter(|entry| !entry.is_folder());
            let mut plan =
                |new| planned.insert(path.clone(), Delta { path: path.clone(), old: found, new });
            if whole.is_only_folder() {
                // An emptied folder goes if it is empty here too.
                if whole.new.is_none() && found.is_some_and(|entry| entry.is_folder()) {
                    plan(None);
                }
            } else if leaf.is_some_and(|entry| entry.kind == Kind::Withheld) {
                merge.withheld.push(path);
            } else if new.is_some_and(|entry| !entry.has_content()) {
                return Err(Error::Refused(format!(
                    "`{}` cannot be read, or is larger than 2 GiB\nhelp: make it readable, remove it or have git ignore it",
                    crate::error::shown(&path)
                )));
            } else if alike(leaf, old) {
                plan(new.map(|entry| Entry { mode: entry.mode & 0o777, ..entry }));
            } else if !alike(leaf, new) {
                let (merged, is_clean) = self.merge_one(sides, old, leaf, new)?;
                if !alike(leaf, merged) {
                    plan(merged);
                }
                merge.conflicts.extend((!is_clean).then_some(path));
            }
        }
        let removed: HashSet<_> = planned
            .values()
            .filter(|delta| delta.new.is_none())
            .map(|delta| delta.path.clone())
            .collect();
        for delta in planned.into_values() {
            let mut is_blocked = false;
            if delta.new.is_some() {
                for folder in delta.path.ancestors().skip(1) {
                    is_blocked |= ours.entry(folder)?.is_some_and(|entry| !entry.is_folder())
                        && !removed.contains(folder);
                }
                for inner in delta
                    .old
                    .filter(Entry::is_folder)
                    .map(|folder| self.store.all_in(folder.id))
                    .transpose()?
                    .unwrap_or_default()
                {
                    is_blocked |= !removed.contains(&delta.path.join(inner.path));
                }
            }
            if is_blocked { merge.conflicts.push(delta.path) } else { merge.deltas.push(delta) }
        }
        Ok(merge)
    }

    /// Gives what the file should be, and whether that settles it. If not, and markers cannot show both
    /// sides, ours stays, unless we removed it.
    fn merge_one(
        &self,
        sides: &Sides<'_>,
        base: Option<Entry>,
        ours: Option<Entry>,
        theirs: Option<Entry>,
    ) -> Result<(Option<Entry>, bool)> {
        let unsettled = Ok((ours.or(theirs), false));
        let Some((our, their)) = ours
            .zip(theirs)
            .filter(|(our, their)| our.kind == Kind::File && their.kind == Kind::File)
        else {
            return unsettled;
        };
        let base = base.filter(|base| base.kind == Kind::File);
        let mode = if base.is_some_and(|base| base.mode != their.mode) {
            their.mode & 0o777
        } else {
            our.mode
        };
        let settled = |id| Ok((Some(Entry { id, mode, ..our }), true));
        match base.map(|base| base.id) {
            Some(id) if id == our.id => return settled(their.id),
            id if id == Some(their.id) || our.id == their.id => return settled(our.id),
            _ => {}
        }
        let scratch = self.scratch()?;
        let files = ["ours", "base", "theirs"].map(|name| scratch.path().join(name));
        for (file, entry) in files.iter().zip([ours, base, theirs]) {
            let Some(text) = self.text_of(entry)? else { return unsettled };
            fs::write(file, text).to("write", file)?;
        }
        let mut command = self.clean_repository()?.command();
        command
            .args(["merge-file", "-p", "-L", sides.ours.1, "-L", "base", "-L", sides.theirs.1])
            .args(&files);
        let output = command.output().to("start", "git")?;
        // Its exit code counts the conflicts, up to 127.
        match output.status.code() {
            Some(conflicts @ 0..=127) => Ok((
                Some(Entry { id: self.store.put(&output.stdout)?, mode, ..our }),
                conflicts == 0,
            )),
            _ => unsettled,
        }
    }
}
