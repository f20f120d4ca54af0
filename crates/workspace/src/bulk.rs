//! Large ignored folders, such as build output. Sessions share a snapshot of one, and each overlays it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Stat};

use crate::error::{Context, Result};
use crate::folder::{self, Folder, copy_bytes, file_type, present, set_times, size, split};
use crate::scan::thread_pool;
use crate::stamp::Stamp;
use crate::state::{self, AnyPath};
use crate::workspace::{Hidden, Options};

const KNOWN_NAMES: [&str; 14] = [
    "node_modules",
    "target",
    ".venv",
    "venv",
    "__pycache__",
    ".gradle",
    ".next",
    ".nuxt",
    ".tox",
    ".turbo",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".terraform",
];
const MOST_SMALL_ENTRIES: usize = 500;
const MOST_SMALL_BYTES: u64 = 8 << 20;
/// A larger file is linked into a snapshot, unless the file system can share its blocks.
const MOST_COPIED_BYTES: u64 = 64 << 10;

pub(crate) fn is_known_name(name: &OsStr) -> bool {
    KNOWN_NAMES.iter().any(|known| name == *known)
}

/// Whether the file system of `folder` can take an overlay's changes.
pub(crate) fn can_overlay(folder: &Path) -> bool {
    /// Overlayfs itself, NFS, FUSE, 9p, CIFS, SMB2 and eCryptfs.
    const UNFIT: [u32; 7] =
        [0x794c_7630, 0x6969, 0x6573_5546, 0x0102_1997, 0xff53_4d42, 0xfe53_4d42, 0xf15f];
    rustix::fs::statfs(folder).is_ok_and(|found| !UNFIT.contains(&(found.f_type as u32)))
}

pub(crate) fn is_small(folder: &Folder) -> bool {
    let (mut entries, mut bytes) = (0, 0);
    let walked = walk(folder, &mut |_, stat| {
        (entries, bytes) = (entries + 1, bytes + size(stat));
        match entries > MOST_SMALL_ENTRIES || bytes > MOST_SMALL_BYTES {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(true),
        }
    });
    walked.is_ok()
}

/// Visits all that can be read below a folder, parents first. `visit` says whether to enter a folder.
pub(crate) fn walk(
    root: &Folder,
    visit: &mut dyn FnMut(&Path, &Stat) -> io::Result<bool>,
) -> io::Result<()> {
    let mut waiting = vec![PathBuf::new()];
    while let Some(path) = waiting.pop() {
        let Ok(folder) = root.folder(&path) else { continue };
        for (name, _) in folder.list()? {
            let (Ok(Some(stat)), path) = (folder.stat(&name), path.join(&name)) else { continue };
            if visit(&path, &stat)? && file_type(&stat) == FileType::Directory {
                waiting.push(path);
            }
        }
    }
    Ok(())
}

/// Whether the agent may not see `path`, which lies in the large folder `bulk`. Installed packages are
/// full of test keys that they need, so there only a written rule counts below the top level.
fn is_hidden(options: &Options, bulk: &Path, path: &Path, stat: &Stat) -> bool {
    match (options.hides)(&bulk.join(path), file_type(stat) == FileType::Directory) {
        Some(Hidden::Secret) => !is_known_name(split(bulk).1) || path.iter().count() == 1,
        other => other.is_some(),
    }
}

/// The paths to hide in one of the checkout's large folders.
pub(crate) fn hidden_in(root: &Folder, bulk: &Path, options: &Options) -> io::Result<Vec<PathBuf>> {
    let (mut hidden, is_known) = (Vec::new(), is_known_name(split(bulk).1));
    let Ok(folder) = root.folder(bulk) else { return Ok(hidden) };
    walk(&folder, &mut |path, stat| {
        let hides = is_hidden(options, bulk, path, stat);
        hidden.extend(hides.then(|| bulk.join(path)));
        Ok(!hides && (!is_known || options.has_read_rules))
    })?;
    Ok(hidden)
}

/// What is in a large folder, less what is hidden.
pub(crate) struct Contents {
    source: Folder,
    entries: Vec<(PathBuf, Stat)>,
    pub hidden: Vec<PathBuf>,
}

impl Contents {
    pub fn list(root: &Folder, bulk: &Path, options: &Options) -> io::Result<Self> {
        let (source, mut entries) = (root.folder(bulk)?, Vec::new());
        let hidden = hidden_in(root, bulk, options)?;
        let skipped: std::collections::HashSet<_> =
            hidden.iter().filter_map(|path| path.strip_prefix(bulk).ok()).collect();
        walk(&source, &mut |path, stat| {
            // A clone's configuration can hold a login, and packages do not need it.
            let is_login = path.ends_with(".git/config") && !is_known_name(split(bulk).1);
            let wanted = !skipped.contains(path) && !is_login;
            entries.extend(wanted.then(|| (path.to_owned(), *stat)));
            Ok(wanted)
        })?;
        Ok(Self { source, entries, hidden })
    }

