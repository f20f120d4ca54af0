//! The supervisor's handle on a sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, WaitOptions, waitpid};
use toprope_core::Mount;

use crate::error::{During, Error};
use crate::freeze::Freezer;
use crate::gate::{Gate, MountPoints};
use crate::init::attach::{self, Below};
use crate::wire::{self, Done, Order};
use crate::{ExecGate, Spec, init, kernel};

/// A sandbox in the making. The kernel sets it up while the caller works out what goes in it.
pub struct Namespaces {
    socket: UnixStream,
    starter: std::process::Child,
}

impl Namespaces {
    pub fn create() -> Result<Self, Error> {
        kernel::check()?;
        let (socket, theirs) = UnixStream::pair().during("open a socket")?;
        let mut command = std::process::Command::new("/proc/self/exe");
        command.arg0(init::NAME).env_clear().current_dir("/").process_group(0);
        let starter = command
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Ok(Self { socket, starter: starter.during("start its first process")? })
    }

    /// Gives the sandbox and the listener of the socket inside it.
    pub fn fill(
        self,
        mut spec: Spec,
        judge: Arc<dyn ExecGate>,
    ) -> Result<(Sandbox, UnixListener), Error> {
        let layout = spec.lay_out()?;
        let in_tree = |mount: &&Mount| matches!(mount, Mount::Overlay { target, .. } if target.starts_with(&spec.tree));
        let overlays: Vec<_> =
            layout.mounts.iter().filter(in_tree).map(|mount| mount.target().to_owned()).collect();
        let init = self.finish()?;
        let [listener] = wire::exactly(init.order(&Order::Build(layout), &[])?.1)?;
        // The first process steps out to the host's files when it adds a mount, and its own root with it.
        let root = attach::open_path(format!("/proc/{}/root", init.pid)).during("open its root")?;
        let mount_points = MountPoints::find(attach::path_of(&root).as_ref(), &overlays)?;
        let freezer = Arc::new(Freezer::new(Below(root.as_fd()).open("/proc".as_ref())?));
        let gate = Arc::new(Gate::new(judge, mount_points, freezer.clone()));
        let Spec { variables, memory_limit, .. } = spec;
        Ok((Sandbox { init, root, variables, memory_limit, freezer, gate }, listener.into()))
    }

    fn finish(mut self) -> Result<Init, Error> {
        let born = wire::receive::<Done>(&self.socket);
        self.starter.wait()?;
        Ok(Init { pid: born?.0?, socket: Mutex::new(self.socket) })
    }
}

/// Checks that this system can hold a sandbox.
pub fn probe() -> Result<(), Error> {
    Namespaces::create()?.finish()?.order(&Order::Socket { v6: false }, &[]).map(drop)
}

/// The sandbox's first process.
pub(crate) struct Init {
    /// Its id on the host, which stays its own until it is reaped here.
    pub pid: i32,
    socket: Mutex<UnixStream>,
}

impl Init {
    pub fn order(
        &self,
        order: &Order,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<(i32, Vec<OwnedFd>), Error> {
        let socket = self.socket.lock();
        wire::send(&socket, order, descriptors)?;
        let (done, descriptors) = wire::receive::<Done>(&socket)?;
        Ok((done?, descriptors))
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        // Taking the mounts down can be slow, and no one needs to wait for it.
        let pid = Pid::from_raw(self.pid);
        let _ = std::thread::Builder::new().spawn(move || waitpid(pid, WaitOptions::empty()));
    }
}

/// Everything in it ends when this is dropped, or when the process that holds it dies.
pub struct Sandbox {
    pub(crate) init: Init,
    root: OwnedFd,
    pub(crate) memory_limit: u64,
    pub(crate) variables: BTreeMap<OsString, OsString>,
    pub(crate) freezer: Arc<Freezer>,
    pub(crate) gate: Arc<Gate>,
}

impl Sandbox {
    /// Where the host sees what the sandbox calls `path`. An absolute link on the way leads out of the sandbox.
    pub fn host_path(&self, path: &Path) -> PathBuf {
        Path::new(&attach::path_of(&self.root)).join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.contains_key(std::ffi::OsStr::new(name))
    }

    /// Shows one more of the host's paths. Only below a folder that was writable at the start can it be written.
    pub fn show(&self, path: &Path, writable: bool) -> Result<(), Error> {
        self.init
            .order(
                &Order::Add(Mount::Bind { source: path.into(), target: path.into(), writable }),
                &[],
            )
            .map(drop)
    }

    /// Makes a writable mount read-only, or writable again. It fails while a file there is open for writing.
    pub fn seal(&self, target: &Path, sealed: bool) -> Result<(), Error> {
        self.init.order(&Order::Seal { target: target.into(), sealed }, &[]).map(drop)
    }

    /// Ends every process inside, and returns once they are gone.
    pub fn kill(&self) {
        // If the first process cannot be reached, it has ended and taken the others with it.
        let _ = self.init.order(&Order::Kill, &[]);
        self.freezer.forget();
    }
}
