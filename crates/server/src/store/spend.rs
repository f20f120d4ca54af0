//! What each project spends in a day, on all machines together.

use std::collections::BTreeMap;

use toprope_team::wire::{Charge, Reserve, Standing};

use super::{Machine, Result, Store};

pub struct ProjectSpend {
    pub project: String,
    pub today_usd: f64,
    pub month_usd: f64,
    pub machines: i64,
}

impl Store {
    pub(crate) async fn reserve(
        &self,
        machine: &Machine,
        Reserve { charge, limit_usd }: &Reserve,
    ) -> Result<Standing> {
        let mut db = self.db().await?;
        let db = db.transaction().await?;
        db.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&charge.project]).await?;
        // A request that is never settled was probably served, so in time it counts as spent.
        let sql = "SELECT (now() AT TIME ZONE 'UTC')::date::text, coalesce(sum(usd), 0),
                     coalesce(sum(usd) FILTER (WHERE reserved > now() - interval '10 minutes'), 0)
                   FROM charges WHERE day = (now() AT TIME ZONE 'UTC')::date AND project = $1";
        let row = db.query_one(sql, &[&charge.project]).await?;
        let (day, total_usd, reserved_usd): (&str, f64, f64) = (row.get(0), row.get(1), row.get(2));
        let granted = total_usd < *limit_usd;
        if granted {
            let sql = "INSERT INTO charges VALUES ($1, $2, $3, $4::text::date, $5, now()) ON CONFLICT DO NOTHING";
            db.execute(sql, &[&machine.id, &charge.id, &charge.project, &day, &charge.usd]).await?;
        }
        db.commit().await?;
        let day = day.parse().unwrap_or(charge.day);
        Ok(Standing { granted, day, spent_usd: total_usd - reserved_usd, reserved_usd })
    }

    pub(crate) async fn charge(&self, machine: &Machine, charges: &[Charge]) -> Result<()> {
        let charges: BTreeMap<_, _> = charges.iter().map(|charge| (&charge.id, charge)).collect();
        let (ids, projects, days, amounts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            charges.values().map(|it| (&it.id, &it.project, it.day.to_string(), it.usd)).collect();
        let sql = "INSERT INTO charges SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[]::date[], $5::float8[])
                   ON CONFLICT (machine, id) DO UPDATE SET usd = excluded.usd, reserved = NULL";
        self.query(sql, &[&machine.id, &ids, &projects, &days, &amounts]).await.map(drop)
    }

    pub(crate) async fn spend(&self) -> Result<Vec<ProjectSpend>> {
        let sql = "SELECT project, coalesce(sum(usd) FILTER (WHERE day = today), 0), sum(usd), count(DISTINCT machine)
                   FROM (SELECT project, day, machine, sum(usd) AS usd FROM charges
                         WHERE day > (now() AT TIME ZONE 'UTC')::date - 30 GROUP BY 1, 2, 3) days,
                        (SELECT (now() AT TIME ZONE 'UTC')::date AS today) clock
                   GROUP BY project ORDER BY 2 DESC, 3 DESC LIMIT 200";
        let rows = self.query(sql, &[]).await?;
        let spend = |row: &tokio_postgres::Row| ProjectSpend {
            project: row.get(0),
            today_usd: row.get(1),
            month_usd: row.get(2),
            machines: row.get(3),
        };
        Ok(rows.iter().map(spend).collect())
    }
}
