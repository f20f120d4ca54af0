//! What model requests cost, and the ceilings that hold across processes.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};
use toprope_core::SessionRecord;
use toprope_core::files::optional;

use crate::{Fault, Ledger, Result, json_at, time_at};

const DAY_MICROSECONDS: i64 = 24 * 60 * 60 * 1_000_000;

/// Token counts that do not overlap: `input` leaves out the cache, and `output` the reasoning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
}

impl Tokens {
    pub fn total(&self) -> u64 {
        [self.input, self.output, self.cache_read, self.cache_write, self.reasoning]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}

/// What one model request used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub model: String,
    pub tokens: Tokens,
    /// `None` if the model has no known price.
    pub cost_usd: Option<f64>,
    /// What ceilings count in place of an unknown cost.
    pub assumed_usd: f64,
    /// A subscription paid, so the cost is an estimate. It counts against ceilings all the same.
    pub subscription: bool,
}

impl Usage {
    /// What ceilings count.
    pub fn counted_usd(&self) -> f64 {
        self.cost_usd.unwrap_or(self.assumed_usd)
    }
}

/// A session's total.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cost {
    /// The cost of the requests that have a price.
    pub priced_usd: f64,
    pub tokens: u64,
    /// Some request had no price.
    pub unpriced: bool,
    /// Some request was paid by a subscription.
    pub estimated: bool,
}

impl Cost {
    pub(crate) const COLUMNS: &str = "spent_usd, tokens, unpriced, estimated";

    /// The whole cost, if it is known.
    pub fn usd(&self) -> Option<f64> {
        (!self.unpriced).then_some(self.priced_usd)
    }

