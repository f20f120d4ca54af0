//! The baseline's versions and exceptions, and signing what applies to a machine.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tokio_postgres::types::ToSql;
use tokio_postgres::{IsolationLevel, Row};
use toprope_core::{Effect, Layer};
use toprope_policy::baseline::{Baseline, Exception, FORMAT, Part, Signed};
use toprope_policy::{LayerFile, Source};

use super::{Fault, Machine, Result, Store, checked_name, system_time, time};

/// The team that every machine is in, besides its own.
pub const EVERYONE: &str = "everyone";
const MAX_EXCEPTION_HOURS: u32 = 90 * 24;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Version {
    #[serde(skip)]
    pub id: i64,
    pub team: String,
    pub text: String,
    /// It is only compared with the audit. No machine gets it.
    pub report_only: bool,
    pub note: String,
    #[serde(skip)]
    pub author: String,
    #[serde(skip)]
    pub time: Timestamp,
}

#[derive(Debug, Deserialize)]
pub struct NewException {
    /// A team, or an owner's email address.
    pub holder: String,
    pub action: String,
    pub resource: String,
    pub effect: Effect,
    pub reason: String,
    pub hours: u32,
}

pub struct StoredException {
    pub id: i64,
    pub holder: String,
    pub author: String,
    pub exception: Exception,
}

impl Store {
    /// Adds a version, if it is a valid policy, and gives its number.
    pub async fn publish(&self, version: &Version) -> Result<i64> {
        let Version { text, report_only, note, author, .. } = version;
        let (team, text) = (checked_name(&version.team)?, text.replace("\r\n", "\n"));
        parse(&Source::trusted(Layer::Organisation, &team, &text))?;
        let sql = "INSERT INTO baselines (team, text, report_only, note, author) VALUES ($1, $2, $3, $4, $5) RETURNING id";
        self.change(sql, &[&team, &text, report_only, note, author]).await
    }

    /// The newest versions, without their text.
    pub(crate) async fn versions(&self) -> Result<Vec<Version>> {
        let sql = "SELECT id, team, '' AS text, report_only, note, author, time FROM baselines ORDER BY id DESC LIMIT 200";
        Ok(self.query(sql, &[]).await?.iter().map(version).collect())
    }

    pub(crate) async fn in_force(&self) -> Result<Vec<Version>> {
        let sql = "SELECT DISTINCT ON (team) * FROM baselines WHERE NOT report_only ORDER BY team, id DESC";
        Ok(self.query(sql, &[]).await?.iter().map(version).collect())
    }

    /// A version, and the one that was in force before it.
    pub(crate) async fn version_and_previous(
        &self,
        id: i64,
    ) -> Result<Option<(Version, Option<Version>)>> {
        let sql = "SELECT * FROM baselines WHERE team = (SELECT team FROM baselines WHERE id = $1)
                   AND (id = $1 OR id < $1 AND NOT report_only) ORDER BY id DESC LIMIT 2";
        let rows = self.query(sql, &[&id]).await?;
        Ok(rows.first().map(|row| (version(row), rows.get(1).map(version))))
    }

    pub(crate) async fn except(&self, new: NewException, author: &str) -> Result<()> {
        let NewException { holder, action, resource, effect, reason, hours } = new;
        if !(1..=MAX_EXCEPTION_HOURS).contains(&hours) || reason.trim().is_empty() {
            return Err(Fault::invalid(
                "an exception needs a reason and an end\nhelp: give it from one hour to 90 days",
            ));
        }
        let expires = Timestamp::now() + SignedDuration::from_hours(hours.into());
        let exception = Exception { action, resource, effect, reason, expires };
        let parts = vec![Part { name: "exception".into(), text: "permissions = []".into() }];
        let alone = Baseline {
            format: FORMAT,
            machine: String::new(),
            serial: 0,
            parts,
            exceptions: vec![exception.clone()],
        };
        alone.sources(Timestamp::now()).iter().try_for_each(parse)?;
        let Exception { action, resource, reason, .. } = &exception;
        let sql =
            "INSERT INTO exceptions (holder, action, resource, effect, reason, author, expires)
                   VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id";
        let (holder, expires) = (checked_name(&holder)?, system_time(expires));
        self.change(
            sql,
            &[&holder, action, resource, &effect.to_string(), reason, &author, &expires],
        )
        .await
        .map(drop)
    }

