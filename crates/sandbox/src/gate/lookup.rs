//! Finding the file that a process inside means by a path.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Mode, OFlags, readlinkat};
use rustix::io::Result;
use rustix::path::DecInt;

use super::caller::{Caller, errno};
use crate::init::attach::{Below, open_path};

/// For one command and all that it starts. The folders are kept open, since the first look at a new process
/// in `/proc` costs more than all the rest of the gate.
pub struct Lookup {
    root: OwnedFd,
    own_descriptors: OwnedFd,
    roots_differ: AtomicBool,
}

impl Lookup {
    pub fn new(first: Caller) -> Result<Self> {
        Ok(Self {
            root: first.open("root")?,
            own_descriptors: open_path("/proc/self/fd").map_err(errno)?,
            roots_differ: false.into(),
        })
    }

    /// From now on, each caller's own root is looked up.
    pub fn note_chroot(&self) {
        self.roots_differ.store(true, Ordering::SeqCst);
    }

    /// The file's path as the sandbox sees it.
    pub fn name_of(&self, file: &OwnedFd) -> Result<PathBuf> {
        let name = readlinkat(&self.own_descriptors, DecInt::from_fd(file), Vec::new())?;
        Ok(OsString::from_vec(name.into_bytes()).into())
    }

    /// Opens what the caller means by `path`, taken from its folder `descriptor`.
    pub fn open(&self, caller: Caller, descriptor: i32, path: &Path) -> Result<OwnedFd> {
        let (start, rest) = match (self.magic_link(caller, path), descriptor) {
            (Some((file, rest)), _) => (file?, rest),
            _ if path.is_absolute() => return self.open_absolute(caller, path),
            (None, libc::AT_FDCWD) => (caller.open("cwd")?, path),
            (None, _) => (caller.descriptor(descriptor)?, path),
        };
        if rest.as_os_str().is_empty() {
            return Ok(start);
        }
        // By its name, so that neither `..` nor a link can lead to the host's files.
        let whole = self.name_of(&start)?.join(rest);
        let root = self.own_root(caller).map(|root| self.name_of(&root?)).transpose()?;
        let inside = root.and_then(|root| whole.strip_prefix(root).ok()).unwrap_or(&whole);
        self.open_absolute(caller, inside)
    }

    fn open_absolute(&self, caller: Caller, path: &Path) -> Result<OwnedFd> {
        let own = self.own_root(caller).transpose()?;
        Below(own.as_ref().unwrap_or(&self.root).as_fd()).open(path).map_err(errno)
    }

    fn own_root(&self, caller: Caller) -> Option<Result<OwnedFd>> {
        self.roots_differ.load(Ordering::SeqCst).then(|| caller.open("root"))
    }

    /// The file behind a start such as `/proc/self/exe` or `/dev/fd/3`, and the rest of the path.
    fn magic_link<'a>(
        &self,
        caller: Caller,
        path: &'a Path,
    ) -> Option<(Result<OwnedFd>, &'a Path)> {
        let (process, below) = match path.strip_prefix("/dev") {
            Ok(below) => ("self", below),
            Err(_) => split_first(path.strip_prefix("/proc").ok()?)?,
        };
        let (link, rest) = split_first(below)?;
        let (number, rest) = match link {
            "fd" => split_first(rest)
                .and_then(|(number, rest)| Some((Some(number.parse().ok()?), rest)))?,
            "exe" | "cwd" | "root" if path.starts_with("/proc") => (None, rest),
            _ => return None,
        };
        let file = match (process, number) {
            ("self" | "thread-self", Some(number)) => caller.descriptor(number),
            ("self" | "thread-self", None) => caller.open(link),
            _ => {
                let (id, number) = (process.parse::<u32>().ok()?, number.map(|n| format!("/{n}")));
                let link = format!("proc/{id}/{link}{}", number.unwrap_or_default());
                rustix::fs::openat(&self.root, link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            }
        };
        Some((file, rest))
    }
}

fn split_first(path: &Path) -> Option<(&str, &Path)> {
    let mut parts = path.iter();
    Some((parts.next()?.to_str()?, parts.as_path()))
}
