//! The line that says what takes so long.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use rustix::process::getpgrp;
use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp};

const TICK: Duration = Duration::from_secs(1);
const CLEAR_LINE: &str = "\x1b[K";

/// Does `work`. If that takes over a second and stderr is a terminal, says there what it is `doing` until it is done.
pub fn patiently<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let mut is_shown = false;
    // The cursor goes back to the start, so that whatever is printed next replaces the line.
    let result = each_second(
        |seconds| is_shown |= draw(&format!("toprope: {doing}… {seconds} s{CLEAR_LINE}\r")),
        work,
    );
    if is_shown {
        draw(CLEAR_LINE);
    }
    result
}

/// Calls `tick` with 1, 2 and so on, for as long as `work` goes on.
pub fn each_second<T>(tick: impl FnMut(u64) + Send, work: impl FnOnce() -> T) -> T {
    let (done, waiting) = channel::<()>();
    let count = move || {
        (1..)
            .take_while(|_| waiting.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout))
            .for_each(tick)
    };
    thread::scope(|scope| {
        // The work matters more than the ticks.
        let _ = thread::Builder::new().spawn_scoped(scope, count);
        let _done = done;
        work()
    })
}

/// Leaves the terminal alone in a background job, and while a pager or a password prompt has it.
fn draw(text: &str) -> bool {
    let mut stderr = io::stderr();
    tcgetpgrp(&stderr).map_or(true, |group| group == getpgrp())
        && tcgetattr(&stderr).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ECHO))
        && stderr.write_all(text.as_bytes()).is_ok()
}
