//! The agent's own terminal, relayed to the person's, and the overlay that asks questions on it.

pub mod diff;
mod display;
mod escape;
mod keys;
mod mirror;
mod modes;
mod notify;
mod overlay;
mod progress;
mod prompt;
pub mod pty;
mod questions;
mod relay;
mod tty;

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use toprope_core::tail::Tail;
use toprope_core::{Choice, Question};

pub use progress::{each_second, patiently};
pub use prompt::choose;

use crate::relay::{Order, Relay};
use crate::tty::Tty;

/// A running relay. Dropping it gives the person's terminal back as it was.
pub struct Terminal {
    orders: Sender<Order>,
    wake: UnixStream,
    relay: Mutex<Option<JoinHandle<Tail>>>,
    last_output: OnceLock<Tail>,
}

impl Terminal {
    /// Takes over the terminal that one of our streams is, and makes another like it for a child,
    /// which should start a session of its own with that as its controlling terminal.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let (orders, taken) = mpsc::channel();
        let (wake, woken) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        let (relay, child_side) = Relay::new(Tty::find()?, taken, woken, &wake)?;
        let relay = thread::Builder::new().name("terminal".into()).spawn(|| relay.run())?;
        Ok((
            Self { orders, wake, relay: Mutex::new(Some(relay)), last_output: OnceLock::new() },
            child_side,
        ))
    }

    /// Asks a question, after those that wait already. `on_answer` runs on a thread of its own.
    pub fn show(
        &self,
        question: Question,
        on_answer: impl FnOnce(Choice, Option<String>) + Send + 'static,
    ) {
        self.order(Order::Show(Box::new(question), Box::new(on_answer)));
    }

    /// Takes a question away, if it is still there.
    pub fn withdraw(&self, id: &str) {
        self.order(Order::Withdraw(id.to_owned()));
    }

    /// Tells the person something, without taking the keyboard.
    pub fn notice(&self, text: &str) {
        self.order(Order::Notice(text.to_owned()));
    }

    /// Gives the terminal back and stops this job, as Ctrl-Z does. Returns once it is continued.
    pub fn suspend(&self) {
        let (done, wait) = mpsc::channel();
        self.order(Order::Suspend(done));
        let _ = wait.recv();
    }

    /// Shows what the child wrote last, and gives the terminal back.
    pub fn finish(&self) {
        self.order(Order::Finish);
        if let Some(relay) = self.relay.lock().take() {
            self.last_output.get_or_init(|| relay.join().unwrap_or_default());
        }
    }

    /// The end of what the child wrote, once the relay has finished.
    pub fn last_output(&self) -> Option<&Tail> {
        self.last_output.get()
    }

    /// Does nothing once the relay has ended.
    fn order(&self, order: Order) {
        if self.orders.send(order).is_ok() {
            let _ = (&self.wake).write(&[0]);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.finish();
    }
}
