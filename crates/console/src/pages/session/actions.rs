//! What a session's buttons do.

use axum::Form;
use axum::extract::{Path, State};
use serde::Deserialize;
use toprope_core::protocol::{Reply, Request};
use toprope_sandbox::user_name;
use toprope_web::question::Answered;
use toprope_web::{Done, Problem};

use crate::{App, Shared, blocking};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    Stop,
    Resume,
    Review,
    Land,
    Sync,
    Pr,
    Discard,
    Checkpoint,
    Rollback,
    Branch,
}

#[derive(Deserialize)]
pub struct At {
    #[serde(default)]
    checkpoint: u64,
}

pub async fn answer(
    State(app): Shared,
    Path((id, question)): Path<(String, String)>,
    Form(form): Form<Answered>,
) -> Result<Done, Problem> {
    let (reply, message) = (Reply::Choose(form.choice), Some(form.message));
    let request = Request::Answer { id: question, reply, message, by: user_name() };
    blocking(move || {
        Ok(toprope_supervisor::send::<()>(&app.setting.dirs, &app.session(&id)?, &request)?)
    })
    .await?;
    Ok(Done::saying(format!("Answered: {}", form.choice.label())))
}

pub async fn perform(
    State(app): Shared,
    Path((id, deed)): Path<(String, Deed)>,
    Form(at): Form<At>,
) -> Result<Done, Problem> {
    blocking(move || carry_out(&app, &id, deed, &at.checkpoint.to_string())).await
}

fn carry_out(app: &App, id: &str, deed: Deed, checkpoint: &str) -> Result<Done, Problem> {
    let record = app.session(id)?;
    let (project, name) = (&record.project, record.name.as_str());
    let run = |args: &[&str], usual: &str| {
        let output = app.run(project, args)?;
        let said = format!("{}\n{}", output.said, output.stdout);
        Ok::<_, Problem>(Done::saying(if said.trim().is_empty() { usual } else { said.trim() }))
    };
    match deed {
        Deed::Stop => run(&["stop", name], "Stopped the session; its work is kept"),
        Deed::Land => run(&["land", name], "Landed"),
        Deed::Sync => run(&["sync", name], "Merged the checkout in"),
        Deed::Pr => run(&["pr", name], "Opened a pull request"),
        Deed::Rollback => run(&["rollback", name, checkpoint], "Rolled back"),
        Deed::Checkpoint => {
            let taken = app.run(project, &["checkpoint", name])?;
            Ok(Done::saying(format!("Took checkpoint {}", taken.stdout.trim())))
        }
        Deed::Discard => {
            let done = run(&["rm", name, "--force"], "Discarded the session")?;
            app.terminals.0.lock().remove(id);
            Ok(done.then("./"))
        }
        Deed::Resume => {
            app.launch(project, name, &["resume", name, "--keep"].map(Into::into))?;
            Ok(Done::saying(format!("Resumed {name}")).then(format!("sessions/{id}")))
        }
        Deed::Review => {
            app.launch(project, name, &["review", name].map(Into::into))?;
            Ok(Done::saying("").then(format!("sessions/{id}")))
        }
        Deed::Branch => {
            const LONGEST_STEM: usize = 50;
            let stem = name.get(..LONGEST_STEM).unwrap_or(name);
            let mut names = (2..).map(|number| format!("{stem}-{number}"));
            let child = names
                .find(|it| !matches!(app.ledger.find_session(project, it), Ok(Some(_))))
                .unwrap_or_default();
            app.run(project, &["fork", name, checkpoint, "--name", &child])?;
            let made = app
                .ledger
                .find_session(project, &child)?
                .ok_or_else(|| Problem::missing("session"))?;
            Ok(Done::saying(format!("Branched {child} at checkpoint {checkpoint}"))
                .then(format!("sessions/{}", made.id)))
        }
    }
}
