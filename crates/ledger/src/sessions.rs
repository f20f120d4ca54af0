//! The list of sessions.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, params};
use toprope_core::SessionRecord;

use crate::{Cost, Fault, Ledger, LedgerError, Result, json_at};

/// A session and what it has cost.
#[derive(Debug, Clone, PartialEq)]
pub struct Listed {
    pub record: SessionRecord,
    pub cost: Cost,
}

impl Ledger {
    pub fn insert_session(&self, record: &SessionRecord) -> Result<()> {
        self.write(|db| {
            let sql = "INSERT INTO sessions (id, project, name, record) VALUES (?1, ?2, ?3, ?4)";
            self.save(db, sql, record)
        })
    }

    /// Reads, changes and writes a record in one step, and gives it back as changed.
    pub fn update_session(
        &self,
        id: &str,
        change: impl FnOnce(&mut SessionRecord),
    ) -> Result<SessionRecord> {
        self.write(|db| {
            let mut record =
                by_id(db, id)?.ok_or_else(|| LedgerError::UnknownSession(id.to_owned()))?;
            change(&mut record);
            let sql = "UPDATE sessions SET project = ?2, name = ?3, record = ?4 WHERE id = ?1";
            self.save(db, sql, &record)?;
            Ok(record)
        })
    }

    pub fn session(&self, id: &str) -> Result<Option<SessionRecord>> {
        self.read(|db| by_id(db, id))
    }

    pub fn find_session(&self, project: &Path, name: &str) -> Result<Option<SessionRecord>> {
        let sql = "SELECT record FROM sessions WHERE project = ?1 AND name = ?2";
        self.read(|db| one(db, sql, params![project.to_string_lossy(), name]))
    }

    /// The id of the session that has this name, or else of the last removed one that had it.
    pub fn last_named(&self, project: &Path, name: &str) -> Result<Option<String>> {
        let sql = "SELECT record FROM sessions WHERE project = ?1 AND record ->> 'name' = ?2
                   ORDER BY name IS NULL, rowid DESC";
        let record = self.read(|db| one(db, sql, params![project.to_string_lossy(), name]))?;
        Ok(record.map(|record| record.id))
    }

    /// The sessions of one project or of all, oldest first.
    pub fn sessions(&self, project: Option<&Path>) -> Result<Vec<Listed>> {
        self.read(|db| {
            let mut query = db.prepare_cached(&format!(
                "SELECT {}, record FROM sessions WHERE name IS NOT NULL AND {} ORDER BY rowid",
                Cost::COLUMNS,
                if project.is_some() { "project = ?1" } else { "?1 IS NULL" },
            ))?;
            let rows = query.query_map([project.map(Path::to_string_lossy)], |row| {
                Ok(Listed { cost: Cost::from_row(row)?, record: json_at(row, 4)? })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Frees the session's name. Its audit and its spend stay.
    pub fn remove_session(&self, id: &str) -> Result<()> {
        self.write(|db| {
            db.execute("UPDATE sessions SET name = NULL WHERE id = ?1", [id])?;
            Ok(())
        })
    }

    fn save(&self, db: &Connection, sql: &str, record: &SessionRecord) -> Result<(), Fault> {
        let stored = serde_json::to_string(&SessionRecord {
            goal: record.goal.as_deref().map(|goal| self.redact(goal)),
            command: self.redact_words(&record.command),
            ..record.clone()
        })?;
        let project = record.project.to_string_lossy();
        match db.prepare_cached(sql)?.execute(params![record.id, project, record.name, stored]) {
            Err(rusqlite::Error::SqliteFailure(failure, _))
                if failure.extended_code == rusqlite::ffi::SQLITE_CONSTRAINT_UNIQUE =>
            {
                Err(LedgerError::NameTaken(record.name.clone()).into())
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }
}

fn by_id(db: &Connection, id: &str) -> Result<Option<SessionRecord>, Fault> {
    one(db, "SELECT record FROM sessions WHERE id = ?1 AND name IS NOT NULL", [id])
}

fn one(db: &Connection, sql: &str, values: impl Params) -> Result<Option<SessionRecord>, Fault> {
    Ok(db.prepare_cached(sql)?.query_row(values, |row| json_at(row, 0)).optional()?)
}