    pub fn of(source: Folder) -> io::Result<Self> {
        let mut entries = Vec::new();
        walk(&source, &mut |path, stat| {
            entries.push((path.to_owned(), *stat));
            Ok(true)
        })?;
        Ok(Self { source, entries, hidden: Vec::new() })
    }

    pub fn is_small(&self) -> bool {
        self.entries.len() <= MOST_SMALL_ENTRIES
            && self.entries.iter().map(|(_, stat)| size(stat)).sum::<u64>() <= MOST_SMALL_BYTES
    }

    /// A snapshot in `shared`, which is made unless there is one of exactly these contents.
    pub fn snapshot(&self, shared: &Path) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        for (path, stat) in &self.entries {
            // Not the time of change, which our own links move.
            (path, stat.st_mode, Stamp { changed: 0, ..Stamp::of(stat) }).hash(&mut hasher);
        }
        let snapshot = shared.join("snapshots").join(format!("{:016x}", hasher.finish()));
        if snapshot.exists() {
            File::open(&snapshot)
                .and_then(|folder| folder.set_modified(std::time::SystemTime::now()))
                .to("use", &snapshot)?;
            return Ok(snapshot);
        }
        let staged = snapshot.with_extension(toprope_core::random_hex::<4>());
        let copied =
            Folder::create(&staged.join("files")).and_then(|target| self.copy_to(&target, true));
        let made = copied
            .to("write", &staged)
            .and_then(|linked| state::save(&staged.join("linked"), &linked));
        let made = made.and_then(|()| fs::rename(&staged, &snapshot).to("write", &snapshot));
        folder::remove_all(&staged).to("remove", &staged)?;
        // Another session may have made the same one meanwhile.
        if snapshot.exists() { Ok(snapshot) } else { made.map(|()| snapshot) }
    }

    /// Gives the files that were linked, not copied.
    pub fn copy_to(&self, target: &Folder, may_link: bool) -> io::Result<Vec<(AnyPath, u64, i64)>> {
        let (folders, others): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|(_, stat)| file_type(stat) == FileType::Directory);
        folders.iter().try_for_each(|(path, _)| target.make_folders(path).map(drop))?;
        let copy = |(path, stat): &&(PathBuf, Stat)| match present(
            self.copy_one(target, path, stat, may_link),
        ) {
            Ok(Some(true)) => {
                Some(Ok((AnyPath(path.clone()), size(stat), Stamp::of(stat).modified)))
            }
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => Some(Err(error)),
            _ => None,
        };
        let linked = match (others.len() > MOST_SMALL_ENTRIES).then(thread_pool).flatten() {
            Some(threads) => {
                threads.install(|| others.par_iter().filter_map(copy).collect::<io::Result<_>>())?
            }
            None => others.iter().filter_map(copy).collect::<io::Result<_>>()?,
        };
        for (path, stat) in folders.iter().rev() {
            let folder = target.folder(path)?;
            set_times(&folder, stat)?;
            rustix::fs::fchmod(&folder, rustix::fs::Mode::from_raw_mode(stat.st_mode & 0o7777))?;
        }
        Ok(linked)
    }

    fn copy_one(
        &self,
        target: &Folder,
        path: &Path,
        stat: &Stat,
        may_link: bool,
    ) -> io::Result<bool> {
        if file_type(stat) == FileType::Symlink {
            let (parent, name) = split(path);
            rustix::fs::symlinkat(self.source.folder(parent)?.read_link(name)?, target, path)?;
        } else if file_type(stat) == FileType::RegularFile {
            let (mut from, stat) = self.source.file(path)?;
            let mut to = target.create_file(path, 0o600)?;
            // An overlay cannot copy up a file whose owner or group the sandbox does not map.
            if !may_link || size(&stat) <= MOST_COPIED_BYTES || !crate::owner::is_ours(&stat) {
                copy_bytes(&mut from, &mut to, size(&stat))?;
            } else if rustix::fs::ioctl_ficlone(&to, &from).is_err() {
                target.remove(path)?;
                let (parent, name) = split(path);
                if rustix::fs::linkat(
                    self.source.folder(parent)?,
                    name,
                    target,
                    path,
                    AtFlags::empty(),
                )
                .is_ok()
                {
                    return Ok(true);
                }
                return self.copy_one(target, path, &stat, false);
            }
            to.set_permissions(fs::Permissions::from_mode(stat.st_mode & 0o777))?;
            set_times(&to, &stat)?;
        }
        Ok(false)
    }
}

/// The snapshot's linked files that the user has since changed in place.
pub(crate) fn changed_links(snapshot: &Path) -> Result<Vec<PathBuf>> {
    let linked: Vec<(AnyPath, u64, i64)> =
        state::load(&snapshot.join("linked"))?.unwrap_or_default();
    let files = Folder::open(&snapshot.join("files")).to("open", snapshot)?;
    let has_changed = |(path, length, modified): &(AnyPath, u64, i64)| {
        let stamp = files.stat(&path.0).ok().flatten().map(|stat| Stamp::of(&stat));
        stamp.is_some_and(|stamp| (stamp.size, stamp.modified) != (*length, *modified))
    };
    Ok(linked.into_iter().filter(has_changed).map(|(path, ..)| path.0).collect())
}
