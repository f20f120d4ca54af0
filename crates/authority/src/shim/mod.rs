//! The toprope binary under other names, inside a sandbox. A shim holds no authority: it asks.

mod gh;
mod lfs;
mod remote_helper;
mod signer;

use std::env;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use serde::de::DeserializeOwned;
use toprope_core::INSIDE_BINARY;
use toprope_core::protocol::{Channel, InsideRequest};
use toprope_core::text::printable_lines;

pub use gh::opens_pull_request;
pub(crate) use signer::SIGNERS;

use crate::host::{self, steers};
use crate::protocol::ShimRequest;
use crate::{Error, Result};

pub const GH: &str = "gh";
pub(crate) const LFS_AGENT: &str = "toprope-lfs";
pub(crate) const REMOTE_HELPER: &str = "git-remote-toprope";
pub(crate) const UPLOAD_PACK: &str = "toprope-mirror";

/// Acts as the shim that this process was started as, if it was started as one.
pub fn run_if_called() -> Option<ExitCode> {
    let mut argv = env::args_os();
    let name = Path::new(&argv.next()?).file_name()?.to_str()?.to_owned();
    if name == "toprope" || (name != host::DETACHED && !Path::new(&path(&name)).is_symlink()) {
        return None;
    }
    Some(run(&name, &argv.collect::<Vec<_>>()).unwrap_or_else(|error| {
        let message = printable_lines(&error.to_string());
        eprintln!("{}{message}", if message.starts_with("toprope ") { "" } else { "toprope: " });
        ExitCode::FAILURE
    }))
}

fn run(name: &str, arguments: &[OsString]) -> Result<ExitCode> {
    if let Some(signer) = SIGNERS.iter().find(|signer| signer.shim == name) {
        return signer.run(arguments);
    }
    match name {
        host::DETACHED => match host::detach(arguments)? {},
        REMOTE_HELPER => remote_helper::run(&texts(arguments)?),
        LFS_AGENT => lfs::run().map(|()| ExitCode::SUCCESS),
        UPLOAD_PACK => stand_in(&ShimRequest::UploadPack),
        GH if opens_pull_request(arguments) => gh::create(texts(arguments)?),
        GH => Err(become_real(GH, arguments)),
        // Builds and test suites probe for a program this way, which needs no authority.
        program if matches!(arguments, [only] if only == "--version" || only == "--help" || only == "-V") => {
            Err(become_real(program, arguments))
        }
        program => {
            let variables = env::vars_os().filter_map(|(name, value)| {
                Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
            });
            stand_in(&ShimRequest::Host {
                argv: [vec![program.to_owned()], texts(arguments)?].concat(),
                cwd: env::current_dir()?,
                variables: variables.filter(|(name, _)| steers(program, name)).collect(),
            })
        }
    }
}

/// Where a shim is, inside.
pub(crate) fn path(name: &str) -> String {
    Path::new(INSIDE_BINARY).with_file_name(name).to_string_lossy().into_owned()
}

/// A question shows the arguments, so they must be text.
fn texts(arguments: &[OsString]) -> Result<Vec<String>> {
    let refused = |word| {
        Error::Refused(format!(
            "the argument {word:?} is not UTF-8\nhelp: rename the file that it names"
        ))
    };
    arguments.iter().map(|word| word.clone().into_string().map_err(refused)).collect()
}

fn connect() -> Result<Channel> {
    let mut supervisor = Channel::connect_inside()?;
    supervisor.call::<()>(&InsideRequest::Shim)?;
    Ok(supervisor)
}

fn call<T: DeserializeOwned>(request: &ShimRequest) -> Result<T> {
    Ok(connect()?.call(request)?)
}

/// Has a program on the host work on these streams, and gives its exit code.
fn lend_streams(request: &ShimRequest, streams: [BorrowedFd<'_>; 3]) -> Result<i32> {
    let mut supervisor = connect()?;
    supervisor.call::<()>(request)?;
    supervisor.send_streams(streams)?;
    Ok(supervisor.outcome()?)
}

/// The same, as if that program were this one.
fn stand_in(request: &ShimRequest) -> Result<ExitCode> {
    let code =
        lend_streams(request, [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
    Ok(ExitCode::from(u8::try_from(code).unwrap_or(u8::MAX)))
}

/// The program of that name inside the sandbox, which has no authority of the host's.
fn real(program: &str) -> Result<Command> {
    let mut found = which::which_all(program).into_iter().flatten();
    let real = found.find(|found| *found != Path::new(&path(program)));
    let missing = || {
        Error::Refused(format!(
            "`{program}` is not in the sandbox\nhelp: add its folder to `read` under `[sandbox]`"
        ))
    };
    real.map(Command::new).ok_or_else(missing)
}

fn become_real(program: &str, arguments: &[OsString]) -> Error {
    real(program).map_or_else(|error| error, |mut command| command.args(arguments).exec().into())
}

/// What the agent's own git answers. It has said why if it fails.
fn git(arguments: &[&str]) -> Result<String> {
    let output = Command::new("git")
        .args(arguments)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()?;
    match output.status.success() {
        true => Ok(host::text(&output.stdout)),
        false => Err(Error::Refused(format!(
            "`git {}` failed\nhelp: run this on a branch that has a commit",
            arguments.join(" ")
        ))),
    }
}

fn resolve(name: &str) -> Result<String> {
    git(&["rev-parse", "--verify", "--end-of-options", name])
}
