//! Taking events in once each, checking their chains, and reading them back.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tokio_postgres::{Row, Transaction};
use toprope_core::{Event, EventKind};
use toprope_ledger::{Entry, Filter, Flaw};

use super::{EVERYONE, Machine, Result, Store, storable, system_time, time};

pub struct Chain {
    pub session: String,
    pub session_id: String,
    pub project: String,
    pub owner: String,
    pub length: i64,
    pub flaw: Option<Flaw>,
    pub updated: Timestamp,
}

/// One action that the audit shows as allowed, and how often.
pub struct Allowed {
    pub project: String,
    pub user: String,
    pub action: String,
    pub resource: String,
    pub times: i64,
}

impl Store {
    /// Stores the events that are new. A machine may send any of them any number of times.
    pub(crate) async fn ingest(&self, machine: &Machine, entries: &[Entry]) -> Result<()> {
        let mut db = self.db().await?;
        let db = db.transaction().await?;
        // The row's lock puts one machine's requests in a line, across instances.
        db.execute("UPDATE machines SET seen = now() WHERE id = $1", &[&machine.id]).await?;
        let has_repeats = insert(&db, machine, entries).await? < entries.len() as u64;
        let mut sessions = BTreeMap::<&str, Vec<&Entry>>::new();
        for entry in entries {
            sessions.entry(&entry.session_id).or_default().push(entry);
        }
        for entries in sessions.values() {
            extend_chain(&db, machine, entries, has_repeats).await?;
        }
        Ok(db.commit().await?)
    }

    /// Newest first, or oldest first if the filter has an `after`.
    pub(crate) async fn events(&self, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
        let order = if filter.after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT * FROM events WHERE ($1::text IS NULL OR kind = $1) AND ($2::text IS NULL OR effect = $2)
               AND ($3::text IS NULL OR session_id = $3)
               AND ($4::text IS NULL OR strpos(lower(resource || ' ' || rule || ' ' || detail), lower($4)) > 0)
               AND ($5::bigint IS NULL OR id < $5) AND ($6::bigint IS NULL OR id > $6)
             ORDER BY id {order} LIMIT {limit}"
        );
        let (kind, effect) = (filter.kind.map(<&str>::from), filter.effect.map(<&str>::from));
        let rows = self
            .query(
                &sql,
                &[&kind, &effect, &filter.session_id, &filter.text, &filter.before, &filter.after],
            )
            .await?;
        Ok(rows.iter().map(entry).collect())
    }

    /// The flawed chains, and then the latest.
    pub(crate) async fn chains(&self) -> Result<Vec<Chain>> {
        let sql = "SELECT c.*, owner, EXISTS (SELECT FROM events e WHERE (e.session_id, e.machine, e.seq) =
                     (c.session_id, c.machine, verified + 1)) AS has_next
                   FROM (SELECT *, verified < length OR rewritten IS NOT NULL AS flawed FROM chains
                         ORDER BY flawed DESC, updated DESC LIMIT 100) c
                   JOIN machines ON id = machine ORDER BY flawed DESC, updated DESC";
        let chain = |row: &Row| {
            let (length, next) = (row.get("length"), row.get::<_, i64>("verified") + 1);
            let broken =
                if row.get("has_next") { Flaw::Changed(next) } else { Flaw::Missing(next) };
            Chain {
                session: row.get("session"),
                session_id: row.get("session_id"),
                project: row.get("project"),
                owner: row.get("owner"),
                length,
                flaw: row
                    .get::<_, Option<_>>("rewritten")
                    .map(Flaw::Changed)
                    .or((next <= length).then_some(broken)),
                updated: time(row, "updated"),
            }
        };
        Ok(self.query(sql, &[]).await?.iter().map(chain).collect())
    }

    /// What a team was allowed in its latest `decisions`, the commonest first.
    pub(crate) async fn allowed(&self, team: &str, decisions: i64) -> Result<Vec<Allowed>> {
        let sql = "SELECT project, username, action, resource, count(*) AS times FROM (
                     SELECT e.* FROM events e JOIN machines m ON m.id = e.machine
                     WHERE kind = 'decision' AND effect = 'allow' AND $1 IN (team, $2) ORDER BY e.id DESC LIMIT $3) latest
                   GROUP BY 1, 2, 3, 4 ORDER BY times DESC, resource";
        let allowed = |row: &Row| Allowed {
            project: row.get(0),
            user: row.get(1),
            action: row.get(2),
            resource: row.get(3),
            times: row.get(4),
        };
        Ok(self.query(sql, &[&team, &EVERYONE, &decisions]).await?.iter().map(allowed).collect())
    }
}

