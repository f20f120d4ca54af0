//! One run of a session: from the start of its command to its end.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use toprope_core::protocol::CONTROL_SOCKET;
use toprope_core::tail::Tail;
use toprope_core::{Event, EventKind, Mount};
use toprope_sandbox::{Child, Namespaces, Status};
use toprope_terminal::{Terminal, each_second, patiently};

use crate::streams::Streams;
use crate::withheld::Ended;
use crate::{Error, Session};

/// The exit code of a session that was stopped, or that paused with no one to ask.
const HALTED: i32 = 123;
const FAILED: i32 = 125;

pub(crate) const FORWARDED_SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

pub struct Launch {
    pub argv: Vec<OsString>,
    /// Whether to relay a terminal; see [`crate::has_terminal`].
    pub terminal: bool,
    pub timeout: Option<Duration>,
    /// Made early, so that the kernel's work overlaps ours.
    pub namespaces: Namespaces,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// By a person, or for want of one.
    Halted(String),
    /// toprope could not go on enforcing.
    Failed(String),
}

impl Ending {
    pub fn code(&self) -> i32 {
        match self {
            Self::Exited(code) => *code,
            Self::Halted(_) => HALTED,
            Self::Failed(_) => FAILED,
        }
    }
}

pub struct Outcome {
    pub ending: Ending,
    /// What was refused or withheld, a line each.
    pub remarks: Vec<String>,
}

impl Session {
    /// Runs a command to its end. An error means that it never started.
    pub fn run(&self, launch: Launch) -> Result<Outcome, Error> {
        let signals = Signals::new(FORWARDED_SIGNALS)?;
        let command = launch.argv.join(" ".as_ref()).to_string_lossy().into_owned();
        let (child, streams) = self.start(launch).inspect_err(|_| self.shut_down())?;
        let child = Arc::new(child);
        self.forward(signals, child.clone());
        let code = self.wait_for(&child);
        self.wind_up();
        let ending = self.ending.get_or_init(|| Ending::Exited(code)).clone();
        self.shut_down();
        self.close_gateway();
        let finished = patiently("recording the work", || self.finish(&ending));
        self.read_output(&command, streams, ending == Ending::Exited(code) && code != 0);
        let ending = finished.map_or_else(|error| Ending::Failed(error.to_string()), |()| ending);
        Ok(Outcome { ending, remarks: self.remarks.lock().clone() })
    }

    fn read_output(&self, command: &str, streams: Streams, failed: bool) {
        let tails = streams.finish();
        let tails = tails.iter().chain(self.terminal.get().and_then(Terminal::last_output));
        let output = Vec::from_iter(tails.map(Tail::text)).join("\n");
        self.remark_on_withheld(&Ended { command, cwd: &self.opened.cwd, output: &output, failed });
    }

    fn start(
        &self,
        Launch { argv, terminal, timeout, namespaces }: Launch,
    ) -> Result<(Child, Streams), Error> {
        let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let mut plan = self.base_plan(argv)?;
        let relayed = terminal.then(|| self.open_terminal()).transpose()?;
        if let Some(relayed) = &relayed {
            // `tty` and `ttyname` look for the terminal under `/dev`.
            let name = rustix::termios::ttyname(relayed, Vec::new()).map_err(io::Error::from)?;
            plan.mounts.push(Mount::writable(&*name.to_string_lossy(), "/dev/console"));
        }
        let argv = self.confine(namespaces, plan)?;
        self.update(|record| {
            (record.ended, record.exit_code, record.paused) = (None, None, false);
            if record.command.is_empty() {
                record.command.clone_from(&words);
            }
        })?;
        let shown = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        self.try_record(&Event {
            resource: shown,
            ..Event::new(EventKind::Start, self.opened.profile.to_string())
        })?;
        self.set_limits(None, timeout)?;
        self.announcing("preparing the files", || self.start_watching())?;
        self.serve_control()?;
        self.start_reporting();
        let streams = Streams::tapped(relayed)?;
        let child = self.spawn_inside(argv, Vec::new(), streams.get(), terminal)?;
        self.grants.set_agent(child.process());
        Ok((child, streams))
    }

