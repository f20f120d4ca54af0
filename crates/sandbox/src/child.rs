//! A command that runs in a sandbox.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::freeze::Freezer;
use crate::wire::{self, Launch, Order, Report};
use crate::{Error, Process, Sandbox};

/// The exit code of a command that went down with its sandbox.
const KILLED: i32 = 128 + libc::SIGKILL;

/// The command itself passes the exec gate unjudged. All that it starts is judged.
pub struct Command<'a> {
    pub argv: Vec<OsString>,
    /// In addition to the sandbox's own.
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub streams: [BorrowedFd<'a>; 3],
    /// Whether the stream that is a terminal becomes its controlling one.
    pub terminal: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// As by Ctrl-Z. A freeze is not reported.
    Stopped,
    /// Its exit code, or 128 and the number of the signal that ended it.
    Exited(i32),
}

pub struct Child {
    process: Process,
    reports: UnixStream,
    keeper: i32,
    freezer: Arc<Freezer>,
}

impl Sandbox {
    /// The command runs even while the sandbox is frozen, until the next freeze.
    pub fn spawn(&self, command: Command<'_>) -> Result<Child, Error> {
        let Command { argv, variables, cwd, streams: [input, output, errors], terminal } = command;
        let variables = self.variables.clone().into_iter().chain(variables).collect();
        let launch =
            Launch { argv, variables, cwd, terminal, mount_points: self.gate.has_mount_points() };
        let (reports, theirs) = UnixStream::pair()?;
        let _no_freeze = self.freezer.keep_out();
        let (keeper, _) =
            self.init.order(&Order::Spawn(launch), &[theirs.as_fd(), input, output, errors])?;
        drop(theirs);
        let mut process = None;
        loop {
            match (wire::receive(&reports)?, process) {
                ((Report::Confined, listener), None) => {
                    let [listener] = wire::exactly(listener)?;
                    process = Some(self.gate.serve(listener)?);
                }
                ((Report::Started, _), Some(process)) => {
                    self.freezer.spare(keeper);
                    return Ok(Child { process, reports, keeper, freezer: self.freezer.clone() });
                }
                ((Report::Failed(error), _), _) => return Err(error),
                ((report, _), _) => {
                    return Err(Error::Lost(format!("it said {report:?} out of turn")));
                }
            }
        }
    }
}

impl Child {
    pub fn process(&self) -> Process {
        self.process
    }

    /// Signals the command and its process group, if it still runs.
    pub fn signal(&self, number: i32) {
        if let Some((group, signal)) =
            Pid::from_raw(self.process.pid).zip(Signal::from_named_raw(number))
            && self.process.is_alive()
        {
            let _ = kill_process_group(group, signal);
        }
    }

    pub fn wait(&self) -> Status {
        loop {
            match wire::receive(&self.reports) {
                Ok((Report::Stopped, _)) if self.freezer.stopped_by_itself(self.process) => {
                    return Status::Stopped;
                }
                Ok((Report::Stopped, _)) => {}
                Ok((Report::Exited(code), _)) => return Status::Exited(code),
                _ => return Status::Exited(KILLED),
            }
        }
    }

    /// Waits through any stops.
    pub fn wait_for_exit(&self) -> i32 {
        loop {
            if let Status::Exited(code) = self.wait() {
                return code;
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.freezer.unspare(self.keeper);
    }
}
