//! The hash chain of a session's events, and checking it.

use std::path::Path;

use rusqlite::{Connection, params};
use serde::Serialize;

use crate::audit::COLUMNS;
use crate::{Entry, Fault, Ledger, Result};

impl Entry {
    /// What `hash` must be, given that of the session's event before, or `""` for its first.
    pub fn digest(&self, previous: &str) -> String {
        let event = &self.event;
        let fields = [
            previous,
            &self.session_id,
            &self.seq.to_string(),
            &event.time.as_microsecond().to_string(),
            &self.project,
            &self.session,
            event.kind.into(),
            &event.action,
            &event.resource,
            event.effect.map_or("", Into::into),
            &event.rule,
            &event.detail,
            event.approver.as_deref().unwrap_or(""),
            &self.user,
            &self.policy_hash,
        ];
        let mut hasher = blake3::Hasher::new();
        for field in fields {
            hasher.update(&(field.len() as u64).to_le_bytes()).update(field.as_bytes());
        }
        hasher.finalize().to_hex().to_string()
    }
}

/// The first thing that is wrong with a chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    #[error("event {0} was changed")]
    Changed(i64),
    #[error("event {0} is missing")]
    Missing(i64),
    #[error("the events after {0} were cut off")]
    Cut(i64),
    #[error("the session's record is missing, or does not end where its events do")]
    WrongHead,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ChainReport {
    pub session: String,
    pub session_id: String,
    /// How many events hold, from the first on.
    pub events: i64,
    /// The hash of the last of those.
    pub head: String,
    pub flaw: Option<Flaw>,
}

impl Ledger {
    /// Checks the chains of a project, of one session, or all. Removed sessions count.
    pub fn verify(
        &self,
        project: Option<&Path>,
        session_id: Option<&str>,
    ) -> Result<Vec<ChainReport>> {
        self.read(|db| {
            // One snapshot, so that a running session's new events do not look like a flaw.
            let db = db.unchecked_transaction()?;
            // Events count too, or deleting a session's row would hide its chain.
            let mut chains = db.prepare(
                "WITH chosen(id) AS (
                   SELECT id FROM sessions WHERE ifnull(project = ?1, true) AND ?2 IS NULL
                   UNION SELECT session_id FROM events WHERE ifnull(project = ?1, true) AND ?2 IS NULL
                   UNION SELECT ?2 WHERE ?2 IS NOT NULL)
                 SELECT id, ifnull(record ->> 'name', id), ifnull(chain_length, 0), ifnull(chain_head, '')
                 FROM chosen LEFT JOIN sessions USING (id) ORDER BY sessions.rowid",
            )?;
            let rows = chains
                .query_map(params![project.map(Path::to_string_lossy), session_id], |row| {
                    row.try_into()
                })?;
            rows.map(|row| check(&db, row?)).collect()
        })
    }
}

fn check(
    db: &Connection,
    (session_id, session, length, head): (String, String, i64, String),
) -> Result<ChainReport, Fault> {
    let mut query = db.prepare_cached(&format!(
        "SELECT {COLUMNS} FROM events WHERE session_id = ?1 ORDER BY id"
    ))?;
    let mut rows = query.query([&session_id])?;
    let mut report =
        ChainReport { session, session_id, events: 0, head: String::new(), flaw: None };
    while let Some(row) = rows.next()? {
        let seq = report.events + 1;
        match Entry::from_row(row) {
            Ok(entry) if entry.seq > seq => report.flaw = Some(Flaw::Missing(seq)),
            Ok(entry) if entry.seq == seq && entry.digest(&report.head) == entry.hash => {
                (report.events, report.head) = (seq, entry.hash);
                continue;
            }
            _ => report.flaw = Some(Flaw::Changed(seq)),
        }
        return Ok(report);
    }
    if report.events < length {
        report.flaw = Some(Flaw::Cut(report.events));
    } else if report.events > length || report.head != head {
        report.flaw = Some(Flaw::WrongHead);
    }
    Ok(report)
}
