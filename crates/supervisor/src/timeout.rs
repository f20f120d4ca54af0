//! `--timeout`: a limit on one run's time, which pauses the session as a budget does.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toprope_core::{Choice, Question, QuestionKind};

use crate::Session;

/// The deadline in force. A timer that wakes to another one has been replaced.
#[derive(Default)]
pub(crate) struct Timeout(Mutex<Option<Instant>>);

impl Session {
    pub(crate) fn set_timeout(&self, limit: Duration) {
        let deadline = Instant::now().checked_add(limit);
        *self.timeout.0.lock() = deadline;
        let session = self.handle();
        std::thread::spawn(move || {
            std::thread::sleep(limit);
            if *session.timeout.0.lock() != deadline {
                return;
            }
            let shown = format!("{:#}", jiff::SignedDuration::try_from(limit).unwrap_or_default());
            session.pause_and_ask(Question {
                rule: "--timeout".into(),
                reason: "the session has used its time".into(),
                ..Question::new(
                    QuestionKind::Pause,
                    "timeout",
                    shown,
                    &[Choice::GoOn, Choice::Stop],
                )
            });
        });
    }
}
