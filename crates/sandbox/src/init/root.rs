//! Building the sandbox's file system.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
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
/// Root can write these without a capability, and they act on the whole machine.
const KERNEL_SETTINGS: [&str; 6] =
    ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi"];

pub struct Root {
    root: OwnedFd,
    /// Holds the masks and the files that the host does not have. It lies under the root, out of reach.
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
        self.access.sockets.extend(layout.socket_folders);
        attach::pivot(&self.root).during("enter its root")?;
        let listener = UnixListener::bind(INSIDE_SOCKET).during("listen for hooks")?;
        attach::set_read_only(&self.root, true, 0).during("seal its root")?;
        Ok(listener)
    }

    /// Shows one more of the host's paths in a running sandbox.
    pub fn add(&mut self, mount: &Mount) -> Result<(), Error> {
        let enter =
            |view: &File| move_into_link_name_space(view.as_fd(), Some(LinkNameSpaceType::Mount));
        let added = || -> io::Result<()> {
            let Mount::Bind { source, target, writable } = mount else {
                return Err(io::ErrorKind::Unsupported.into());
            };
            enter(&self.host_view)?;
            let copied = attach::open_host(source).and_then(|source| copy(source, *writable));
            if enter(&self.own_view).is_err() {
                // The next command would start on the host's files.
                super::exit(1);
            }
            attach::set_read_only(&self.root, false, 0)?;
            let attached = copied.and_then(|copied| self.below().attach(&copied, target));
            attach::set_read_only(&self.root, true, 0).and(attached)
        };
        added().during(format_args!("mount `{}`", mount.target().display()))
    }

    pub fn seal(&self, target: &Path, sealed: bool) -> Result<(), Error> {
        let changed =
            self.below().open(target).and_then(|mount| attach::set_read_only(&mount, sealed, 0));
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
            self.below().attach(&tmpfs("1777")?, folder.as_ref())?;
            self.access.writable.push(folder.into());
        }
        Ok(())
    }

    fn add_processes(&mut self) -> io::Result<()> {
        let processes = new_file_system("proc", &[])?;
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
            for path in KERNEL_SETTINGS {
                if let Some(settings) = optional(self.below().open(path.as_ref()))? {
                    attach::mount_on(&copy(&settings, false)?, &settings)?;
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
        let name = self.next_name();
        rustix::fs::mkdirat(&self.store, &name, Mode::from_raw_mode(0o111))?;
        copy(Below(self.store.as_fd()).open(name.as_ref())?, false)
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
