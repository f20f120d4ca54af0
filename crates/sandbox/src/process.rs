//! Looking at a sandbox's processes from the host.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::path::PathBuf;

use procfs::process::{FDPermissions, FDTarget, MMPermissions, MMapPath, Process as Entry};

use crate::Sandbox;

/// A process, told apart from a later one with the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Process {
    /// Its id on the host.
    pub pid: i32,
    started: u64,
}

impl Process {
    /// The process that `id`, which may be a thread's, belongs to.
    pub fn find(id: i32) -> Option<Self> {
        Self::with_id(Entry::new(id).ok()?.status().ok()?.tgid)
    }

    pub(crate) fn with_id(pid: i32) -> Option<Self> {
        let stat = Entry::new(pid).ok()?.stat().ok().filter(|stat| stat.state != 'Z')?;
        Some(Self { pid, started: stat.starttime })
    }

    pub fn is_alive(self) -> bool {
        Self::with_id(self.pid) == Some(self)
    }

    /// This process and those that started it, up to the supervisor.
    pub fn lineage(self) -> Vec<Self> {
        let parent = |process: &Self| {
            let parent = process.entry()?.stat().ok()?.ppid;
            Self::with_id(parent).filter(|_| parent.cast_unsigned() != std::process::id())
        };
        std::iter::successors(Some(self), parent).collect()
    }

    pub fn argv(self) -> Vec<String> {
        self.entry().and_then(|entry| entry.cmdline().ok()).unwrap_or_default()
    }

    pub fn program(self) -> Option<PathBuf> {
        self.entry()?.exe().ok()
    }

    pub(crate) fn entry(self) -> Option<Entry> {
        Entry::new(self.pid).ok()
    }
}

impl Sandbox {
    /// Every process inside, each after its parent.
    pub(crate) fn processes(&self) -> Vec<Entry> {
        let mut found = Vec::from_iter(Entry::new(self.init.pid).ok());
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            let threads = parent.tasks().into_iter().flatten().flatten();
            let children: Vec<_> =
                threads.flat_map(|thread| thread.children().unwrap_or_default()).collect();
            found.extend(
                children.into_iter().filter_map(|child| Entry::new(child.cast_signed()).ok()),
            );
            next += 1;
        }
        found
    }

    /// By their paths inside.
    pub fn files_open_for_writing(&self) -> BTreeSet<PathBuf> {
        let open = self
            .processes()
            .into_iter()
            .filter_map(|process| process.fd().ok())
            .flatten()
            .flatten();
        let written = open.filter(|file| file.mode().contains(FDPermissions::WRITE));
        let paths = written.filter_map(|file| match file.target {
            FDTarget::Path(path) => Some(path),
            _ => None,
        });
        paths.collect()
    }

    /// The files, by their paths inside, that can change with no system call and no new timestamp.
    pub fn shared_writable_files(&self) -> Vec<PathBuf> {
        let maps = self.processes().into_iter().filter_map(|process| process.maps().ok()).flatten();
        let shared =
            maps.filter(|map| map.perms.contains(MMPermissions::SHARED | MMPermissions::WRITE));
        let paths = shared.filter_map(|map| match map.pathname {
            MMapPath::Path(path) => Some(path),
            _ => None,
        });
        BTreeSet::from_iter(paths).into_iter().collect()
    }
}

/// The name of this process's user, or their number if they have none.
pub fn user_name() -> String {
    let user = rustix::process::geteuid().as_raw();
    let mut text = vec![0; 16 << 10];
    let (mut entry, mut found) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: every pointer is to a buffer of the stated size. `found` is null or points to `entry`, whose
    // name then points into `text`.
    let name = unsafe {
        libc::getpwuid_r(user, entry.as_mut_ptr(), text.as_mut_ptr(), text.len(), &mut found);
        found.as_ref().map(|entry| CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
    };
    name.unwrap_or_else(|| user.to_string())
}
