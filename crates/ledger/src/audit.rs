//! Writing and querying events.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{OptionalExtension, Row, params, params_from_iter};
use serde::{Deserialize, Serialize};
use toprope_core::{Effect, Event, EventKind, SessionRecord};

use crate::{Ledger, LedgerError, Result, converted, time_at};

/// The most that is kept of one field of an event.
const MAX_FIELD_BYTES: usize = 64 << 10;
/// How many events [`Ledger::batches`] gives at a time.
const BATCH: usize = 1000;

pub(crate) const COLUMNS: &str = "id, session_id, seq, time, project, session, kind, action, \
    resource, effect, rule, detail, approver, user, policy_hash, hash";

/// An event as the audit holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub event: Event,
    /// The session's name.
    pub session: String,
    pub session_id: String,
    pub project: String,
    pub user: String,
    pub policy_hash: String,
    /// Its place in this machine's ledger. Later events have higher ids.
    pub id: i64,
    /// Its place in the session's chain, from 1.
    pub seq: i64,
    /// See [`Entry::digest`].
    pub hash: String,
}

impl Entry {
    pub(crate) fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let effect = row.get_ref(9)?.as_str_or_null()?.map(str::parse).transpose();
        Ok(Self {
            id: row.get(0)?,
            session_id: row.get(1)?,
            seq: row.get(2)?,
            project: row.get(4)?,
            session: row.get(5)?,
            event: Event {
                time: time_at(row, 3)?,
                kind: converted(6, row.get_ref(6)?.as_str()?.parse())?,
                action: row.get(7)?,
                resource: row.get(8)?,
                effect: converted(9, effect)?,
                rule: row.get(10)?,
                detail: row.get(11)?,
                approver: row.get(12)?,
            },
            user: row.get(13)?,
            policy_hash: row.get(14)?,
            hash: row.get(15)?,
        })
    }
}

/// Which events to read. Every field that is set must match.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub project: Option<PathBuf>,
    pub session_id: Option<String>,
    pub kind: Option<EventKind>,
    pub effect: Option<Effect>,
    pub action: Option<String>,
    /// Occurs in the resource, the rule or the detail, in either case.
    pub text: Option<String>,
    pub since: Option<Timestamp>,
    /// Only ids above this one.
    pub after: Option<i64>,
    /// Only ids below this one.
    pub before: Option<i64>,
}

impl Filter {
    /// The query from `FROM` on, and its values.
    fn sql(&self) -> (String, Vec<Value>) {
        let text = |text: &str| Value::Text(text.to_owned());
        let terms = [
            ("project = ?", self.project.as_ref().map(|path| text(&path.to_string_lossy()))),
            ("session_id = ?", self.session_id.as_deref().map(text)),
            ("kind = ?", self.kind.map(|kind| text(kind.into()))),
            ("effect = ?", self.effect.map(|effect| text(effect.into()))),
            ("action = ?", self.action.as_deref().map(text)),
            (
                r"resource || ' ' || rule || ' ' || detail LIKE ? ESCAPE '\'",
                self.text.as_deref().map(|part| text(&containing(part))),
            ),
            ("time >= ?", self.since.map(|time| time.as_microsecond().into())),
            ("id > ?", self.after.map(Value::from)),
            ("id < ?", self.before.map(Value::from)),
        ];
        let mut sql = format!("FROM events {}", self.narrowest_index());
        let mut values = Vec::new();
        for (term, value) in terms.into_iter().filter_map(|(term, value)| Some((term, value?))) {
            sql = format!("{sql} AND {term}");
            values.push(value);
        }
        (sql, values)
    }

    /// SQLite has no statistics to choose by.
    fn narrowest_index(&self) -> &'static str {
        if self.kind.is_some_and(|kind| kind != EventKind::Decision) {
            "INDEXED BY by_kind WHERE kind <> 'decision'"
        } else if self.effect.is_some_and(|effect| effect != Effect::Allow) {
            "INDEXED BY by_effect WHERE effect <> 'allow'"
        } else if self.session_id.is_some() {
            "INDEXED BY by_session WHERE true"
        } else {
            "WHERE true"
        }
    }
}

