//! Changing a tree in two steps. All that can fail for want of space comes first, and changes nothing;
//! the second step only renames and removes, and can be run again after a kill.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode};
use rustix::io::Errno;

use crate::error::{Context, Result};
use crate::folder::{Folder, file_type, present, split};
use crate::owner::hand_over;
use crate::scan::STAGING;
use crate::store::Store;
use crate::tree::{Delta, Entry, Kind};

/// Changes to one tree, parents first.
pub(crate) struct Changes<'a> {
    pub root: &'a Path,
    pub deltas: &'a [Delta],
    /// Where to move a folder that must go but holds more than was recorded. Without it, the folder stays.
    pub aside: Option<PathBuf>,
}

impl Changes<'_> {
    pub fn apply(&self, store: &Store) -> Result<()> {
        self.stage(store, false)?;
        self.commit()
    }

    pub fn stage(&self, store: &Store, durably: bool) -> Result<()> {
        if self.deltas.is_empty() {
            return Ok(());
        }
        let stage = || {
            let root = Folder::open(self.root)?;
            open_up(&root, Path::new(""))?;
            root.remove_all(STAGING)?;
            let staging = root.make_folders(STAGING)?;
            // One flush of the whole file system is cheaper than very many of single files.
            let flushes_each = durably && self.deltas.len() <= 256;
            for (number, entry) in self
                .deltas
                .iter()
                .enumerate()
                .filter_map(|(number, delta)| Some((number.to_string(), delta.new?)))
            {
                if entry.kind == Kind::Link {
                    let text = store.get(entry.id).map_err(io::Error::other)?;
                    rustix::fs::symlinkat(OsStr::from_bytes(&text), &staging, number)?;
                } else if entry.kind == Kind::File {
                    let mut file = staging.create_file(number, 0o600)?;
                    store.write_to(entry.id, &mut file)?;
                    rustix::fs::fchmod(&file, Mode::from_raw_mode(entry.mode.into()))?;
                    flushes_each.then(|| file.sync_all()).transpose()?;
                }
            }
            for (number, delta) in self
                .deltas
                .iter()
                .enumerate()
                .filter(|(_, delta)| delta.new.is_some_and(|new| new.has_content()))
            {
                hand_over(
                    &staging,
                    number.to_string().as_ref(),
                    root.stat(&delta.path).ok().flatten(),
                )?;
            }
            (durably && !flushes_each).then(|| rustix::fs::syncfs(&staging)).transpose()?;
            io::Result::Ok(())
        };
        stage().inspect_err(|_| drop(self.discard())).to("write to", self.root)
    }

    pub fn discard(&self) -> Result<()> {
        let root = present(Folder::open(self.root)).to("open", self.root)?;
        root.map_or(Ok(()), |root| root.remove_all(STAGING)).to("remove", self.root.join(STAGING))
    }

    pub fn commit(&self) -> Result<()> {
        let root = Folder::open(self.root).to("open", self.root)?;
        // The staging folder goes last, so without it all is done.
        let Some(staging) = present(root.folder(STAGING)).to("open", self.root)? else {
            return Ok(());
        };
        let mut modes = BTreeMap::new();
        for delta in self.deltas {
            let folders: Vec<_> = delta.path.ancestors().skip(1).collect();
            for folder in folders.into_iter().rev() {
                if !modes.contains_key(folder) {
                    modes.insert(
                        folder,
                        open_up(&root, folder).to("change", self.root.join(folder))?,
                    );
                }
            }
            if let Some(entry) = delta.new.filter(Entry::is_folder) {
                open_up(&root, &delta.path).to("change", self.root.join(&delta.path))?;
                modes.insert(&delta.path, Some(entry.mode.into()));
            }
        }
        for delta in self.deltas.iter().rev() {
            self.clear(&root, delta).to("remove", self.root.join(&delta.path))?;
        }
        for (number, delta) in self.deltas.iter().enumerate() {
            place(&root, &staging, &number.to_string(), delta)
                .to("write", self.root.join(&delta.path))?;
        }
        for (folder, mode) in
            modes.into_iter().rev().filter_map(|(folder, mode)| Some((folder, mode?)))
        {
            if root.folder(folder).is_ok() {
                root.set_mode(folder, mode).to("change", self.root.join(folder))?;
            }
        }
        self.discard()
    }

    /// Removes what is at the path, unless a rename can replace it.
    fn clear(&self, root: &Folder, delta: &Delta) -> io::Result<()> {
        let (Some(old), Some(stat)) = (delta.old, root.stat(&delta.path)?) else { return Ok(()) };
        let is_folder = file_type(&stat) == FileType::Directory;
        if delta.new.is_some_and(|new| new.is_folder() == is_folder) {
            return Ok(());
        }
        if !is_folder && old.has_content() {
            return root.remove(&delta.path);
        }
        let (parent, name) = split(&delta.path);
        let parent = root.folder(parent)?;
        match (rustix::fs::unlinkat(&parent, name, AtFlags::REMOVEDIR), &self.aside) {
            (Err(Errno::NOTEMPTY | Errno::NOTDIR), Some(aside)) => {
                open_up(root, &delta.path)?;
                let target = Folder::create(aside)?.make_folders(split(&delta.path).0)?;
                Ok(rustix::fs::renameat(&parent, name, &target, name)?)
            }
            (Err(Errno::NOTEMPTY | Errno::NOTDIR), None) => Ok(()),
            (other, _) => Ok(other?),
        }
    }
}

fn place(root: &Folder, staging: &Folder, staged: &str, delta: &Delta) -> io::Result<()> {
    let (parent, name) = split(&delta.path);
    match delta.new {
        Some(entry) if entry.is_folder() => {
            // What no scan records, such as a pipe, may be in the way.
            root.make_folders(&delta.path)
                .or_else(|_| root.remove(&delta.path).and_then(|()| root.make_folders(&delta.path)))
                .map(drop)
        }
        Some(_) if staging.stat(staged)?.is_some() => {
            Ok(rustix::fs::renameat(staging, staged, root.make_folders(parent)?, name)?)
        }
        _ => Ok(()),
    }
}

/// Lets the owner change a folder, and gives the mode to restore if it had to.
pub(crate) fn open_up(root: &Folder, folder: &Path) -> io::Result<Option<u32>> {
    let stat = if folder.as_os_str().is_empty() {
        Some(rustix::fs::fstat(root)?)
    } else {
        root.stat(folder)?
    };
    let closed =
        stat.filter(|stat| file_type(stat) == FileType::Directory && stat.st_mode & 0o700 != 0o700);
    closed
        .map(|stat| {
            root.set_mode(folder, stat.st_mode & 0o7777 | 0o700).map(|()| stat.st_mode & 0o7777)
        })
        .transpose()
}