    fn open_terminal(&self) -> Result<OwnedFd, Error> {
        let (terminal, relayed) = Terminal::open()?;
        self.terminal.get_or_init(|| terminal);
        Ok(relayed)
    }

    /// A command that is frozen or gone cannot act on a signal, so then it ends the session.
    fn forward(&self, mut signals: Signals, child: Arc<Child>) {
        let session = self.handle();
        std::thread::spawn(move || {
            for signal in &mut signals {
                match child.process().is_alive() && !session.is_frozen() {
                    _ if session.is_ending() => {
                        _ = signal_hook::low_level::emulate_default_handler(signal)
                    }
                    true => child.signal(signal),
                    false => session.end(Ending::Exited(128 + signal)),
                }
            }
        });
    }

    fn wait_for(&self, child: &Child) -> i32 {
        // It may have been ended while the command was starting.
        if self.is_ending() {
            self.kill();
        }
        loop {
            match (child.wait(), self.terminal.get()) {
                (Status::Exited(code), _) => return code,
                (Status::Stopped, Some(terminal)) => {
                    terminal.suspend();
                    child.signal(SIGCONT);
                }
                (Status::Stopped, None) => {}
            }
        }
    }

    /// What must happen once the command is gone, while a person can still be asked.
    fn wind_up(&self) {
        self.kill();
        if let Err(error) = self.announcing("checking the last changes", || self.stop_watching()) {
            self.fail(&error);
        }
        self.desk.withdraw_all().iter().for_each(|id| self.take_down(id));
        self.turn_ended();
    }

    /// As [`patiently`], while the terminal is the command's: one notice, unless a question is the delay.
    fn announcing<T>(&self, doing: &str, work: impl FnOnce() -> T) -> T {
        let Some(terminal) = self.terminal.get() else { return work() };
        let announce = |seconds| {
            if seconds == 1 && self.desk.pending().is_empty() {
                terminal.notice(&format!("{doing}…"));
            }
        };
        each_second(announce, work)
    }

    fn finish(&self, ending: &Ending) -> Result<(), Error> {
        self.workspace.finish()?.into_iter().for_each(|remark| self.remark(remark));
        let unlanded = self.workspace.had_unlanded_work()?;
        let detail = match ending {
            Ending::Exited(code) => format!("exit code {code}"),
            Ending::Halted(why) | Ending::Failed(why) => why.clone(),
        };
        self.try_record(&Event::new(EventKind::End, detail))?;
        self.update(|record| {
            (record.ended, record.exit_code) = (Some(Timestamp::now()), Some(ending.code()));
            (record.paused, record.unlanded) = (false, unlanded);
        })
    }

    /// Ends the session from any thread, and keeps its work. The first cause stands.
    pub(crate) fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
        self.kill();
        self.desk.close().iter().for_each(|id| self.take_down(id));
    }

    /// Ends the session because a control can no longer be kept.
    pub(crate) fn fail(&self, error: &Error) {
        self.end(Ending::Failed(error.to_string()));
    }

    pub(crate) fn is_ending(&self) -> bool {
        self.ending.get().is_some()
    }

    fn shut_down(&self) {
        self.end(Ending::Exited(FAILED));
        self.dismiss_watcher();
        self.stop_network();
        if let Some(terminal) = self.terminal.get() {
            terminal.finish();
        }
    }

    /// Gives up being the session's supervisor, once requests in progress are answered.
    pub fn close(&self) {
        let _ = std::fs::remove_file(self.dir.join(CONTROL_SOCKET));
        let _no_request = self.serving.write();
        self.lock.lock().take();
        self.report_last();
    }
}
