//! What a session changed, in all or between two checkpoints.

use axum::extract::{Path, Query, State};
use maud::html;
use serde::Deserialize;
use toprope_web::parts::{self, text};

use super::{Page, framed};
use crate::{Shared, blocking};

#[derive(Deserialize)]
pub struct Between {
    from: Option<u64>,
    to: Option<u64>,
}

pub async fn page(
    State(app): Shared,
    Path(id): Path<String>,
    Query(Between { from, to }): Query<Between>,
    headers: axum::http::HeaderMap,
) -> Page {
    blocking(move || {
        let record = app.session(&id)?;
        // A diff scans the whole tree, and must not move under its reader.
        if toprope_web::is_refresh(&headers) {
            return framed(&app, &record, "Changes", html! {});
        }
        let points = from.zip(to).map(|(from, to)| [from.to_string(), to.to_string()]);
        let args: Vec<_> = ["diff", &record.name].into_iter().chain(points.iter().flatten().map(String::as_str)).collect();
        let content = html! {
            div.top {
                p { @match &points { Some([from, to]) => { "From checkpoint " (from) " to " (to) "." } None => "Everything since the session's start, when this page was opened." } }
                @if !record.here { (parts::button(&format!("sessions/{id}/do/sync"), "Merge the checkout in", "small", None)) }
            }
            @match app.run(&record.project, &args) {
                Ok(output) if output.stdout.is_empty() => div.card { (parts::empty("No changes", "Files that git ignores are left out.")) },
                Ok(output) => div.stack { (toprope_web::diff::view(&output.stdout)) },
                Err(problem) => pre.problem { (text(&problem.message)) },
            }
        };
        framed(&app, &record, "Changes", content)
    })
    .await
}
