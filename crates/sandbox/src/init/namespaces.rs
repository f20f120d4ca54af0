//! Entering new user, mount, PID, network and IPC namespaces.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{getegid, geteuid};

use crate::error::{Error, checked};
use crate::wire::{self, Done};

/// Returns in process 1 of the new namespaces. The calling process tells the supervisor that one's id, and exits.
pub fn enter(supervisor: &UnixStream) -> io::Result<()> {
    let born = unshare().and_then(|()| fork_beside());
    if matches!(born, Ok(0)) {
        return Ok(());
    }
    let done: Done = born.map_err(|cause| Error::Namespaces(cause.to_string()));
    wire::send(supervisor, &done, &[])?;
    super::exit(0)
}

fn unshare() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let flags = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET
        | libc::CLONE_NEWIPC;
    // SAFETY: this process has one thread, and shares neither memory nor descriptors.
    checked(unsafe { libc::unshare(flags) })?;
    // An unprivileged process may map its group only after giving up `setgroups`.
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    // This is where AppArmor refuses, having granted the namespace without its capabilities.
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    raise_loopback()
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let request = libc::ifreq {
        ifr_name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as i16 },
    };
    // SAFETY: the request is the structure that this ioctl reads, and outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

/// Forks a child of our own parent, so that this process need not stay to wait for it.
fn fork_beside() -> io::Result<i32> {
    // SAFETY: with no new stack this is `fork`, and there is no other thread whose locks could be copied.
    let id = checked(unsafe {
        libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0, 0, 0, 0)
    })?;
    i32::try_from(id).map_err(io::Error::other)
}
