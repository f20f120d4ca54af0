//! `toprope exec` in a running session: the supervisor starts the command on the caller's own streams.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;
use std::thread;

use signal_hook::consts::{SIGCONT, SIGHUP};
use signal_hook::iterator::Signals;
use toprope_core::protocol::{Channel, Request};
use toprope_core::{Event, EventKind, Referee};
use toprope_sandbox::Status;
use toprope_terminal::Terminal;

use crate::run::FORWARDED_SIGNALS;
use crate::streams::Streams;
use crate::{Error, Session};

/// Runs a command through a supervisor's channel, and gives its exit code.
pub fn exec_in_running(
    mut channel: Channel,
    argv: Vec<OsString>,
    terminal: bool,
) -> Result<i32, Error> {
    let mut signals = Signals::new(FORWARDED_SIGNALS)?;
    channel.call::<()>(&Request::Exec {
        argv: argv.into_iter().map(OsString::into_vec).collect(),
        terminal,
    })?;
    let (_terminal, relayed) = terminal.then(Terminal::open).transpose()?.unzip();
    let streams = Streams::new(relayed)?;
    channel.send_streams(streams.get())?;
    let forward = Channel::new(channel.stream().try_clone()?);
    thread::spawn(move || signals.forever().try_for_each(|signal| forward.send(&signal)));
    Ok(channel.outcome()?)
}

impl Session {
    pub(crate) fn serve_exec(
        &self,
        channel: Channel,
        argv: Vec<Vec<u8>>,
        terminal: bool,
    ) -> io::Result<()> {
        channel.reply(Ok::<_, Error>(()))?;
        let streams = channel.receive_streams()?;
        let resource = String::from_utf8_lossy(&argv.join(&b' ')).into_owned();
        self.record(Event { resource, ..Event::new(EventKind::Start, "exec") });
        let argv = argv.into_iter().map(OsString::from_vec).collect();
        let child = match self.spawn_inside(
            argv,
            Vec::new(),
            streams.each_ref().map(AsFd::as_fd),
            terminal,
        ) {
            Ok(child) => Arc::new(child),
            Err(error) => return channel.reply(Err::<(), _>(error)),
        };
        drop(streams);
        let (mut signals, signalled) = (Channel::new(channel.stream().try_clone()?), child.clone());
        thread::spawn(move || {
            while let Ok(signal) = signals.receive() {
                signalled.signal(signal);
            }
            signalled.signal(SIGHUP);
        });
        loop {
            match child.wait() {
                Status::Exited(code) => break channel.reply(Ok::<_, Error>(code)),
                // No shell stands behind this command to continue it.
                Status::Stopped if terminal => child.signal(SIGCONT),
                Status::Stopped => {}
            }
        }
    }
}
