//! Waiting for a condition rather than for a time.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough for an agent to start on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);
const LONGEST_NAP: Duration = Duration::from_millis(250);

/// Gives the first value that `probe` finds, or panics naming `what`.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(probe) else { panic!("waited in vain for {what}") };
    found
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        let waited = start.elapsed();
        if found.is_some() || waited > PATIENCE {
            return found;
        }
        thread::sleep((waited / 5).clamp(Duration::from_millis(1), LONGEST_NAP));
    }
}
