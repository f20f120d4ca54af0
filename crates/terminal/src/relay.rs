//! The thread that moves bytes between the person's terminal and the agent's.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{OptionalActions, tcgetwinsize, tcsetattr, tcsetwinsize};
use signal_hook::SigId;
use signal_hook::consts::{SIGCONT, SIGWINCH};
use toprope_core::Question;
use toprope_core::tail::Tail;

use crate::display::Display;
use crate::pty;
use crate::questions::{OnAnswer, Questions};
use crate::tty::Tty;

const CHUNK: usize = 64 << 10;
/// With this much input unread by the agent, the keyboard waits.
const MOST_UNSENT: usize = 1 << 20;
/// More chunks than a terminal holds, so that a process that lives on cannot delay the end.
const DRAIN_CHUNKS: usize = 64;
/// The kernel ignores a stop in a job that no shell controls, and no continuation follows then.
const STOP_WAIT: Duration = Duration::from_millis(500);

pub enum Order {
    Show(Box<Question>, OnAnswer),
    Withdraw(String),
    Notice(String),
    /// The sender is dropped when the job runs again.
    Suspend(Sender<()>),
    Finish,
}

pub struct Relay {
    display: Display,
    questions: Questions,
    master: OwnedFd,
    /// Keeps the master from reporting a hang-up while no child has the terminal open.
    _slave: OwnedFd,
    unsent: Vec<u8>,
    orders: Receiver<Order>,
    woken: UnixStream,
    continued: Arc<AtomicBool>,
    signals: [SigId; 3],
}

impl Relay {
    pub fn new(
        tty: Tty,
        orders: Receiver<Order>,
        woken: UnixStream,
        wake: &UnixStream,
    ) -> io::Result<(Self, OwnedFd)> {
        let (master, slave) = pty::open()?;
        tcsetattr(&slave, OptionalActions::Now, &tty.found)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let continued = Arc::default();
        let signals = [
            signal_hook::flag::register(SIGCONT, Arc::clone(&continued))?,
            signal_hook::low_level::pipe::register(SIGCONT, wake.try_clone()?)?,
            signal_hook::low_level::pipe::register(SIGWINCH, wake.try_clone()?)?,
        ];
        tty.make_raw(OptionalActions::Now)?;
        let mut relay = Self {
            display: Display::new(tty),
            questions: Questions::default(),
            master,
            _slave: slave.try_clone()?,
            unsent: Vec::new(),
            orders,
            woken,
            continued,
            signals,
        };
        relay.resize()?;
        Ok((relay, slave))
    }

    /// An error means that the person's terminal is gone. Returning then hangs up the agent's too.
    pub fn run(mut self) -> Tail {
        let mut buffer = vec![0; CHUNK];
        while let Ok(true) = self.turn(&mut buffer) {}
        let _ = self.drain(&mut buffer).and_then(|()| self.display.finish());
        self.signals.into_iter().for_each(|signal| {
            signal_hook::low_level::unregister(signal);
        });
        std::mem::take(&mut self.display.tail)
    }

    /// Waits for something to do and does it. Gives `false` at the end.
    fn turn(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let [typed, written, woken] = self.wait()?;
        if typed {
            let input = self.display.tty.read(buffer)?;
            self.unsent.extend(self.questions.input(input, &mut self.display)?);
        }
        if !self.unsent.is_empty() {
            let sent = unless_busy(rustix::io::write(&self.master, &self.unsent))?;
            self.unsent.drain(..sent);
        }
        if written && self.display.has_room() {
            self.relay_output(buffer)?;
        }
        if woken && !self.obey(buffer)? {
            return Ok(false);
        }
        if self.display.banner_until.is_some_and(|until| until <= Instant::now()) {
            self.display.clear_banner()?;
        }
        self.questions.update(&mut self.display)?;
        Ok(true)
    }

    fn wait(&self) -> io::Result<[bool; 3]> {
        let when = |wanted: bool, flags| if wanted { flags } else { PollFlags::empty() };
        let takes_input = self.unsent.len() < MOST_UNSENT || self.display.is_covered();
        let agent = when(self.display.has_room(), PollFlags::IN)
            | when(!self.unsent.is_empty(), PollFlags::OUT);
        let mut sources = [
            PollFd::new(&self.display.tty, when(takes_input, PollFlags::IN)),
            PollFd::new(&self.master, agent),
            PollFd::new(&self.woken, PollFlags::IN),
        ];
        let deadline =
            self.questions.next_change().into_iter().chain(self.display.banner_until).min();
        let timeout = deadline
            .and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
        unless_busy(poll(&mut sources, timeout.as_ref()))?;
        Ok(sources.map(|source| !source.revents().is_empty()))
    }

    /// Gives whether there was any.
    fn relay_output(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let length = unless_busy(rustix::io::read(&self.master, &mut *buffer))?;
        self.display.output(&buffer[..length])?;
        Ok(length > 0)
    }

    fn drain(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        for _ in 0..DRAIN_CHUNKS {
            if !self.relay_output(buffer)? {
                break;
            }
        }
        Ok(())
    }

    /// Attends to signals and orders. Gives `false` at the end.
    fn obey(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let _wakings = self.woken.read(buffer)?;
        if self.continued.swap(false, Ordering::Relaxed) {
            // A shell resets the terminal when a job stops.
            self.display.tty.make_raw(OptionalActions::Now)?;
        }
        while let Ok(order) = self.orders.try_recv() {
            // What the agent wrote before an order is shown before it.
            if self.display.has_room() {
                self.drain(buffer)?;
            }
            match order {
                Order::Show(question, on_answer) => {
                    self.questions.add(*question, on_answer, &self.display)?;
                }
                Order::Withdraw(id) => self.questions.withdraw(&id),
                Order::Notice(text) => {
                    self.questions.update(&mut self.display)?;
                    self.display.notice(&text, true)?;
                }
                Order::Suspend(_done) => self.suspend()?,
                Order::Finish => return Ok(false),
            }
        }
        self.resize()?;
        Ok(true)
    }

    /// The kernel signals the agent only if the size differs.
    fn resize(&mut self) -> io::Result<()> {
        self.display.resize();
        self.questions.redraw();
        Ok(tcsetwinsize(&self.master, tcgetwinsize(&self.display.tty)?)?)
    }

    fn suspend(&mut self) -> io::Result<()> {
        self.questions.put_down();
        self.display.release()?;
        kill_current_process_group(Signal::TSTP)?;
        // Another thread may take the signal, so this one can run on for a moment.
        let deadline = Instant::now() + STOP_WAIT;
        while !self.continued.swap(false, Ordering::Relaxed) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.resize()?;
        self.display.reclaim()
    }
}

fn unless_busy(outcome: rustix::io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        other => Ok(other?),
    }
}
