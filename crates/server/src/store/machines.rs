//! Invitations, and the machines that used them.

use jiff::Timestamp;
use ring::signature::KeyPair;
use tokio_postgres::Row;
use toprope_core::random_hex;
use toprope_team::wire::{Join, Joined};
use toprope_web::Problem;

use super::{Fault, Result, Store, checked_name, storable, time};
use crate::fingerprint;

#[derive(Debug, Clone)]
pub struct Machine {
    pub id: String,
    pub name: String,
    pub owner: String,
    pub team: String,
    pub seen: Timestamp,
    /// Of the last baseline that it fetched.
    pub serial: i64,
    pub revoked: bool,
}

impl Store {
    /// The code that `toprope join` takes. It works once, within a week.
    pub async fn invite(&self, owner: &str, team: &str) -> Result<String> {
        let invitation = random_hex::<16>();
        let sql = "INSERT INTO invitations VALUES ($1, $2, $3, now() + interval '7 days')";
        self.query(sql, &[&fingerprint(&invitation), &checked_name(owner)?, &checked_name(team)?])
            .await?;
        Ok(format!("{invitation}.{}", hex::encode(self.key.public_key())))
    }

    pub(crate) async fn join(&self, Join { invitation, name }: &Join) -> Result<Joined> {
        let sql = "WITH used AS (DELETE FROM invitations WHERE hash = $1 AND expires > now() RETURNING owner, team)
                   INSERT INTO machines (id, token_hash, name, owner, team)
                   SELECT $2, $3, left($4, 100), owner, team FROM used RETURNING *";
        let token = random_hex::<32>();
        let rows = self
            .query(
                sql,
                &[
                    &fingerprint(invitation),
                    &random_hex::<8>(),
                    &fingerprint(&token),
                    &storable(name),
                ],
            )
            .await?;
        let machine = rows.first().map(machine).ok_or_else(|| {
            Fault(Problem::forbidden(
                "this invitation is unknown, used or expired\nhelp: ask an admin for a new one",
            ))
        })?;
        let baseline = self.sign_for(&machine).await?;
        Ok(Joined {
            machine: machine.id,
            token,
            owner: machine.owner,
            team: machine.team,
            baseline,
        })
    }

    pub(crate) async fn machine_with(&self, token_hash: &str) -> Result<Option<Machine>> {
        Ok(self
            .query("SELECT * FROM machines WHERE token_hash = $1", &[&token_hash])
            .await?
            .first()
            .map(machine))
    }

    pub(crate) async fn machines(&self) -> Result<Vec<Machine>> {
        let sql = "SELECT * FROM machines ORDER BY token_hash IS NULL, team, owner, name";
        Ok(self.query(sql, &[]).await?.iter().map(machine).collect())
    }

    pub(crate) async fn revoke(&self, id: &str) -> Result<()> {
        self.query("UPDATE machines SET token_hash = NULL WHERE id = $1", &[&id]).await.map(drop)
    }
}

fn machine(row: &Row) -> Machine {
    Machine {
        id: row.get("id"),
        name: row.get("name"),
        owner: row.get("owner"),
        team: row.get("team"),
        seen: time(row, "seen"),
        serial: row.get("serial"),
        revoked: row.get::<_, Option<&str>>("token_hash").is_none(),
    }
}
