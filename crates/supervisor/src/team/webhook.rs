//! Telling webhooks that a question waits.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use toprope_core::Question;

use crate::Session;
use crate::desk::MAX_OPEN_QUESTIONS;

const TRIES: u32 = 3;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

impl Session {
    pub(crate) fn announce(&self, question: &Question) {
        for url in self.policy().report_to(|report| &report.webhook) {
            // An agent can raise and drop questions faster than a slow webhook takes them.
            let slot = self.reporting.announcements.clone();
            if Arc::strong_count(&slot) > 2 * MAX_OPEN_QUESTIONS {
                return;
            }
            let (session, question) = (self.handle(), self.redacted(question));
            thread::spawn(move || {
                for attempt in 1..=TRIES {
                    match toprope_team::announce(&url, &session.opened, &question) {
                        Ok(()) => break,
                        Err(error) if attempt == TRIES => session
                            .remark(format!("the webhook was not told of a question: {error}")),
                        Err(_) => thread::sleep(RETRY_INTERVAL * attempt),
                    }
                }
                drop(slot);
            });
        }
    }
}
