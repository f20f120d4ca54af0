//! Sending the audit on from where it was left, at least once. The team server drops repeats.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toprope_core::files::{load_json, save_json};
use toprope_ledger::{Entry, Filter, Ledger};

use crate::wire::{MAX_BATCH, MAX_BODY_BYTES};
use crate::{Error, Team};

/// The last event that was acknowledged.
#[derive(Serialize, Deserialize)]
struct Cursor {
    id: i64,
    hash: String,
}

impl Cursor {
    /// A ledger that was replaced counts from 1 again, and is then sent from its start.
    fn place(&self, ledger: &Ledger) -> Result<i64, Error> {
        let filter = Filter { after: Some(self.id - 1), ..Filter::default() };
        let found = ledger.first_events(&filter, 1)?;
        Ok(if found.first().is_some_and(|entry| entry.hash == self.hash) { self.id } else { 0 })
    }
}

/// Gives `send` what `filter` matches after the cursor in `folder`, and says how many that was.
pub(crate) fn drain(
    ledger: &Ledger,
    folder: &Path,
    mut filter: Filter,
    mut send: impl FnMut(&[Entry]) -> Result<(), Error>,
) -> Result<usize, Error> {
    let _lock = crate::lock(folder)?;
    let path = folder.join("cursor.json");
    // A cursor that a power cut damaged costs repeats, and nothing else.
    if let Ok(Some(cursor)) = load_json::<Cursor>(&path) {
        filter.after = Some(cursor.place(ledger)?);
    }
    let mut sent = 0;
    for batch in ledger.batches(filter) {
        for part in parts(&batch?) {
            send(part)?;
            sent += part.len();
            let cursor = part.last().map(|last| Cursor { id: last.id, hash: last.hash.clone() });
            save_json(&path, &cursor).map_err(Error::at(&path))?;
        }
    }
    Ok(sent)
}

/// Splits a batch into runs that each fit a request, even if every byte needs JSON's longest escape.
fn parts(mut rest: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |Entry { event, project, .. }: &&Entry| {
            let texts = [&event.action, &event.resource, &event.rule, &event.detail, project];
            bytes += 1024 + 6 * texts.iter().map(|text| text.len()).sum::<usize>();
            bytes < MAX_BODY_BYTES
        };
        let length = rest.iter().take(MAX_BATCH).take_while(fits).count();
        rest.split_off(..length.max(1))
    })
}

impl Team {
    /// Sends the events and charges that the server has not acknowledged, and counts the events.
    pub fn upload(&self, ledger: &Ledger) -> Result<usize, Error> {
        let filter = Filter { after: Some(self.enrolment.joined_after), ..Filter::default() };
        let sent = drain(ledger, &self.folder().join("audit"), filter, |entries| {
            self.send_beginnings(ledger, entries)?;
            self.post("events", &entries)
        })?;
        self.send_charges().map(|()| sent)
    }

    /// Makes the next upload start over, for a server that was restored from a backup.
    pub fn rewind(&self) -> Result<(), Error> {
        let folder = self.folder().join("audit");
        let _lock = crate::lock(&folder)?;
        let removed = std::fs::remove_file(folder.join("cursor.json"));
        toprope_core::files::optional(removed).map(drop).map_err(Error::at(&folder))
    }

    /// A session from before the enrolment that goes on is sent whole, or its chain would have a gap.
    fn send_beginnings(&self, ledger: &Ledger, entries: &[Entry]) -> Result<(), Error> {
        let mut seen = HashSet::new();
        for first in entries.iter().filter(|entry| seen.insert(&entry.session_id) && entry.seq > 1)
        {
            let session_id = Some(first.session_id.clone());
            let earlier = Filter { session_id, before: Some(first.id), ..Filter::default() };
            let previous = ledger.last_events(&earlier, 1)?;
            if previous.first().is_some_and(|entry| entry.id <= self.enrolment.joined_after) {
                for batch in ledger.batches(earlier) {
                    parts(&batch?).try_for_each(|part| self.post::<()>("events", &part))?;
                }
            }
        }
        Ok(())
    }
}
