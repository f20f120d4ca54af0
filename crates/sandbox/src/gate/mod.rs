//! The exec gate: each program that is about to start is put to a judge.

mod caller;
mod exec;
mod listener;
mod lookup;
mod mount_points;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rustix::io::Errno;

pub use self::exec::{Exec, Program};
use self::listener::{Call, Listener, Reply};
use self::lookup::Lookup;
pub use self::mount_points::MountPoints;
use crate::Process;
use crate::freeze::Freezer;

/// Calls that may wait at once, for a person or for a thaw. Further ones fail.
const MAX_WAITING: usize = 512;

/// Decides what may start.
pub trait ExecGate: Send + Sync {
    /// Whether it passes whatever its arguments are. Most programs do, and start sooner for it.
    fn overlooks(&self, program: &Program) -> bool;

    /// Must not block, since other programs wait their turn.
    fn judge(&self, exec: &Exec) -> Ruling;
}

pub enum Ruling {
    Pass,
    /// Runs on a thread of its own while the process waits. The error is written to the process's stderr.
    Consider(Box<dyn FnOnce() -> Result<(), String> + Send>),
}

pub struct Gate {
    judge: Arc<dyn ExecGate>,
    mount_points: MountPoints,
    freezer: Arc<Freezer>,
    waiting: Arc<()>,
    /// A shell that is refused goes on down `PATH`, and finds the same program again.
    last_refused: Mutex<Option<(i32, Vec<String>)>>,
}

impl Gate {
    pub fn new(judge: Arc<dyn ExecGate>, mount_points: MountPoints, freezer: Arc<Freezer>) -> Self {
        Self {
            judge,
            mount_points,
            freezer,
            waiting: Arc::default(),
            last_refused: Mutex::default(),
        }
    }

    pub fn has_mount_points(&self) -> bool {
        !self.mount_points.is_empty()
    }

    /// Lets a command's own start pass, gives its process, and serves the rest until all that it started has ended.
    pub fn serve(self: &Arc<Self>, listener: OwnedFd) -> io::Result<Process> {
        let listener = Listener::new(listener);
        let first = listener.next().ok_or(Errno::SRCH)?;
        let process = Process::with_id(first.caller.id()).ok_or(Errno::SRCH)?;
        let lookup = Arc::new(Lookup::new(first.caller)?);
        // What a person starts during a pause, to look around, is not held by it.
        let (gate, is_held) = (self.clone(), !self.freezer.is_frozen());
        thread::Builder::new().name("gate".into()).spawn(move || {
            while let Some(call) = listener.next() {
                if is_held { gate.take(call, &lookup) } else { gate.answer(call, &lookup) }
            }
        })?;
        first.reply(Reply::Continue);
        Ok(process)
    }

    fn take(self: &Arc<Self>, call: Call, lookup: &Arc<Lookup>) {
        if self.freezer.is_frozen() {
            let lookup = lookup.clone();
            return self.aside(move |gate| {
                gate.freezer.wait_until_thawed();
                gate.answer(call, &lookup);
            });
        }
        self.answer(call, lookup);
    }

    fn answer(self: &Arc<Self>, call: Call, lookup: &Lookup) {
        let reply = match call.number {
            libc::SYS_execve | libc::SYS_execveat => return self.answer_exec(call, lookup),
            libc::SYS_chroot => {
                lookup.note_chroot();
                Reply::Continue
            }
            _ => self.mount_points.answer(&call, lookup),
        };
        call.reply(reply);
    }

    fn answer_exec(self: &Arc<Self>, call: Call, lookup: &Lookup) {
        let exec = match Exec::read(&call, lookup, |program| self.judge.overlooks(program)) {
            Ok(Some(exec)) => exec,
            Ok(None) => return call.reply(Reply::Continue),
            Err(errno) => return call.reply(Reply::Fail(errno)),
        };
        let Ruling::Consider(consider) = self.judge.judge(&exec) else {
            return call.reply(Reply::Continue);
        };
        let attempt = Some((exec.pid, exec.argv));
        if *self.last_refused.lock() == attempt {
            return call.reply(Reply::Fail(Errno::PERM));
        }
        self.aside(move |gate| {
            let outcome = consider();
            gate.freezer.wait_until_thawed();
            let Err(reason) = outcome else { return call.reply(Reply::Continue) };
            *gate.last_refused.lock() = attempt;
            if call.is_waiting() {
                // The refusal stands whether or not the process can be told why.
                let _ = call.caller.tell(&reason);
            }
            call.reply(Reply::Fail(Errno::PERM));
        });
    }

    /// If there is no thread for it, the work is dropped, and with it the call, which then fails.
    fn aside(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        if Arc::strong_count(&self.waiting) <= MAX_WAITING {
            let (gate, place) = (self.clone(), self.waiting.clone());
            let _ = thread::Builder::new().spawn(move || (work(&gate), drop(place)));
        }
    }
}
