//! The writes that were reverted, and bringing one back.

use axum::Form;
use axum::extract::{Path, State};
use maud::html;
use serde::Deserialize;
use toprope_web::parts::{self, text};
use toprope_web::{Done, Problem};

use super::{Page, framed};
use crate::{Shared, blocking};

const SHOWN_PATHS: usize = 500;

#[derive(Deserialize)]
pub struct Chosen {
    path: String,
}

pub async fn page(State(app): Shared, Path(id): Path<String>) -> Page {
    blocking(move || {
        let record = app.session(&id)?;
        let held = toprope_workspace::quarantined(&app.setting.dirs, &id)?;
        let rows = held.iter().rev().take(SHOWN_PATHS).map(|it| {
            let path = it.path.to_string_lossy();
            html! {
                td.wide { code { (text(&path)) } }
                td.muted { (text(&it.rule)) }
                td.tight.muted { (parts::time(it.time)) }
                td.tight { form method="post" action={ "sessions/" (id) "/quarantine" } { button name="path" value=(path) { "Restore" } } }
            }
        });
        let none = parts::empty("Nothing is in quarantine", "A write outside the scope is kept here before it is reverted.");
        let content = html! {
            section #quarantine .card data-live {
                (parts::table(&["Path", "Rule", "Reverted", ""], rows, none))
                @if held.len() > SHOWN_PATHS { footer.muted { span { code { "toprope quarantine" } " lists all " (held.len()) "." } } }
            }
        };
        framed(&app, &record, "Quarantine", content)
    })
    .await
}

pub async fn restore(
    State(app): Shared,
    Path(id): Path<String>,
    Form(Chosen { path }): Form<Chosen>,
) -> Result<Done, Problem> {
    blocking(move || {
        let record = app.session(&id)?;
        app.run(&record.project, &["quarantine", &record.name, &format!("--restore={path}")])?;
        Ok(Done::saying(format!("Restored {path}")))
    })
    .await
}
