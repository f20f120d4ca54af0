//! A program that is about to start.

use std::path::{Path, PathBuf};

use rustix::io::Result;

use super::listener::Call;
use crate::init::attach::path_of;

#[derive(Debug, Clone)]
pub struct Exec {
    /// The calling thread's id on the host.
    pub pid: i32,
    /// The path that was asked for, which is empty if a descriptor was given.
    pub path: PathBuf,
    /// The file that it leads to.
    pub file: PathBuf,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
}

impl Exec {
    /// Fails as the call itself would if there is no such program, so that a search of `PATH` goes on in silence.
    pub(super) fn read(call: &Call) -> Result<Self> {
        let (folder, path, argv) = match (call.number, call.arguments) {
            (libc::SYS_execveat, [folder, path, argv, ..]) => (folder as i32, path, argv),
            (_, [path, argv, ..]) => (libc::AT_FDCWD, path, argv),
        };
        let mut memory = call.caller.memory();
        let path = memory.path(path)?;
        let opened = call.caller.open(folder, &path)?;
        let file = Path::new(&path_of(&opened)).read_link().unwrap_or_else(|_| path.clone());
        let (argv, cwd) = (memory.strings(argv)?, call.caller.folder(libc::AT_FDCWD)?);
        Ok(Self { pid: call.caller.id(), path, file, argv, cwd })
    }
}