    pub(crate) async fn end_exception(&self, id: i64) -> Result<()> {
        let sql =
            "UPDATE exceptions SET expires = least(expires, now()) WHERE id = $1 RETURNING id";
        self.change(sql, &[&id]).await.map(drop)
    }

    pub(crate) async fn exceptions(&self) -> Result<Vec<StoredException>> {
        let stored = |row: &Row| StoredException {
            id: row.get("id"),
            holder: row.get("holder"),
            author: row.get("author"),
            exception: exception(row),
        };
        Ok(self
            .query("SELECT * FROM exceptions ORDER BY expires DESC LIMIT 200", &[])
            .await?
            .iter()
            .map(stored)
            .collect())
    }

    pub(crate) async fn serial(&self) -> Result<i64> {
        Ok(self.db().await?.query_one("SELECT serial FROM organisation", &[]).await?.get(0))
    }

    pub(crate) async fn sign_for(&self, machine: &Machine) -> Result<Signed> {
        let mut db = self.db().await?;
        // One snapshot, so that a serial always stands for the same texts.
        let read =
            db.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?;
        let serial = read.query_one("SELECT serial FROM organisation", &[]).await?.get(0);
        let sql = "SELECT DISTINCT ON (team) * FROM baselines WHERE NOT report_only AND team IN ($1, $2) ORDER BY team, id DESC";
        let versions = read.query(sql, &[&EVERYONE, &machine.team]).await?;
        let sql =
            "SELECT * FROM exceptions WHERE expires > now() AND holder IN ($1, $2, $3) ORDER BY id";
        let exceptions = read.query(sql, &[&EVERYONE, &machine.team, &machine.owner]).await?;
        read.commit().await?;
        db.execute(
            "UPDATE machines SET serial = $2, seen = now() WHERE id = $1",
            &[&machine.id, &serial],
        )
        .await?;
        let part = |Version { id, team, text, .. }| Part { name: format!("{team} v{id}"), text };
        let baseline = serde_json::to_string(&Baseline {
            format: FORMAT,
            machine: machine.id.clone(),
            serial,
            parts: versions.iter().map(version).map(part).collect(),
            exceptions: exceptions.iter().map(exception).collect(),
        })?;
        Ok(Signed { signature: hex::encode(self.key.sign(baseline.as_bytes())), baseline })
    }

    /// Runs a statement that returns an id, and raises the serial with it. The serial follows the
    /// clock, so that a database restored from a backup overtakes the machines with its next change.
    async fn change(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<i64> {
        let mut db = self.db().await?;
        let db = db.transaction().await?;
        db.batch_execute("UPDATE organisation SET serial = greatest(serial + 1, extract(epoch FROM now()) * 1000)").await?;
        let row = db
            .query_opt(sql, values)
            .await?
            .ok_or(Fault(toprope_web::Problem::missing("entry")))?;
        db.commit().await?;
        Ok(row.get(0))
    }
}

fn parse(source: &Source) -> Result<()> {
    LayerFile::parse(source).map(drop).map_err(Fault::invalid)
}

fn version(row: &Row) -> Version {
    Version {
        id: row.get("id"),
        team: row.get("team"),
        text: row.get("text"),
        report_only: row.get("report_only"),
        note: row.get("note"),
        author: row.get("author"),
        time: time(row, "time"),
    }
}

fn exception(row: &Row) -> Exception {
    Exception {
        action: row.get("action"),
        resource: row.get("resource"),
        effect: row.get::<_, &str>("effect").parse().unwrap_or(Effect::Deny),
        reason: row.get("reason"),
        expires: time(row, "expires"),
    }
}
