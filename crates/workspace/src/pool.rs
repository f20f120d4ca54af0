//! Hard links to the user's git objects, which no `git gc` of theirs can take away.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType};
use rustix::io::Errno;
use toprope_core::files::{load_json, save_json};

use crate::error::{Context, Result};
use crate::folder::{Folder, copy_bytes, present, size, split};
use crate::repository::{GitDir, with_alternates};
use crate::stamp::Stamp;

/// Whether a file's bytes may be shared with its source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Link,
    /// For files that an agent could rewrite in place.
    Copy,
    /// For an LFS object of the agent's, which must be what its name says.
    CheckedCopy,
}

/// Adds a repository's objects to the pool, which is laid out as a git directory is.
pub(crate) fn pin(pool: &Path, git: &GitDir) -> Result<()> {
    let pin_all = || {
        let record = pool.with_extension("json");
        let mut seen: HashMap<PathBuf, Stamp> =
            load_json(&record).ok().flatten().unwrap_or_default();
        let before = seen.clone();
        let target = Folder::create(&pool.join("objects"))?;
        for objects in with_alternates(git.common.join("objects"))? {
            mirror_objects(&Folder::open(&objects)?, &target, Sharing::Link, |name, stamp| {
                stamp.is_none_or(|stamp| seen.insert(objects.join(name), stamp) != Some(stamp))
            })?;
        }
        // Git LFS looks for objects beside an alternate's.
        mirror_lfs(&Folder::open(&git.common)?, &Folder::open(pool)?, Sharing::Link)?;
        if seen == before { Ok(()) } else { save_json(&record, &seen) }
    };
    pin_all().to("keep the objects of", &git.common)
}

/// Brings over the loose objects and packs that `to` lacks, from each folder that `is_new` picks.
pub(crate) fn mirror_objects(
    from: &Folder,
    to: &Folder,
    sharing: Sharing,
    mut is_new: impl FnMut(&OsStr, Option<Stamp>) -> bool,
) -> io::Result<()> {
    let now = Stamp::now();
    // Packs come last by name, so an object that a repack moves meanwhile is seen in one place or the other.
    for (name, _) in from.list()?.into_iter().filter(|(name, _)| name.len() == 2 || name == "pack")
    {
        let Some(source) = present(from.folder(&name))? else { continue };
        if !is_new(&name, Stamp::settled(&rustix::fs::fstat(&source)?, now)) {
            continue;
        }
        let target = to.make_folders(&name)?;
        // A pack sorts after its index, and must be there before it.
        for (file, kind) in source.list()?.into_iter().rev() {
            if kind == FileType::RegularFile && is_object_file(&file) {
                bring(&source, &target, Path::new(&file), sharing)?;
            }
        }
    }
    Ok(())
}

/// Brings over the LFS objects that the git directory `to` lacks.
pub(crate) fn mirror_lfs(from: &Folder, to: &Folder, sharing: Sharing) -> io::Result<()> {
    from.files_below("lfs/objects")?.iter().try_for_each(|path| {
        let (parent, name) = split(path);
        bring(&from.folder(parent)?, &to.make_folders(parent)?, Path::new(name), sharing)
    })
}

fn is_object_file(name: &OsStr) -> bool {
    let is_hex = name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
    let is_temporary = name.as_encoded_bytes().starts_with(b".");
    let extension = Path::new(name).extension().unwrap_or_default();
    is_hex || (!is_temporary && ["pack", "idx", "promisor"].iter().any(|known| extension == *known))
}

fn bring(from: &Folder, to: &Folder, name: &Path, sharing: Sharing) -> io::Result<()> {
    if sharing == Sharing::Link
        && let Ok(()) | Err(Errno::EXIST) =
            rustix::fs::linkat(from, name, to, name, AtFlags::empty())
    {
        return Ok(());
    }
    if to.stat(name)?.is_some() {
        return Ok(());
    }
    let Some((mut source, stat)) = present(from.file(name))? else { return Ok(()) };
    let staged = format!("tmp_{}", toprope_core::random_hex::<8>());
    let mut copy = || {
        copy_bytes(&mut source, &mut to.create_file(&staged, 0o444)?, size(&stat))?;
        if sharing == Sharing::CheckedCopy && *name != *sha256(to.file(&staged)?.0)? {
            return to.remove(&staged);
        }
        Ok(rustix::fs::renameat(to, &staged, to, name)?)
    };
    copy().inspect_err(|_| drop(to.remove(&staged)))
}

fn sha256(mut file: File) -> io::Result<PathBuf> {
    let (mut hasher, mut buffer) =
        (ring::digest::Context::new(&ring::digest::SHA256), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finish()).into()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
