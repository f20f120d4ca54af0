//! The sandbox's first process. It has one thread, and never waits on anything that runs inside.

pub mod attach;
mod filter;
mod keeper;
mod namespaces;
mod restrict;
mod root;
mod streams;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{WaitOptions, getpid, wait};

use self::root::Root;
use crate::error::{During, Error};
use crate::wire::{self, Done, Order};

/// The name that toprope is started under to become a sandbox. Its standard input is the supervisor's socket.
pub const NAME: &str = "toprope-init";

/// Call this first in `main`. It returns only if this process is not a sandbox's first.
pub fn run_init_if_asked() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        let served =
            io::stdin().as_fd().try_clone_to_owned().and_then(|socket| serve(&socket.into()));
        exit(served.is_err().into());
    }
}

fn serve(supervisor: &UnixStream) -> io::Result<()> {
    namespaces::enter(supervisor)?;
    // SAFETY: sets a disposition, not a handler. The kernel then reaps the orphans that are handed to process 1.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    let mut root = Root::new();
    loop {
        let (order, descriptors) = wire::receive(supervisor)?;
        let outcome = root
            .as_mut()
            .map_err(|error| error.clone())
            .and_then(|root| obey(root, order, descriptors));
        let (done, descriptor): (Done, _) = match outcome {
            Ok((number, descriptor)) => (Ok(number), descriptor),
            Err(error) => (Err(error), None),
        };
        wire::send(supervisor, &done, descriptor.as_ref().map(AsFd::as_fd).as_slice())?;
    }
}

fn obey(
    root: &mut Root,
    order: Order,
    descriptors: Vec<OwnedFd>,
) -> Result<(i32, Option<OwnedFd>), Error> {
    Ok(match order {
        Order::Build(layout) => (0, Some(root.build(layout)?.into())),
        Order::Add(mount) => root.add(&mount).map(|()| (0, None))?,
        Order::Seal { target, sealed } => root.seal(&target, sealed).map(|()| (0, None))?,
        Order::Spawn(launch) => (keeper::start(&launch, wire::exactly(descriptors)?, root)?, None),
        Order::Socket { v6 } => {
            let family = if v6 { AddressFamily::INET6 } else { AddressFamily::INET };
            let socket =
                rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None);
            (0, Some(socket.during("open a socket")?))
        }
        Order::MeasureScratch => (root.scratch_mebibytes().during("measure /tmp")?, None),
        Order::Kill => {
            kill_all();
            (0, None)
        }
    })
}

fn kill_all() {
    // Outside a PID namespace of its own, this would signal every process of the user.
    if getpid().is_init() {
        // SAFETY: takes no pointers.
        unsafe { libc::kill(-1, libc::SIGKILL) };
        while wait(WaitOptions::empty()).is_ok() {}
    }
}

/// Leaves without the exit handlers, which a forked process must not run.
fn exit(code: i32) -> ! {
    // SAFETY: ends the process.
    unsafe { libc::_exit(code) }
}