    pub(crate) fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            priced_usd: row.get(0)?,
            tokens: row.get::<_, i64>(1)?.unsigned_abs(),
            unpriced: row.get(2)?,
            estimated: row.get(3)?,
        })
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let about = if self.estimated { "~" } else { "" };
        match (self.unpriced, self.priced_usd > 0.0) {
            (true, false) => f.write_str("unpriced"),
            (true, true) => write!(f, "{about}${:.2} + unpriced", self.priced_usd),
            (false, _) => write!(f, "{about}${:.2}", self.priced_usd),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Ceilings {
    pub session_usd: Option<f64>,
    /// For all of a project's sessions in one day, UTC.
    pub day_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ceiling {
    Session,
    Day,
}

/// Why a request may not start. If `spent_usd` is below the limit, it may once others have settled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OverBudget {
    pub ceiling: Ceiling,
    pub limit_usd: f64,
    pub spent_usd: f64,
    pub reserved_usd: f64,
}

/// Money set aside for a request in flight. If its process dies first, it is charged in full.
#[must_use = "pass it to `Ledger::settle`"]
#[derive(Debug)]
pub struct Reservation {
    id: String,
    session_id: String,
    project: String,
}

impl Ledger {
    /// Sets `usd` aside, unless spend and reservations have already reached a ceiling.
    pub fn reserve(
        &self,
        session: &SessionRecord,
        usd: f64,
        ceilings: Ceilings,
    ) -> Result<Result<Reservation, OverBudget>> {
        let reservation = Reservation {
            id: toprope_core::random_hex::<8>(),
            session_id: session.id.clone(),
            project: session.project.to_string_lossy().into_owned(),
        };
        self.write(|db| {
            let folder = self.path.with_file_name("spenders");
            let holder = self.hold(&folder)?;
            charge_abandoned(db, &living_holders(&folder)?)?;
            if let Some(over) = reached(db, &reservation, ceilings)? {
                return Ok(Err(over));
            }
            let Reservation { id, session_id, project } = &reservation;
            let now = Timestamp::now().as_microsecond();
            db.prepare_cached("INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?)")?
                .execute(params![id, holder, session_id, project, now, usd.max(0.0)])?;
            Ok(Ok(reservation))
        })
    }

    /// Replaces a reservation by what the request used, or by nothing if it was never served.
    pub fn settle(&self, reservation: Reservation, usage: Option<&Usage>) -> Result<()> {
        self.write(|db| {
            release(db, &reservation.id)?;
            usage.map_or(Ok(()), |usage| charge(db, &reservation, Timestamp::now(), usage))
        })
    }

    pub fn cost(&self, session_id: &str) -> Result<Cost> {
        let sql = format!("SELECT {} FROM sessions WHERE id = ?1", Cost::COLUMNS);
        self.read(|db| Ok(db.query_row(&sql, [session_id], Cost::from_row)?))
    }

    /// What a project's sessions have spent today, UTC.
    pub fn spent_today(&self, project: &Path) -> Result<f64> {
        self.read(|db| Ok(spent_today(db, &project.to_string_lossy())?))
    }

    /// A session's requests, oldest first.
    pub fn usage(&self, session_id: &str) -> Result<Vec<(Timestamp, Usage)>> {
        self.read(|db| {
            let mut query = db.prepare_cached(
                "SELECT time, usage FROM usage WHERE session_id = ?1 ORDER BY rowid",
            )?;
            let rows =
                query.query_map([session_id], |row| Ok((time_at(row, 0)?, json_at(row, 1)?)))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// The name of a file that stays locked until this process ends, however it ends.
    fn hold(&self, folder: &Path) -> io::Result<String> {
        let mut holder = self.holder.lock();
        let file = match &mut *holder {
            Some(file) => file,
            none => {
                fs::create_dir_all(folder)?;
                let file = tempfile::NamedTempFile::new_in(folder)?;
                file.as_file().lock()?;
                none.insert(file)
            }
        };
        Ok(file.path().file_name().unwrap_or_default().to_string_lossy().into_owned())
    }
}

/// Removes the files of dead processes. The caller's transaction keeps new ones from appearing.
fn living_holders(folder: &Path) -> io::Result<Vec<OsString>> {
    let mut living = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match optional(File::open(entry.path()))?.map(|file| file.try_lock_shared()) {
            Some(Err(TryLockError::WouldBlock)) => living.push(entry.file_name()),
            Some(Err(TryLockError::Error(error))) => return Err(error),
            _ => drop(optional(fs::remove_file(entry.path()))?),
        }
    }
    Ok(living)
}

/// The provider may well have served a request whose process died, so it is not forgiven.
fn charge_abandoned(db: &Connection, living: &[OsString]) -> Result<(), Fault> {
    let open: Vec<(String, String, String, String, i64, f64)> = db
        .prepare_cached("SELECT * FROM reservations")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (id, holder, session_id, project, time, usd) in open {
        if !living.contains(&holder.into()) {
            release(db, &id)?;
            let usage =
                Usage { model: "(interrupted)".into(), cost_usd: Some(usd), ..Usage::default() };
            let time = Timestamp::from_microsecond(time).unwrap_or_else(|_| Timestamp::now());
            charge(db, &Reservation { id, session_id, project }, time, &usage)?;
        }
    }
    Ok(())
}

fn reached(
    db: &Connection,
    Reservation { session_id, project, .. }: &Reservation,
    ceilings: Ceilings,
) -> rusqlite::Result<Option<OverBudget>> {
    let sum = |sql: &str, key: &str| db.prepare_cached(sql)?.query_row([key], |row| row.get(0));
    let mut limits = Vec::new();
    if let Some(limit_usd) = ceilings.session_usd {
        limits.push(OverBudget {
            ceiling: Ceiling::Session,
            limit_usd,
            spent_usd: sum(
                "SELECT spent_usd + assumed_usd FROM sessions WHERE id = ?1",
                session_id,
            )?,
            reserved_usd: sum(
                "SELECT total(usd) FROM reservations WHERE session_id = ?1",
                session_id,
            )?,
        });
    }
    if let Some(limit_usd) = ceilings.day_usd {
        limits.push(OverBudget {
            ceiling: Ceiling::Day,
            limit_usd,
            spent_usd: spent_today(db, project)?,
            reserved_usd: sum("SELECT total(usd) FROM reservations WHERE project = ?1", project)?,
        });
    }
    // A ceiling that is spent comes before one that waiting may free.
    limits.retain(|over| over.spent_usd + over.reserved_usd >= over.limit_usd);
    Ok(limits.into_iter().min_by_key(|over| over.spent_usd < over.limit_usd))
}

fn spent_today(db: &Connection, project: &str) -> rusqlite::Result<f64> {
    let midnight = Timestamp::now().as_microsecond() / DAY_MICROSECONDS * DAY_MICROSECONDS;
    db.prepare_cached("SELECT total(cost_usd) FROM usage WHERE project = ?1 AND time >= ?2")?
        .query_row(params![project, midnight], |row| row.get(0))
}

fn release(db: &Connection, id: &str) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM reservations WHERE id = ?1")?.execute([id]).map(drop)
}

fn charge(
    db: &Connection,
    Reservation { session_id, project, .. }: &Reservation,
    time: Timestamp,
    usage: &Usage,
) -> Result<(), Fault> {
    let (time, json) = (time.as_microsecond(), serde_json::to_string(usage)?);
    db.prepare_cached("INSERT INTO usage VALUES (?, ?, ?, ?, ?)")?.execute(params![
        session_id,
        project,
        time,
        usage.counted_usd(),
        json
    ])?;
    let tokens = u32::try_from(usage.tokens.total()).unwrap_or(u32::MAX);
    db.prepare_cached(
        "UPDATE sessions SET spent_usd = spent_usd + ifnull(?2, 0), tokens = tokens + ?3,
           unpriced = unpriced OR ?2 IS NULL, estimated = estimated OR ?4,
           assumed_usd = assumed_usd + iif(?2 IS NULL, ?5, 0) WHERE id = ?1",
    )?
    .execute(params![
        session_id,
        usage.cost_usd,
        tokens,
        usage.subscription,
        usage.assumed_usd
    ])?;
    Ok(())
}
