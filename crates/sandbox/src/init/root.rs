//! Building the sandbox's file system.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use toprope_core::files::optional;
use toprope_core::{INSIDE_SOCKET, Mount};

use super::attach::{self, Below, copy, new_file_system, tmpfs};
use super::restrict::{Access, MAX_PROCESSES};
use crate::error::{During, Error, checked};
use crate::wire::Layout;

const SCRATCH_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
const PINS: &str = "/run/pins";

pub struct Root {
    root: OwnedFd,
    /// Holds the scratch folders, the masks and the files that the host does not have. It lies under the root, out of reach.
    store: OwnedFd,
    stored: usize,
    /// A namespace that still shows the host, for what a person opens later.
    host_view: File,
    own_view: File,
    tree: PathBuf,
    access: Access,
}

impl Root {
    /// Does what every sandbox needs, while the supervisor is still working out the rest.
    pub fn new() -> Result<Self, Error> {
        let view = || File::open("/proc/self/ns/mnt");
        let host_view = view().during("keep the host's view")?;
        // SAFETY: this process has one thread.
        checked(unsafe { libc::unshare(libc::CLONE_NEWNS) }).during("make a mount namespace")?;
        let own_view = view().during("keep its own view")?;
        // A mount on top of `/` hides nothing from this process, whose root stays the one below.
        let on_top =
            || tmpfs("755").and_then(|mount| attach::mount_on_path(&mount, "/").map(|()| mount));
        let (store, root) =
            (on_top().during("mount its store")?, on_top().during("mount its root")?);
        let access = Access::default();
        let mut root =
            Self { root, store, stored: 0, host_view, own_view, tree: PathBuf::new(), access };
        root.add_devices().during("mount /dev")?;
        root.add_scratch().during("mount /tmp")?;
        root.add_processes().during("mount /proc")?;
        Ok(root)
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Puts the layout in place, leaves the host's root, and listens on the socket inside.
    pub fn build(&mut self, layout: Layout) -> Result<UnixListener, Error> {
        self.tree = layout.tree;
        let (top, deeper) =
            layout.links.iter().partition::<Vec<_>, _>(|(path, _)| path.components().count() <= 2);
        self.add_links(top)?;
        for mount in &layout.mounts {
            self.mount(mount).during(format_args!("mount `{}`", mount.target().display()))?;
        }
        self.add_links(deeper)?;
        for folder in &layout.pinned {
            self.pin(folder).during(format_args!("pin `{}`", folder.display()))?;
        }
        attach::resize_tmpfs(&self.store, layout.scratch_bytes).during("limit /tmp")?;
        self.access.sockets.extend(layout.socket_folders);
        attach::pivot(&self.root).during("enter its root")?;
        let listener = UnixListener::bind(INSIDE_SOCKET).during("listen for hooks")?;
        attach::set_read_only(&self.root, true).during("seal its root")?;
        Ok(listener)
    }

    /// Shows one more of the host's paths in a running sandbox.
    pub fn add(&mut self, mount: &Mount) -> Result<(), Error> {
        let added = || -> io::Result<()> {
            let Mount::Bind { source, target, writable } = mount else {
                return Err(io::ErrorKind::Unsupported.into());
            };
            let copied = self.copy_from_host(source, *writable)?;
            attach::set_read_only(&self.root, false)?;
            let attached = self.below().attach(&copied, target);
            attach::set_read_only(&self.root, true).and(attached)
        };
        added().during(format_args!("mount `{}`", mount.target().display()))
    }

    /// For a sandbox that has left the host's root.
    pub fn copy_from_host(&self, path: &Path, writable: bool) -> io::Result<OwnedFd> {
        let enter =
            |view: &File| move_into_link_name_space(view.as_fd(), Some(LinkNameSpaceType::Mount));
        enter(&self.host_view)?;
        let copied = attach::open_host(path).and_then(|source| copy(source, writable));
        if enter(&self.own_view).is_err() {
            // The next command would start on the host's files.
            super::exit(1);
        }
        copied
    }

    pub fn scratch_mebibytes(&self) -> io::Result<i32> {
        let store = rustix::fs::fstatvfs(&self.store)?;
        i32::try_from(((store.f_blocks - store.f_bfree) * store.f_frsize) >> 20)
            .map_err(io::Error::other)
    }

    pub fn seal(&self, target: &Path, sealed: bool) -> Result<(), Error> {
        let changed =
            self.below().open(target).and_then(|mount| attach::set_read_only(&mount, sealed));
        changed.during(format_args!("change whether `{}` can be written", target.display()))
    }

    fn below(&self) -> Below<'_> {
        Below(self.root.as_fd())
    }

    fn add_links(&self, links: Vec<&(PathBuf, PathBuf)>) -> Result<(), Error> {
        links.iter().try_for_each(|(path, target)| {
            self.below().link(path, target).during(format_args!("link `{}`", path.display()))
        })
    }

    fn add_devices(&mut self) -> io::Result<()> {
        for device in DEVICES.map(Path::new) {
            self.below().attach(&copy(attach::open_host(device)?, false)?, device)?;
        }
        for (path, target) in DEVICE_LINKS {
            self.below().link(path.as_ref(), target.as_ref())?;
        }
        let terminals = new_file_system("devpts", &[("ptmxmode", "666"), ("mode", "620")])?;
        self.access.writable.push("/dev".into());
        self.below().attach(&terminals, "/dev/pts".as_ref())
    }