async fn insert(db: &Transaction<'_>, machine: &Machine, entries: &[Entry]) -> Result<u64> {
    let text =
        |of: fn(&Entry) -> &str| entries.iter().map(|it| storable(of(it))).collect::<Vec<_>>();
    let optional = |of: fn(&Entry) -> Option<&str>| {
        entries.iter().map(|it| of(it).map(storable)).collect::<Vec<_>>()
    };
    let sql = "INSERT INTO events (machine, session_id, seq, time, project, session, kind, action, resource, effect,
                 rule, detail, approver, username, policy_hash, hash)
               SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::timestamptz[], $5::text[], $6::text[], $7::text[],
                 $8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[], $16::text[])
               ON CONFLICT DO NOTHING";
    let inserted = db
        .execute(
            sql,
            &[
                &machine.id,
                &text(|it| &it.session_id),
                &entries.iter().map(|it| it.seq).collect::<Vec<_>>(),
                &entries.iter().map(|it| system_time(it.event.time)).collect::<Vec<_>>(),
                &text(|it| &it.project),
                &text(|it| &it.session),
                &text(|it| it.event.kind.into()),
                &text(|it| &it.event.action),
                &text(|it| &it.event.resource),
                &optional(|it| it.event.effect.map(Into::into)),
                &text(|it| &it.event.rule),
                &text(|it| &it.event.detail),
                &optional(|it| it.event.approver.as_deref()),
                &text(|it| &it.user),
                &text(|it| &it.policy_hash),
                &text(|it| &it.hash),
            ],
        )
        .await?;
    Ok(inserted)
}

/// Follows one session's hashes from where they last held.
async fn extend_chain(
    db: &Transaction<'_>,
    machine: &Machine,
    entries: &[&Entry],
    has_repeats: bool,
) -> Result<()> {
    let Some(last) = entries.iter().max_by_key(|entry| entry.seq) else { return Ok(()) };
    let id = storable(&last.session_id);
    let sql = "SELECT verified, head FROM chains WHERE machine = $1 AND session_id = $2";
    let known = db.query_opt(sql, &[&machine.id, &id]).await?;
    let (mut verified, mut head) =
        known.map_or((0_i64, String::new()), |row| (row.get(0), row.get(1)));
    let mut rewritten = None::<i64>;
    if has_repeats {
        let sql = "SELECT min(seq) FROM unnest($3::bigint[], $4::text[]) sent (seq, hash) JOIN events e USING (seq)
                   WHERE machine = $1 AND session_id = $2 AND e.hash <> sent.hash";
        let (places, hashes): (Vec<_>, Vec<_>) =
            entries.iter().map(|it| (it.seq, storable(&it.hash))).unzip();
        rewritten = db.query_one(sql, &[&machine.id, &id, &places, &hashes]).await?.get(0);
    }
    let trusted = if rewritten.is_none() { entries } else { &[] };
    for entry in trusted {
        if entry.seq == verified + 1 && entry.digest(&head) == entry.hash {
            (verified, head) = (entry.seq, entry.hash.clone());
        } else if entry.seq == verified + 1 {
            rewritten = Some(entry.seq);
        }
    }
    let sql = "INSERT INTO chains AS c VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
               ON CONFLICT (machine, session_id) DO UPDATE SET length = greatest(c.length, $5), verified = $6, head = $7,
                 rewritten = least(c.rewritten, $8), updated = now()";
    let (session, project) = (storable(&last.session), storable(&last.project));
    db.execute(
        sql,
        &[&machine.id, &id, &session, &project, &last.seq, &verified, &head, &rewritten],
    )
    .await?;
    Ok(())
}

fn entry(row: &Row) -> Entry {
    Entry {
        event: Event {
            time: time(row, "time"),
            kind: row.get::<_, &str>("kind").parse().unwrap_or(EventKind::Decision),
            action: row.get("action"),
            resource: row.get("resource"),
            effect: row.get::<_, Option<&str>>("effect").and_then(|effect| effect.parse().ok()),
            rule: row.get("rule"),
            detail: row.get("detail"),
            approver: row.get("approver"),
        },
        session: row.get("session"),
        session_id: row.get("session_id"),
        project: row.get("project"),
        user: row.get("username"),
        policy_hash: row.get("policy_hash"),
        id: row.get("id"),
        seq: row.get("seq"),
        hash: row.get("hash"),
    }
}
