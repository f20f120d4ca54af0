//! The database: connections and migrations here, and a module for each thing that it holds.

mod baselines;
mod events;
mod machines;
mod questions;
mod spend;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use jiff::Timestamp;
use ring::signature::Ed25519KeyPair;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use toprope_web::Problem;

pub use baselines::{EVERYONE, NewException, Version};
pub use events::Chain;
pub use machines::Machine;

const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/1.sql")];
const CONNECTIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Why the database did not do what was asked.
#[derive(Debug)]
pub struct Fault(pub(crate) Problem);

type Result<T> = std::result::Result<T, Fault>;

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        // Classes 22 and 23 are about the values; sending them again would not help.
        let about_values = |it: &&tokio_postgres::error::DbError| {
            matches!(it.code().code().get(..2), Some("22" | "23"))
        };
        if let Some(cause) = error.as_db_error().filter(about_values) {
            return Self::invalid(format!(
                "a value cannot be stored: {}\nhelp: correct it",
                cause.message()
            ));
        }
        let cause =
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        let message = format!(
            "cannot use the database: {cause}\nhelp: check that PostgreSQL runs, and its address"
        );
        Self(Problem::new(StatusCode::SERVICE_UNAVAILABLE, message))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self(error.into())
    }
}

impl Fault {
    fn invalid(message: impl std::fmt::Display) -> Self {
        Self(Problem::invalid(message))
    }
}

#[derive(Clone)]
pub struct Store {
    pool: managed::Pool<Connector>,
    key: Arc<Ed25519KeyPair>,
}

struct Connector(tokio_postgres::Config, MakeRustlsConnect);

impl managed::Manager for Connector {
    type Type = Client;
    type Error = tokio_postgres::Error;

    async fn create(&self) -> std::result::Result<Client, Self::Error> {
        let (client, connection) = self.0.connect(self.1.clone()).await?;
        tokio::spawn(connection);
        // A machine forgets what is acknowledged, so a commit must be on disk by then.
        client
            .batch_execute(
                "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
                 SET statement_timeout = '25s'; SET idle_in_transaction_session_timeout = '25s'",
            )
            .await?;
        Ok(client)
    }

    async fn recycle(&self, client: &mut Client, _: &Metrics) -> RecycleResult<Self::Error> {
        if client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

impl Store {
    pub(crate) async fn open(database: &str) -> std::result::Result<Self, Problem> {
        let mut config: tokio_postgres::Config = database.parse().map_err(|_| {
            Problem::invalid("this is not a PostgreSQL address\nhelp: write it as in `postgres://user:password@host/toprope`")
        })?;
        config.connect_timeout(CONNECT_TIMEOUT).application_name("toprope");
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        let tls = rustls::ClientConfig::builder_with_provider(toprope_team::tls_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = Connector(config, MakeRustlsConnect::new(tls));
        let pool = managed::Pool::builder(connector).max_size(CONNECTIONS).build()?;
        let seed = migrate(&mut *connection(&pool).await?).await?;
        let key = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| {
            Problem::invalid("the signing key is damaged\nhelp: restore the database from a backup")
        })?;
        Ok(Self { pool, key: Arc::new(key) })
    }

    async fn db(&self) -> Result<Object<Connector>> {
        connection(&self.pool).await
    }

    pub(crate) async fn query(
        &self,
        sql: &str,
        values: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>> {
        Ok(self.db().await?.query(sql, values).await?)
    }
}

async fn connection(pool: &managed::Pool<Connector>) -> Result<Object<Connector>> {
    pool.get().await.map_err(|error| match error {
        PoolError::Backend(cause) => cause.into(),
        other => Fault(Problem::new(StatusCode::SERVICE_UNAVAILABLE, other)),
    })
}

/// Applies the migrations that are new, one instance at a time, and gives the signing key's seed.
async fn migrate(db: &mut Client) -> Result<Vec<u8>> {
    let db = db.transaction().await?;
    db.batch_execute(
        "SET LOCAL statement_timeout = 0;
         SELECT pg_advisory_xact_lock(hashtext('toprope migrations'));
         CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY, applied timestamptz DEFAULT now())",
    )
    .await?;
    let applied: i32 =
        db.query_one("SELECT coalesce(max(number), 0) FROM migrations", &[]).await?.get(0);
    let Some(new) = MIGRATIONS.get(applied.unsigned_abs() as usize..) else {
        return Err(Fault::invalid(
            "a newer toprope has migrated this database\nhelp: upgrade this instance",
        ));
    };
    for (number, migration) in (applied + 1..).zip(new) {
        db.batch_execute(migration).await?;
        db.execute("INSERT INTO migrations (number) VALUES ($1)", &[&number]).await?;
    }
    let seed = toprope_core::random_hex::<32>();
    db.execute(
        "INSERT INTO organisation (signing_seed) VALUES (decode($1, 'hex')) ON CONFLICT DO NOTHING",
        &[&seed],
    )
    .await?;
    let seed = db.query_one("SELECT signing_seed FROM organisation", &[]).await?.get(0);
    db.commit().await?;
    Ok(seed)
}

fn time(row: &Row, column: &str) -> Timestamp {
    row.get::<_, SystemTime>(column).try_into().unwrap_or(Timestamp::MAX)
}

fn system_time(moment: Timestamp) -> SystemTime {
    moment.try_into().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// PostgreSQL's text cannot hold a NUL, so it gets the symbol for one.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{2400}")
}

/// The name of a team or of a person, as it is compared.
fn checked_name(name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    if (1..=200).contains(&name.len()) && name.chars().all(|it| it.is_ascii_graphic()) {
        return Ok(name);
    }
    Err(Fault::invalid(format!(
        "`{name}` is no team or email address\nhelp: use up to 200 ASCII characters, and no space"
    )))
}
