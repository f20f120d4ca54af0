//! Sessions, their audit chains and spend, in one SQLite file that every toprope process shares.

mod audit;
mod chain;
pub mod export;
mod redact;
mod sessions;
mod spend;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use rusqlite::config::DbConfig;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, Row, Transaction, TransactionBehavior};
use serde::de::DeserializeOwned;
use toprope_core::Dirs;

pub use audit::{Entry, Filter};
pub use chain::{ChainReport, Flaw};
pub use sessions::Listed;
pub use spend::{Ceiling, Ceilings, Cost, OverBudget, Reservation, Tokens, Usage};

/// The ledger's name in the state folder.
pub const FILE_NAME: &str = "ledger.db";
const FORMAT: i64 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error(
        "this project already has a session named `{0}`\nhelp: choose another name, go on with `toprope resume {0}`, or discard it with `toprope rm {0}`"
    )]
    NameTaken(String),
    #[error("no session has the id `{0}`\nhelp: list the sessions with `toprope ls`")]
    UnknownSession(String),
    #[error(
        "the ledger `{}` has format {found}, and this toprope reads up to {FORMAT}\nhelp: upgrade toprope", path.display()
    )]
    Newer { path: PathBuf, found: i64 },
    #[error(
        "cannot use the ledger `{}`: {cause}\nhelp: check its permissions and the free space; if it is damaged, move it aside", path.display()
    )]
    Store { path: PathBuf, cause: String },
}

pub type Result<T, E = LedgerError> = std::result::Result<T, E>;

/// A failure before it is given the ledger's path.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] LedgerError),
}

impl Fault {
    fn at(self, path: PathBuf) -> LedgerError {
        match self {
            Self::Refused(error) => error,
            other => LedgerError::Store { path, cause: other.to_string() },
        }
    }
}

pub struct Ledger {
    connection: Mutex<Connection>,
    path: PathBuf,
    secrets: RwLock<Vec<String>>,
    /// Locked for as long as this process may have reservations.
    holder: Mutex<Option<tempfile::NamedTempFile>>,
}

impl Ledger {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        let path = dirs.state.join(FILE_NAME);
        let connection = connect(dirs).map_err(|fault| fault.at(path.clone()))?;
        Ok(Self {
            connection: Mutex::new(connection),
            path,
            secrets: RwLock::default(),
            holder: Mutex::default(),
        })
    }

    /// A number that changes when another process has written.
    pub fn revision(&self) -> Result<i64> {
        self.read(|db| Ok(db.pragma_query_value(None, "data_version", |row| row.get(0))?))
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T> {
        work(&self.connection.lock()).map_err(|fault| fault.at(self.path.clone()))
    }

    fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T> {
        self.read(|db| transact(db, work))
    }
}

fn transact<T>(
    db: &Connection,
    work: impl FnOnce(&Connection) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    let outcome = work(&transaction)?;
    transaction.commit()?;
    Ok(outcome)
}

fn connect(dirs: &Dirs) -> Result<Connection, Fault> {
    dirs.create_state()?;
    let path = dirs.state.join(FILE_NAME);
    let db = Connection::open(&path)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    // A checkpoint syncs the disk, so none is made on closing. The next process then has to read
    // the log again, which `wal_autocheckpoint` keeps short.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    match format(&db)? {
        0 => create(&db)?,
        FORMAT => {}
        found => return Err(LedgerError::Newer { path, found }.into()),
    }
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256")?;
    Ok(db)
}

fn format(db: &Connection) -> rusqlite::Result<i64> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn create(db: &Connection) -> Result<(), Fault> {
    // An empty ledger has nothing to lose in a power cut.
    db.pragma_update(None, "synchronous", "OFF")?;
    // SQLite does not wait for the lock that a change of journal needs.
    let deadline = Instant::now() + BUSY_TIMEOUT;
    while let Err(error) = db.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    transact(db, |db| {
        if format(db)? == 0 {
            db.execute_batch(include_str!("schema.sql"))?;
            db.pragma_update(None, "user_version", FORMAT)?;
        }
        Ok(())
    })
}

/// Turns the failure to make sense of a column into SQLite's kind of error.
fn converted<T, E>(column: usize, outcome: Result<T, E>) -> rusqlite::Result<T>
where
    E: std::error::Error + Send + Sync + 'static,
{
    outcome.map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}

fn json_at<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    converted(column, serde_json::from_str(row.get_ref(column)?.as_str()?))
}

fn time_at(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    converted(column, Timestamp::from_microsecond(row.get(column)?))
}
