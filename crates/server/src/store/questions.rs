//! Questions that wait for someone other than the session's owner.

use toprope_core::{Answer, Question};
use toprope_team::wire::{Answered, Waiting};

use super::{Machine, Result, Store, storable};

/// A session asks every second, so one that is silent for a minute has gone.
const IS_OPEN: &str = "answer IS NULL AND q.seen > now() - interval '1 minute'";

pub struct Open {
    pub key: i64,
    pub owner: String,
    pub project: String,
    pub question: Question,
}

impl Store {
    /// Makes the session's questions those of `waiting`, and gives the answers so far.
    pub(crate) async fn exchange(
        &self,
        machine: &Machine,
        waiting: &Waiting,
    ) -> Result<Vec<Answered>> {
        let (db, Waiting { session_id, project, new, open }) = (self.db().await?, waiting);
        for question in new {
            let sql = "INSERT INTO questions (machine, session_id, id, project, question) VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT DO NOTHING";
            let json = serde_json::to_string(question)?;
            db.execute(sql, &[&machine.id, session_id, &question.id, &storable(project), &json])
                .await?;
        }
        let sql = "WITH closed AS (DELETE FROM questions WHERE machine = $1 AND session_id = $2 AND id <> ALL ($3))
                   UPDATE questions SET seen = now() WHERE machine = $1 AND session_id = $2 AND id = ANY ($3)
                   RETURNING id, answer";
        let mut answers = Vec::new();
        for row in db.query(sql, &[&machine.id, session_id, open]).await? {
            if let Some(answer) = row.get::<_, Option<&str>>(1) {
                answers.push(Answered { id: row.get(0), answer: serde_json::from_str(answer)? });
            }
        }
        Ok(answers)
    }

    /// The oldest open questions, or the one with this key.
    pub(crate) async fn open_questions(&self, key: Option<i64>) -> Result<Vec<Open>> {
        let sql = format!(
            "SELECT key, owner, project, question FROM questions q JOIN machines m ON m.id = machine
             WHERE {IS_OPEN} AND key = coalesce($1, key) ORDER BY key LIMIT 50"
        );
        let open = |row: &tokio_postgres::Row| {
            Ok(Open {
                key: row.get(0),
                owner: row.get(1),
                project: row.get(2),
                question: serde_json::from_str(row.get(3))?,
            })
        };
        self.query(&sql, &[&key]).await?.iter().map(open).collect()
    }

    /// Whether this was the first answer.
    pub(crate) async fn answer(&self, key: i64, answer: &Answer) -> Result<bool> {
        let sql = format!(
            "UPDATE questions q SET answer = $2 WHERE key = $1 AND {IS_OPEN} RETURNING key"
        );
        Ok(!self.query(&sql, &[&key, &serde_json::to_string(answer)?]).await?.is_empty())
    }
}
