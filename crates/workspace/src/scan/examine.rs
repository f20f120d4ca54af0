//! Recording one path: its kind, whether git ignores it, and its content.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::{FileType, Stat};

use super::{Hints, Node, Place, Scan, Walk, unrecord};
use crate::bulk;
use crate::error::{Context, Result};
use crate::folder::{Folder, file_type, present, size};
use crate::stamp::Stamp;
use crate::tree::Kind;

const MAX_IGNORED_FILE_BYTES: u64 = 1 << 20;

const MAX_FILE_BYTES: u64 = 2 << 30;

const MAX_DEPTH: usize = 128;

const MAX_PATH_BYTES: usize = 3500;

/// A smaller file is hashed faster than git's record of it can be checked.
const MIN_INDEXED_BYTES: u64 = 4096;

impl Walk<'_> {
    pub(super) fn examine(
        &self,
        place: &Place<'_>,
        node: &mut Node,
        hints: Option<&Hints>,
    ) -> Result<bool> {
        let full_path = |node: &Node| self.scan.root.join(&place.path).join(&node.name);
        let stat = match place.folder.stat(&node.name) {
            Ok(Some(stat)) => stat,
            other => return other.map(|_| false).to("read", full_path(node)),
        };
        let is_folder = match file_type(&stat) {
            FileType::Directory => true,
            FileType::RegularFile | FileType::Symlink => false,
            _ => return Ok(false),
        };
        let is_known = !is_folder && node.stamp == Some(Stamp::of(&stat));
        if is_known && !place.judge_again {
            return Ok(true);
        }
        if hints.is_some() && !is_folder && stat.st_nlink > 1 {
            self.met_hard_link.store(true, Relaxed);
        }
        let path = place.path.join(&node.name);
        if node.judged_as_folder != Some(is_folder) {
            *node = Node::named(std::mem::take(&mut node.name));
        }
        if node.judged_as_folder.is_none() || place.judge_again {
            self.judge(place, &path, node, is_folder);
        }
        node.entry.mode = (stat.st_mode & 0o7777) as u16;
        let rules = self.scan.rules;
        let is_oversized = size(&stat) > MAX_FILE_BYTES
            || (node.entry.ignored
                && size(&stat) > MAX_IGNORED_FILE_BYTES
                && !rules.guards(&path, false));
        if node.entry.kind == Kind::Withheld {
            return Ok(true);
        } else if place.depth >= MAX_DEPTH || path.as_os_str().len() > MAX_PATH_BYTES {
            unrecord(node, Kind::Unreadable);
        } else if is_folder {
            let Some(folder) =
                present(place.folder.folder(&node.name)).to("read", full_path(node))?
            else {
                return Ok(false);
            };
            if self.is_bulk(place, &path, node, &folder) {
                node.entry.ignored = true;
                unrecord(node, Kind::Bulk);
            } else {
                self.folder(folder, path, Some(place), node, hints)?;
            }
        } else if is_oversized {
            unrecord(node, Kind::Large);
            if !node.entry.ignored {
                node.entry.id =
                    self.scan.store.put_value(&(size(&stat), Stamp::of(&stat).modified))?;
            }
        } else if !is_known {
            return self.content(place, &path, node, &stat);
        }
        Ok(true)
    }

    fn judge(&self, place: &Place<'_>, path: &Path, node: &mut Node, is_folder: bool) {
        let is_tracked = || !place.ignored && place.tracking.tracks(path);
        // Where all is judged, the index is worth reading: it answers faster than the patterns do.
        let is_plain = place.judge_again && !is_folder && is_tracked();
        node.excluded = !is_plain && (place.excluded || place.excludes(path, is_folder));
        node.entry.ignored = node.excluded && !is_tracked();
        node.judged_as_folder = Some(is_folder);
        if self.scan.rules.withholds(path, is_folder, &is_tracked) {
            unrecord(node, Kind::Withheld);
        } else if node.entry.kind == Kind::Withheld {
            unrecord(node, Kind::Unreadable);
        }
    }

    fn is_bulk(&self, place: &Place<'_>, path: &Path, node: &Node, folder: &Folder) -> bool {
        let rules = self.scan.rules;
        // Below an ignored folder that was found small, all is small.
        let may_be_large = || !place.ignored || rules.guards(&place.path, true);
        let is_large =
            || bulk::is_known_name(&node.name) || (may_be_large() && !bulk::is_small(folder));
        rules.is_bulk(path) || (node.entry.ignored && is_large() && !rules.guards(path, true))
    }

    fn content(
        &self,
        place: &Place<'_>,
        path: &Path,
        node: &mut Node,
        stat: &Stat,
    ) -> Result<bool> {
        let Scan { root, store, rules, .. } = self.scan;
        if file_type(stat) == FileType::Symlink {
            let Ok(target) = place.folder.read_link(&node.name) else { return Ok(false) };
            (node.entry.kind, node.entry.id) = (Kind::Link, store.put(target.as_bytes())?);
        } else {
            let trusts_index = match place.trusts_index.get() {
                Some(known) => *known,
                None => rules
                    .prepare(&place.tracking.repository)
                    .map(|found| *place.trusts_index.get_or_init(|| found))?,
            };
            let indexed = (trusts_index && size(stat) >= MIN_INDEXED_BYTES)
                .then(|| place.tracking.indexed_blob(path, stat))
                .flatten()
                // Another size means that git converted it, as it does line endings and LFS files.
                .filter(|id| store.borrowed_size(*id) == Some(size(stat)));
            node.entry.id = match indexed {
                Some(id) => id,
                None => match present(place.folder.file(&node.name)).to("read", root.join(path))? {
                    Some((file, opened)) => {
                        store.put_file(file, size(&opened).min(MAX_FILE_BYTES))?
                    }
                    None => return Ok(false),
                },
            };
            node.entry.kind = Kind::File;
        }
        node.stamp = Stamp::settled(stat, self.started);
        self.learned.store(true, Relaxed);
        Ok(true)
    }
}
