//! Starting the host's own programs, with the user's environment and away from the user's terminal.

mod loan;

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal};
use toprope_core::programs::{Variables, is_below, search_paths_without};

pub use loan::{carries_a_push, relay, steers};

use crate::{Error, Result};

/// toprope under this name becomes the program that its arguments give; see [`detach`].
pub(crate) const DETACHED: &str = "toprope-detached";

#[derive(Debug, Clone)]
pub struct Host {
    path: OsString,
    search_paths: Variables,
    writable: Vec<PathBuf>,
}

impl Host {
    /// No program is taken from `writable`, the folders in which the agent can put one.
    pub fn new(writable: Vec<PathBuf>) -> Self {
        let search_paths = search_paths_without(&writable);
        let narrowed =
            search_paths.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path.clone());
        Self {
            path: narrowed.or_else(|| env::var_os("PATH")).unwrap_or_default(),
            search_paths,
            writable,
        }
    }

    /// Whether the agent can write there, by that name or where its links lead.
    pub fn is_writable(&self, path: &Path) -> bool {
        is_below(path, &self.writable)
    }

    pub fn find(&self, program: &str) -> Result<PathBuf> {
        let found = which::which_in(program, Some(&self.path), "/").ok();
        found
            .filter(|path| !self.is_writable(path))
            .ok_or_else(|| Error::NotInstalled(program.into()))
    }

    /// Those of `programs` that are there, for the cost of one look each.
    pub fn installed<'a>(&self, programs: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let folders: Vec<_> = env::split_paths(&self.path).collect();
        programs
            .filter(|program| folders.iter().any(|folder| folder.join(program).is_file()))
            .collect()
    }

    /// A command with no controlling terminal, in a process group of its own, that ends with the
    /// thread that starts it. It cannot prompt over the agent's screen, or read keys meant for it.
    pub fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(DETACHED)
            .arg(self.find(program)?)
            .envs(self.search_paths.clone())
            .current_dir("/");
        Ok(command)
    }
}

/// The second half of [`Host::command`]. These calls are not safe between a fork and an exec.
pub(crate) fn detach(argv: &[OsString]) -> io::Result<Infallible> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    rustix::process::setsid()?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Err(Command::new(program).args(arguments).exec())
}

/// Runs a command of [`Host::command`] to its end, or kills it and all that it started at `limit`.
pub(crate) fn capture(
    command: &mut Command,
    input: &[u8],
    what: &str,
    limit: Duration,
) -> Result<Output> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (group, stdin, input) = (Pid::from_child(&child), child.stdin.take(), input.to_vec());
    let (finished, outcome) = mpsc::channel();
    // If the program stops reading, its exit status says why.
    thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
    thread::spawn(move || finished.send(child.wait_with_output()));
    match outcome.recv_timeout(limit) {
        Ok(output) => Ok(output?),
        Err(_) => {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
            Err(Error::TimedOut { what: what.into(), seconds: limit.as_secs() })
        }
    }
}

pub(crate) fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_program_comes_from_a_folder_that_the_agent_can_write() {
        let shell = Host::new(Vec::new()).find("sh").unwrap();
        let folder = shell.canonicalize().unwrap().parent().unwrap().to_owned();
        assert!(matches!(Host::new(vec![folder]).find("sh"), Err(Error::NotInstalled(_))));
    }
}