    fn add_scratch(&mut self) -> io::Result<()> {
        for folder in SCRATCH_FOLDERS {
            let scratch = copy(self.folder(0o1777)?, true)?;
            self.below().attach(&scratch, folder.as_ref())?;
            self.access.writable.push(folder.into());
        }
        Ok(())
    }

    fn add_processes(&mut self) -> io::Result<()> {
        let processes = attach::new_proc()?;
        self.below().attach(&processes, "/proc".as_ref())?;
        self.access.writable.push("/proc".into());
        if rustix::process::geteuid().is_root() {
            // Root is exempt from RLIMIT_NPROC. Before Linux 6.14 this setting was the whole machine's.
            if procfs::KernelVersion::current()
                .is_ok_and(|version| version >= procfs::KernelVersion::new(6, 14, 0))
            {
                fs::write(
                    Path::new(&attach::path_of(&processes)).join("sys/kernel/pid_max"),
                    MAX_PROCESSES.to_string(),
                )?;
            }
            // Without any capability root can write these, or change their modes, for the whole machine.
            for entry in fs::read_dir(attach::path_of(&processes))? {
                let entry = entry?;
                if !entry.file_type()?.is_symlink() && entry.file_name() != "1" {
                    let shared = attach::open_path(entry.path())?;
                    attach::mount_on(&copy(&shared, false)?, &shared)?;
                }
            }
        }
        Ok(())
    }

    fn mount(&mut self, mount: &Mount) -> io::Result<()> {
        let target = mount.target();
        let made = match mount {
            // A link in the tree is not the user's word, so it may lead only to what the sandbox shows anyway.
            Mount::Bind { source, writable, .. } if source == target && self.is_in_tree(target) => {
                match optional(self.below().open(source))? {
                    Some(source) => copy(source, *writable)?,
                    None => return Ok(()),
                }
            }
            Mount::Bind { source, writable, .. } => copy(attach::open_host(source)?, *writable)?,
            Mount::Overlay { lower, upper, work, .. } => {
                match attach::overlay(lower, upper, work) {
                    Err(_) if !self.is_in_tree(target) => self.lesser_overlay(lower, target)?,
                    made => made?,
                }
            }
            Mount::Mask { .. } => match optional(self.below().open(target))? {
                Some(masked) => self.mask(attach::is_folder(&masked)?)?,
                None => return Ok(()),
            },
            Mount::File { content, .. } => self.file(content, 0o444)?,
        };
        if matches!(mount, Mount::Bind { writable: true, .. } | Mount::Overlay { .. }) {
            self.access.writable.push(target.into());
        }
        self.below().attach(&made, target)
    }

    fn is_in_tree(&self, path: &Path) -> bool {
        path.starts_with(&self.tree) && path != self.tree
    }

    /// For a toolchain, where the state folder's file system cannot hold changes (Docker's, NFS): they are kept
    /// in memory. A toolchain with mounts below it cannot be overlaid at all, and is read-only.
    fn lesser_overlay(&mut self, lower: &[PathBuf], target: &Path) -> io::Result<OwnedFd> {
        let store = Path::new(&attach::path_of(&self.store)).join(self.next_name());
        attach::overlay(lower, &store.join("upper"), &store.join("work"))
            .or_else(|_| copy(attach::open_host(target)?, false))
    }

    /// Reading a mask fails, rather than giving nothing, so that a program says what it lacked.
    fn mask(&mut self, folder: bool) -> io::Result<OwnedFd> {
        if !folder {
            return self.file(&[], 0);
        }
        copy(self.folder(0o111)?, false)
    }

    /// The kernel keeps a folder in place if anything is mounted on it, through any mount. A mount at its own path
    /// would do, but then no file could be moved into or out of it.
    fn pin(&mut self, folder: &Path) -> io::Result<()> {
        let Some(folder) = optional(self.below().open(folder))? else { return Ok(()) };
        let (place, cover) = (Path::new(PINS).join(self.next_name()), self.mask(true)?);
        self.below().attach(&copy(folder, false)?, &place)?;
        self.below().attach(&cover, &place)
    }

    fn folder(&mut self, mode: u32) -> io::Result<OwnedFd> {
        let (name, mode) = (self.next_name(), Mode::from_raw_mode(mode));
        rustix::fs::mkdirat(&self.store, &name, mode)?;
        // The umask has had its say.
        rustix::fs::chmodat(&self.store, &name, mode, AtFlags::empty())?;
        Below(self.store.as_fd()).open(name.as_ref())
    }

    fn file(&mut self, content: &[u8], mode: u32) -> io::Result<OwnedFd> {
        let name = self.next_name();
        let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC;
        let mut file =
            File::from(rustix::fs::openat(&self.store, name, flags, Mode::from_raw_mode(mode))?);
        file.write_all(content)?;
        copy(file, false)
    }

    fn next_name(&mut self) -> String {
        self.stored += 1;
        self.stored.to_string()
    }
}
