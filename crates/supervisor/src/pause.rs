//! Freezing the session, for a moment or until a person answers.

use parking_lot::{Condvar, Mutex};
use toprope_core::{Answer, Choice, Event, EventKind, Question, Referee};

use crate::desk::Unanswered;
use crate::{Ending, Error, Session};

/// Counts those who hold the session still. The first freezes it and the last thaws it.
#[derive(Default)]
pub(crate) struct Holds {
    count: Mutex<usize>,
    released: Condvar,
    pauses: Mutex<usize>,
}

/// Every process stays stopped until this is dropped.
#[must_use]
pub(crate) struct Frozen<'a>(&'a Session);

/// A freeze that people see: the session is listed as paused, and the audit says why.
#[must_use]
pub(crate) struct Paused<'a>(Frozen<'a>);

impl Session {
    pub(crate) fn freeze(&self) -> Result<Frozen<'_>, Error> {
        let mut count = self.holds.count.lock();
        // Also when already frozen: a timer can wake a process.
        if let Some(sandbox) = self.running_sandbox() {
            sandbox.freeze()?;
        }
        *count += 1;
        Ok(Frozen(self))
    }

    pub(crate) fn pause(&self, why: &str) -> Result<Paused<'_>, Error> {
        let frozen = self.freeze()?;
        self.record(Event::new(EventKind::Pause, why));
        self.count_pause(1);
        Ok(Paused(frozen))
    }

    pub(crate) fn is_frozen(&self) -> bool {
        *self.holds.count.lock() > 0
    }

    /// Holds the proxy, the gateway and the exec gate while the session is frozen.
    pub(crate) fn wait_while_frozen(&self) {
        self.holds.released.wait_while(&mut self.holds.count.lock(), |count| *count > 0);
    }

    /// Pauses and asks. Gives `None` if the session ends instead: no one can be asked, or the answer is to stop.
    pub(crate) fn pause_and_ask(&self, question: Question) -> Option<Answer> {
        match self.pause(&question.reason) {
            Ok(paused) => paused.ask(question),
            Err(error) => {
                self.fail(&error);
                None
            }
        }
    }

    fn count_pause(&self, change: isize) {
        let mut pauses = self.holds.pauses.lock();
        *pauses = pauses.saturating_add_signed(change);
        let paused = *pauses > 0;
        if let Err(error) = self.update(|record| record.paused = paused) {
            self.fail(&error);
        }
    }
}

impl Paused<'_> {
    /// As [`Session::pause_and_ask`], for a caller with work to do on either side of the question.
    pub(crate) fn ask(&self, question: Question) -> Option<Answer> {
        let session = self.0.0;
        let cause = format!("{} {}: {}", question.action, question.resource, question.reason);
        let why = match session.ask(question) {
            Ok(answer) if answer.choice != Choice::Stop => return Some(answer),
            Ok(answer) => format!("stopped by {}", answer.by),
            Err(Unanswered::NoOneToAsk) => format!("paused with no one to ask ({cause})"),
            Err(unanswered) => unanswered.to_string(),
        };
        session.end(Ending::Halted(why));
        None
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        let session = self.0.0;
        session.count_pause(-1);
        if !session.is_ending() {
            session.record(Event::new(EventKind::Resume, "the pause is over"));
        }
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        let session = self.0;
        let mut count = session.holds.count.lock();
        *count -= 1;
        if *count == 0 {
            // An ending session's processes are killed where they stand; none may run again first.
            if let Some(sandbox) = session.running_sandbox().filter(|_| !session.is_ending()) {
                sandbox.thaw();
            }
            session.holds.released.notify_all();
        }
    }
}
