//! A server that is a process, on the host or in the sandbox.

use std::io::{self, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, channel, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use serde_json::Value;

use super::switchboard::Switchboard;
use super::{Failure, Transport};
use crate::launch::Program;
use crate::{Warden, wire};

const MAX_UNSENT_MESSAGES: usize = 256;
/// How long a server has to exit by itself, and to say why it did.
const GRACE: Duration = Duration::from_millis(500);

pub struct Stdio {
    /// A thread does the writing, as a server may stop reading. `None` closes its input.
    outbox: SyncSender<Option<Value>>,
    child: Mutex<Option<Child>>,
    board: Arc<Switchboard>,
}

impl Stdio {
    pub fn start(
        program: &Program,
        warden: &dyn Warden,
        board: &Arc<Switchboard>,
    ) -> Result<Self, Failure> {
        Self::spawn(program, warden, board).map_err(|error| {
            let name = program.argv.first().map(String::as_str).unwrap_or_default();
            Failure::Broken(format!("cannot be started as `{name}`: {error}"))
        })
    }

    fn spawn(program: &Program, warden: &dyn Warden, board: &Arc<Switchboard>) -> io::Result<Self> {
        let ((stdin, mut input), (output, stdout), (log, stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let streams: [OwnedFd; 3] = [stdin.into(), stdout.into(), stderr.into()];
        let child = match (&program.host_folder, program.argv.as_slice()) {
            (Some(folder), [name, args @ ..]) => {
                std::fs::create_dir_all(folder)?;
                let [stdin, stdout, stderr] = streams;
                let mut command = toprope_core::programs::command(name);
                command.args(args).envs(program.variables.iter().cloned()).current_dir(folder);
                Some(command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()?)
            }
            _ => warden.spawn_inside(&program.argv, &program.variables, streams).map(|()| None)?,
        };

        let (outbox, unsent) = sync_channel(MAX_UNSENT_MESSAGES);
        thread::spawn(move || {
            let mut messages = unsent.into_iter().map_while(|message: Option<Value>| message);
            messages.try_for_each(|message| input.write_all(&wire::line_of(&message)))
        });
        let (logger, (logging, log_ended)) = (board.clone(), channel::<()>());
        thread::spawn(move || {
            let mut log = BufReader::new(log);
            while let Ok(Some(line)) = wire::read_line(&mut log) {
                logger.log(&line);
            }
            drop(logging);
        });
        let (listener, replies) = (board.clone(), outbox.clone());
        thread::spawn(move || {
            let failure = listen(BufReader::new(output), &listener, &replies).err();
            listener.close(failure.unwrap_or_else(|| {
                let _ = log_ended.recv_timeout(GRACE);
                Failure::Broken(format!("exited{}", listener.last_words()))
            }));
        });
        Ok(Self { outbox, child: Mutex::new(child), board: board.clone() })
    }
}

fn listen(
    mut output: impl io::BufRead,
    board: &Switchboard,
    replies: &SyncSender<Option<Value>>,
) -> Result<(), Failure> {
    let unreadable = |error| Failure::Broken(format!("cannot be read: {error}"));
    while let Some(line) = wire::read_line(&mut output).map_err(unreadable)? {
        // Many servers print a banner or a log among their messages.
        if !line.trim_ascii_start().starts_with(b"{\"")
            && !line.windows(7).any(|word| word == b"jsonrpc")
        {
            board.log(&line);
        } else if let Some(reply) = board.deliver(&line)? {
            let _ = replies.try_send(Some(reply));
        }
    }
    Ok(())
}

impl Transport for Stdio {
    fn send(&self, message: Value, _: Option<&Value>) {
        if let Err(std::sync::mpsc::TrySendError::Full(_)) = self.outbox.try_send(Some(message)) {
            self.board.close(Failure::Broken("has stopped reading its input".into()));
        }
    }

    fn close(&self) {
        let _ = self.outbox.try_send(None);
        let Some(mut child) = self.child.lock().take() else { return };
        let (leader, deadline) = (Pid::from_child(&child), Instant::now() + GRACE);
        // It is not reaped until its group is killed, so the group's id cannot be another's by then.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while matches!(waitid(WaitId::Pid(leader), peek), Ok(None)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
        let _ = kill_process_group(leader, Signal::KILL);
        let _ = child.kill();
        let _ = child.wait();
    }
}
