//! A program that is about to start.

use std::path::PathBuf;

use rustix::io::Result;

use super::listener::Call;
use super::lookup::Lookup;

#[derive(Debug, Clone)]
pub struct Program {
    /// The path that was asked for, which is empty if a descriptor was given.
    pub path: PathBuf,
    /// The file that it leads to.
    pub file: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Exec {
    /// The calling thread's id on the host.
    pub pid: i32,
    pub program: Program,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
}

impl Exec {
    /// Gives `None` for a program that is overlooked. Fails as the call itself would if there is no such
    /// program, so that a search of `PATH` goes on in silence.
    pub(super) fn read(
        call: &Call,
        lookup: &Lookup,
        overlooks: impl FnOnce(&Program) -> bool,
    ) -> Result<Option<Self>> {
        let (folder, path, argv) = match (call.number, call.arguments) {
            (libc::SYS_execveat, [folder, path, argv, ..]) => (folder as i32, path, argv),
            (_, [path, argv, ..]) => (libc::AT_FDCWD, path, argv),
        };
        let mut memory = call.caller.memory();
        let path = memory.path(path)?;
        let opened = lookup.open(call.caller, folder, &path)?;
        let file = lookup.name_of(&opened).unwrap_or_else(|_| path.clone());
        let program = Program { path, file };
        if overlooks(&program) {
            return Ok(None);
        }
        let (argv, cwd) = (memory.strings(argv)?, call.caller.cwd()?);
        Ok(Some(Self { pid: call.caller.id(), program, argv, cwd }))
    }
}