fn containing(part: &str) -> String {
    format!("%{}%", part.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

impl Ledger {
    /// Adds an event to the chain of a session that was inserted, with its secrets taken out.
    pub fn append(&self, session: &SessionRecord, event: &Event) -> Result<()> {
        self.append_all(session, std::slice::from_ref(event))
    }

    /// As [`Self::append`], for several events in one step.
    pub fn append_all(&self, session: &SessionRecord, events: &[Event]) -> Result<()> {
        let entries: Vec<_> = events.iter().map(|event| self.entry(session, event)).collect();
        self.write(|db| {
            let (mut length, mut head): (i64, String) = db
                .prepare_cached("SELECT chain_length, chain_head FROM sessions WHERE id = ?1")?
                .query_row([&session.id], |row| row.try_into())
                .optional()?
                .ok_or_else(|| LedgerError::UnknownSession(session.id.clone()))?;
            let mut insert = db
                .prepare_cached("INSERT INTO events VALUES (NULL,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)")?;
            for mut entry in entries {
                length += 1;
                entry.seq = length;
                head = entry.digest(&head);
                let event = &entry.event;
                insert.execute(params![
                    entry.session_id,
                    entry.seq,
                    event.time.as_microsecond(),
                    entry.project,
                    entry.session,
                    <&str>::from(event.kind),
                    event.action,
                    event.resource,
                    event.effect.map(<&str>::from),
                    event.rule,
                    event.detail,
                    event.approver,
                    entry.user,
                    entry.policy_hash,
                    head,
                ])?;
            }
            db.prepare_cached(
                "UPDATE sessions SET chain_length = ?2, chain_head = ?3 WHERE id = ?1",
            )?
            .execute(params![session.id, length, head])?;
            Ok(())
        })
    }

    /// The first `limit` events that match, oldest first. Page on with [`Filter::after`].
    pub fn first_events(&self, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        self.events(filter, "ASC", limit)
    }

    /// The last `limit` events that match, newest first. Page on with [`Filter::before`].
    pub fn last_events(&self, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        self.events(filter, "DESC", limit)
    }

    /// Every event that matches, oldest first, a batch at a time and with no lock held in between.
    pub fn batches(&self, mut filter: Filter) -> impl Iterator<Item = Result<Vec<Entry>>> {
        std::iter::from_fn(move || {
            let batch = self.first_events(&filter, BATCH);
            filter.after =
                Some(batch.as_ref().map_or(Some(i64::MAX), |batch| Some(batch.last()?.id))?);
            Some(batch)
        })
    }

    fn events(&self, filter: &Filter, order: &str, limit: usize) -> Result<Vec<Entry>> {
        let (from, mut values) = filter.sql();
        values.push(i64::try_from(limit).unwrap_or(i64::MAX).into());
        self.read(|db| {
            let mut query =
                db.prepare_cached(&format!("SELECT {COLUMNS} {from} ORDER BY id {order} LIMIT ?"))?;
            let rows = query.query_map(params_from_iter(values), Entry::from_row)?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    fn entry(&self, session: &SessionRecord, event: &Event) -> Entry {
        let kept = |text: &str| shortened(self.redact(text));
        Entry {
            event: Event {
                action: kept(&event.action),
                resource: kept(&event.resource),
                rule: kept(&event.rule),
                detail: kept(&event.detail),
                approver: event.approver.clone(),
                ..*event
            },
            session: session.name.clone(),
            session_id: session.id.clone(),
            project: session.project.to_string_lossy().into_owned(),
            user: session.user.clone(),
            policy_hash: session.policy_hash.clone(),
            id: 0,
            seq: 0,
            hash: String::new(),
        }
    }
}

/// Keeps both ends of a long text, so that padding cannot push a command out of the record.
fn shortened(mut text: String) -> String {
    if text.len() > MAX_FIELD_BYTES {
        let half = MAX_FIELD_BYTES / 2;
        let middle = text.floor_char_boundary(half)..text.ceil_char_boundary(text.len() - half);
        let note = format!("[{} bytes left out]", middle.len());
        text.replace_range(middle, &note);
    }
    text
}
