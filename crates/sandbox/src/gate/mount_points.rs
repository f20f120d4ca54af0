//! Letting `rm -rf node_modules` and `cargo clean` work on a folder that is an overlay's mount point.
//!
//! The kernel refuses to remove a mount point of the caller's own namespace, but lets the supervisor do so.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, Mode, OFlags, fstat, openat, unlinkat};
use rustix::io::Errno;

use super::listener::{Call, Reply};
use super::lookup::Lookup;

/// The name and the device of each overlay in the tree.
pub struct MountPoints(Vec<(OsString, u64)>);

/// A mount point that a call named.
struct Named {
    parent: OwnedFd,
    name: OsString,
    folder: OwnedFd,
}

/// A folder's descriptor and a path's address, as a call gives them.
type Argument = (u64, u64);

impl MountPoints {
    pub fn find(root: &Path, targets: &[PathBuf]) -> io::Result<Self> {
        let describe = |target: &PathBuf| {
            let device = root.join(target.strip_prefix("/").unwrap_or(target)).metadata()?.dev();
            Ok((target.file_name().unwrap_or_default().to_owned(), device))
        };
        targets.iter().map(describe).collect::<io::Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn answer(&self, call: &Call, lookup: &Lookup) -> Reply {
        let here = libc::AT_FDCWD as u64;
        let [a, b, c, d, flags, _] = call.arguments;
        match call.number {
            libc::SYS_unlinkat => self.remove(call, lookup, (a, b), Reply::Done),
            libc::SYS_renameat2 if flags != 0 => self.rename(call, lookup, (a, b), None),
            libc::SYS_renameat | libc::SYS_renameat2 => {
                self.rename(call, lookup, (a, b), Some((c, d)))
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => self.rename(call, lookup, (here, a), Some((here, b))),
            _ => self.remove(call, lookup, (here, a), Reply::Done),
        }
    }

    /// An overlay's files live elsewhere and would not follow it, so `mv` is made to copy them, as across disks.
    fn rename(
        &self,
        call: &Call,
        lookup: &Lookup,
        from: Argument,
        over: Option<Argument>,
    ) -> Reply {
        match (self.named(call, lookup, from), over) {
            (Some(_), _) => Reply::Fail(Errno::XDEV),
            (None, Some(over)) => self.remove(call, lookup, over, Reply::Continue),
            (None, None) => Reply::Continue,
        }
    }

    fn remove(&self, call: &Call, lookup: &Lookup, path: Argument, then: Reply) -> Reply {
        let Some(Named { parent, name, folder }) = self.named(call, lookup, path) else {
            return Reply::Continue;
        };
        let remove = || {
            // Every folder lists `.` and `..`.
            if Dir::new(folder)?.nth(2).is_some() {
                return Err(Errno::NOTEMPTY);
            }
            unlinkat(parent, name, AtFlags::REMOVEDIR)
        };
        remove().map_or_else(Reply::Fail, |()| then)
    }

    fn named(&self, call: &Call, lookup: &Lookup, (folder, address): Argument) -> Option<Named> {
        let path = call.caller.memory().path(address).ok()?;
        let name = path
            .file_name()
            .filter(|name| self.0.iter().any(|(known, _)| known == name))?
            .to_owned();
        let parent = lookup.open(call.caller, folder as i32, path.parent()?).ok()?;
        let folder = openat(
            &parent,
            &name,
            OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )
        .ok()?;
        let device = fstat(&folder).ok()?.st_dev;
        let is_ours =
            self.0.contains(&(name.clone(), device)) && fstat(&parent).ok()?.st_dev != device;
        is_ours.then_some(Named { parent, name, folder })
    }
}
