//! A session's audit in one line.

use std::fmt;

use toprope_core::text::count;
use toprope_core::{Effect, EventKind};

use crate::{Error, Session};

#[derive(Default)]
pub(crate) struct Tally {
    allowed: usize,
    approved: usize,
    refused: usize,
    on_host: usize,
    reverted: usize,
    pauses: usize,
}

impl Tally {
    pub fn of(session: &Session) -> Result<Self, Error> {
        let mut tally = Self::default();
        for batch in session.own_events() {
            for entry in batch? {
                *match (entry.event.kind, entry.event.effect) {
                    (EventKind::Revert, _) => &mut tally.reverted,
                    (EventKind::Pause, _) => &mut tally.pauses,
                    (_, Some(Effect::Deny)) => &mut tally.refused,
                    (EventKind::Decision, Some(Effect::Allow)) => &mut tally.allowed,
                    (EventKind::Approval, _) => &mut tally.approved,
                    (EventKind::Host, _) if entry.event.action == "host" => &mut tally.on_host,
                    _ => continue,
                } += 1;
            }
        }
        Ok(tally)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { allowed, approved, refused, .. } = self;
        let rest =
            [(self.on_host, "host command"), (self.reverted, "revert"), (self.pauses, "pause")]
                .map(|(number, noun)| count(number, noun));
        write!(
            f,
            "{allowed} allowed, {approved} approved by a person, {refused} refused, {}",
            rest.join(", ")
        )
    }
}
