//! Keeping a checkout its owner's when toprope runs as root, as it often does in a container.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{AtFlags, Gid, Stat, Uid};
use rustix::process::{getegid, geteuid};

/// Whether a file's user and group are this process's. A sandbox maps no others.
pub(crate) fn is_ours(stat: &Stat) -> bool {
    (stat.st_uid, stat.st_gid) == (geteuid().as_raw(), getegid().as_raw())
}

/// The user and group of a path, if this process is root and the path is someone else's.
pub(crate) fn other_than_root(path: &Path) -> Option<(u32, u32)> {
    let stat = geteuid().is_root().then(|| rustix::fs::stat(path).ok())??;
    (stat.st_uid != 0).then_some((stat.st_uid, stat.st_gid))
}

/// Gives what root has just made in a folder to the owner of `like`, or else of that folder.
pub(crate) fn hand_over(folder: impl AsFd, path: &Path, like: Option<Stat>) -> io::Result<()> {
    if !geteuid().is_root() {
        return Ok(());
    }
    let like = like.map_or_else(|| rustix::fs::fstat(&folder), Ok)?;
    if like.st_uid != 0 {
        let (user, group) = (Uid::from_raw(like.st_uid), Gid::from_raw(like.st_gid));
        // Where the file system decides who owns a file, it refuses this, and is right.
        let _ =
            rustix::fs::chownat(folder, path, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    }
    Ok(())
}
