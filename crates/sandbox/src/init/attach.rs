//! Making mounts and attaching them below a root. No path is followed out of that root.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{
    CWD, FileType, Mode, OFlags, ResolveFlags, fstat, mkdirat, mknodat, openat2, symlinkat,
};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, FsPickFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, fsconfig_create, fsconfig_reconfigure, fsconfig_set_flag, fsconfig_set_string,
    fsmount, fsopen, fspick, move_mount, open_tree,
};
use toprope_core::files::optional;

use crate::error::checked;

/// A new file system that is attached nowhere yet. An option without a value is a flag.
pub fn new_file_system(kind: &str, options: &[(&str, &str)]) -> io::Result<OwnedFd> {
    new_with(kind, options, MountAttrFlags::empty())
}

/// The kernel refuses a `/proc` that keeps access times otherwise than the host's.
pub fn new_proc() -> io::Result<OwnedFd> {
    let host = rustix::fs::statvfs("/proc")?.f_flag.bits();
    let mut times = match (host & libc::ST_NOATIME, host & libc::ST_RELATIME) {
        (0, 0) => MountAttrFlags::MOUNT_ATTR_STRICTATIME,
        (0, _) => MountAttrFlags::MOUNT_ATTR_RELATIME,
        _ => MountAttrFlags::MOUNT_ATTR_NOATIME,
    };
    times.set(MountAttrFlags::MOUNT_ATTR_NODIRATIME, host & libc::ST_NODIRATIME != 0);
    new_with("proc", &[], times)
}

fn new_with(kind: &str, options: &[(&str, &str)], flags: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (name, value) in options {
        match *value {
            "" => fsconfig_set_flag(&context, *name)?,
            value => fsconfig_set_string(&context, *name, value)?,
        }
    }
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags | MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}

pub fn tmpfs(mode: &str) -> io::Result<OwnedFd> {
    new_file_system("tmpfs", &[("mode", mode)])
}

pub fn resize_tmpfs(mount: &OwnedFd, bytes: u64) -> io::Result<()> {
    let context = fspick(mount, "", FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC)?;
    fsconfig_set_string(&context, "size", bytes.to_string())?;
    // An empty file takes memory too. This is the kernel's own ratio.
    fsconfig_set_string(&context, "nr_inodes", (bytes / 4096).to_string())?;
    Ok(fsconfig_reconfigure(&context)?)
}

pub fn overlay(lower: &[PathBuf], upper: &Path, work: &Path) -> io::Result<OwnedFd> {
    fs::create_dir_all(upper)?;
    fs::create_dir_all(work)?;
    // A volatile mount leaves a mark that refuses the next.
    optional(fs::remove_dir_all(work.join("work/incompat")))?;
    // Descriptors stand in for paths, which may be long or hold `:` and `,`.
    let lower = lower.iter().map(|path| open_host(path)).collect::<io::Result<Vec<_>>>()?;
    let (upper, work) = (open_host(upper)?, open_host(work)?);
    let lower = lower.iter().map(path_of).collect::<Vec<_>>().join(":");
    let folders =
        [("lowerdir", &*lower), ("upperdir", &path_of(&upper)), ("workdir", &path_of(&work))];
    // Where the index is on by default, the last run's mount would refuse this one until it is gone.
    let options = [("userxattr", ""), ("volatile", ""), ("index", "off")];
    new_file_system("overlay", &[folders, options].concat())
}

pub fn path_of(descriptor: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd())
}

/// While the new root lies on top of `/`, a link's `..` could step into it, so links are resolved first.
pub fn open_host(path: &Path) -> io::Result<OwnedFd> {
    let real =
        if path.starts_with("/proc/self/fd") { path.into() } else { fs::canonicalize(path)? };
    open_path(real)
}

pub fn open_path(path: impl AsRef<Path>) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path.as_ref(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
}

/// A copy of the mounts at and below `source`.
pub fn copy(source: impl AsFd, writable: bool) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let copy = open_tree(source, "", flags | OpenTreeFlags::AT_EMPTY_PATH)?;
    if !writable {
        // Or what the host mounts there later would show inside, and be writable.
        let propagation = MountPropagationFlags::PRIVATE.bits().into();
        let attr_set = libc::MOUNT_ATTR_RDONLY;
        let change = libc::mount_attr { attr_set, attr_clr: 0, propagation, userns_fd: 0 };
        change_mount(&copy, &change, libc::AT_RECURSIVE)?;
    }
    Ok(copy)
}

