//! Starting a command. Its keeper leads its session as a shell would, so that Ctrl-Z can stop it, and reports on it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, WaitOptions, getpid, setpgid, setsid, waitpid};

use super::restrict::{Access, restrict};
use super::root::Root;
use super::streams::Stream;
use super::{exit, filter};
use crate::error::{During, Error, checked};
use crate::wire::{self, Launch, Report};

/// Forks a keeper, and gives its id.
pub fn start(
    launch: &Launch,
    [reports, streams @ ..]: [OwnedFd; 4],
    root: &Root,
) -> Result<i32, Error> {
    if let Some(keeper) = fork().during("start a process")? {
        return Ok(keeper.as_raw_pid());
    }
    let reports = UnixStream::from(reports);
    let last = keep(launch, &reports, streams, root).unwrap_or_else(Report::Failed);
    exit(wire::send(&reports, &last, &[]).is_err().into())
}

fn keep(
    launch: &Launch,
    reports: &UnixStream,
    streams: [OwnedFd; 3],
    root: &Root,
) -> Result<Report, Error> {
    // SAFETY: sets dispositions, not handlers. The second lets a background process hand the terminal over.
    unsafe {
        (libc::signal(libc::SIGCHLD, libc::SIG_DFL), libc::signal(libc::SIGTTOU, libc::SIG_IGN))
    };
    setsid().during("start a session")?;
    let [input, output, errors] =
        streams.map(|it| Stream::new(it, root).during("take its streams"));
    let streams = [input?, output?, errors?];
    let inside = streams.each_ref().map(|stream| &stream.inside);
    let terminal = inside.into_iter().find(|it| launch.terminal && rustix::termios::isatty(it));
    terminal.map(rustix::process::ioctl_tiocsctty).transpose().during("take its terminal")?;
    let (started, failure) = UnixStream::pair()?;
    let Some(command) = fork().during("start a process")? else {
        let Err(error) = become_command(launch, reports, inside, terminal, root.access());
        exit(wire::send(&failure, &error, &[]).is_err().into())
    };
    drop(failure);
    // A pipe that is held here would not close when the command closes it.
    let stand_ins: Vec<_> = streams.into_iter().filter(Stream::is_stand_in).collect();
    if let Ok((error, _)) = wire::receive(&started) {
        return Err(error);
    }
    wire::send(reports, &Report::Started, &[])?;
    loop {
        let Some((_, status)) =
            waitpid(Some(command), WaitOptions::UNTRACED).during("wait for a process")?
        else {
            continue;
        };
        match status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)) {
            Some(code) => {
                stand_ins.into_iter().for_each(Stream::hand_back);
                return Ok(Report::Exited(code));
            }
            None => wire::send(reports, &Report::Stopped, &[])?,
        }
    }
}

fn become_command(
    launch: &Launch,
    reports: &UnixStream,
    [input, output, errors]: [&OwnedFd; 3],
    terminal: Option<&OwnedFd>,
    access: &Access,
) -> Result<std::convert::Infallible, Error> {
    setpgid(None, None).during("start a process group")?;
    terminal
        .map(|terminal| rustix::termios::tcsetpgrp(terminal, getpid()))
        .transpose()
        .during("take its terminal")?;
    // SAFETY: sets a disposition, not a handler.
    unsafe { libc::signal(libc::SIGTTOU, libc::SIG_DFL) };
    let streams = rustix::stdio::dup2_stdin(input).and(rustix::stdio::dup2_stdout(output));
    streams.and(rustix::stdio::dup2_stderr(errors)).during("take its streams")?;
    // SAFETY: takes no pointers. Whatever toprope's own caller left open could lead to the host's files.
    checked(unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC)
    })?;
    rustix::process::chdir(&launch.cwd).during(format_args!("enter `{}`", launch.cwd.display()))?;

    let (name, arguments) =
        launch.argv.split_first().ok_or_else(|| Error::NoProgram(String::new()))?;
    let shown = name.to_string_lossy().into_owned();
    let program = find(name, launch).ok_or_else(|| Error::NoProgram(shown.clone()))?;
    restrict(access)?;
    let listener = filter::install(launch.mount_points).during("apply seccomp")?;
    wire::send(reports, &Report::Confined, &[listener.as_fd()])?;
    let mut command = std::process::Command::new(program);
    let cause = command
        .arg0(name)
        .args(arguments)
        .env_clear()
        .envs(launch.variables.iter().cloned())
        .exec();
    Err(Error::Start { program: shown, cause: cause.to_string() })
}

/// The search is done here, so that the gate's first notification is the only one for the command itself.
fn find(name: &OsStr, launch: &Launch) -> Option<PathBuf> {
    let (_, path) = launch.variables.iter().find(|(variable, _)| variable == "PATH")?;
    match name.as_encoded_bytes().contains(&b'/') {
        true => Path::new(name).exists().then(|| name.into()),
        false => which::which_in(name, Some(path), &launch.cwd).ok(),
    }
}

fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the sandbox's first process and its keepers have one thread each.
    let id = checked(unsafe { libc::fork() })?;
    Ok(Pid::from_raw(i32::try_from(id).map_err(io::Error::other)?))
}