pub fn set_read_only(mount: &OwnedFd, read_only: bool) -> io::Result<()> {
    let (attr_set, attr_clr) =
        if read_only { (libc::MOUNT_ATTR_RDONLY, 0) } else { (0, libc::MOUNT_ATTR_RDONLY) };
    change_mount(mount, &libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 }, 0)
}

fn change_mount(mount: &OwnedFd, change: &libc::mount_attr, flags: i32) -> io::Result<()> {
    let (mount, flags) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the path and the structure outlive the call, and the size is the structure's.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            change,
            size_of_val(change),
        )
    })
    .map(drop)
}

pub fn mount_on(mount: &OwnedFd, point: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(mount, "", point, "", flags)?)
}

pub fn is_folder(file: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fstat(file)?.st_mode).is_dir())
}

/// A folder in which paths are resolved as if it were `/`.
#[derive(Clone, Copy)]
pub struct Below<'a>(pub BorrowedFd<'a>);

impl Below<'_> {
    pub fn open(self, path: &Path) -> io::Result<OwnedFd> {
        let open = || {
            openat2(
                self.0,
                path,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
                ResolveFlags::IN_ROOT,
            )
        };
        loop {
            // The kernel gives up on `..` if anything at all was renamed or mounted meanwhile.
            match open() {
                Err(Errno::AGAIN) => {}
                opened => return Ok(opened?),
            }
        }
    }

    pub fn attach(self, mount: &OwnedFd, target: &Path) -> io::Result<()> {
        mount_on(mount, self.make(target, is_folder(mount)?)?)
    }

    pub fn link(self, path: &Path, target: &Path) -> io::Result<()> {
        self.create(path, |parent, name| match symlinkat(target, parent, name) {
            // A session's home folder keeps the links of its last run.
            Err(Errno::EXIST) => Ok(()),
            made => made,
        })
    }

    /// Opens a path, making it as a folder or an empty file if it is missing.
    pub fn make(self, path: &Path, folder: bool) -> io::Result<OwnedFd> {
        if let Some(found) = optional(self.open(path))? {
            return Ok(found);
        }
        self.create(path, |parent, name| match folder {
            true => mkdirat(parent, name, Mode::from_raw_mode(0o755)),
            false => mknodat(parent, name, FileType::RegularFile, Mode::from_raw_mode(0o644), 0),
        })?;
        self.open(path)
    }

    fn create(
        self,
        path: &Path,
        create: impl Fn(&OwnedFd, &OsStr) -> rustix::io::Result<()>,
    ) -> io::Result<()> {
        let (above, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let parent = self.make(above, true)?;
        match create(&parent, name) {
            Err(Errno::ROFS) => Ok(create(&with_room(&parent)?, name)?),
            made => Ok(made?),
        }
    }
}

/// Covers a read-only folder with one that shows the same entries and can take more. Landlock keeps the agent
/// from writing there.
fn with_room(folder: &OwnedFd) -> io::Result<OwnedFd> {
    let mut entries = Vec::new();
    let listing =
        rustix::fs::openat(folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    for entry in rustix::fs::Dir::new(listing)? {
        let name = PathBuf::from(OsStr::from_bytes(entry?.file_name().to_bytes()));
        if name.file_name().is_some() {
            entries.push(name);
        }
    }
    let cover = tmpfs("755")?;
    mount_on(&cover, folder)?;
    for name in entries {
        match rustix::fs::readlinkat(folder, &name, Vec::new()) {
            Ok(target) => symlinkat(target, &cover, &name)?,
            Err(_) => {
                let entry = Below(folder.as_fd()).open(&name)?;
                Below(cover.as_fd()).attach(&copy(entry, false)?, &Path::new("/").join(name))?;
            }
        }
    }
    Ok(cover)
}

/// Makes `root` the root of this mount namespace, and lets go of the host's.
pub fn pivot(root: &OwnedFd) -> io::Result<()> {
    rustix::process::fchdir(root)?;
    rustix::process::pivot_root(".", ".")?;
    // The host's root now lies on top of ours, with the store on top of that. `/..` leads to the topmost.
    while rustix::fs::stat("/..")?.st_dev != fstat(root)?.st_dev {
        rustix::mount::unmount("/..", rustix::mount::UnmountFlags::DETACH)?;
    }
    Ok(rustix::process::chdir("/")?)
}

pub fn mount_on_path(mount: &OwnedFd, path: &str) -> io::Result<()> {
    Ok(move_mount(mount, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
