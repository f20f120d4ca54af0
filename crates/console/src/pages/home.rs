//! The first page: the inbox, and the sessions of every project.

use axum::extract::{Query, State};
use maud::html;
use serde::Deserialize;
use toprope_core::SessionState;
use toprope_ledger::Listed;
use toprope_supervisor::may_have_work;
use toprope_web::parts::{self, Tone, excerpt, usd};
use toprope_web::{Icon, Problem};

use super::{Page, new_session, state_badge};
use crate::{App, Shared, blocking};

const SHOWN_SESSIONS: usize = 50;

#[derive(Deserialize)]
pub struct Listing {
    all: Option<String>,
}

pub async fn page(State(app): Shared, Query(listing): Query<Listing>) -> Page {
    blocking(move || view(&app, listing.all.map_or(SHOWN_SESSIONS, |_| usize::MAX))).await
}

fn view(app: &App, shown: usize) -> Page {
    let (dirs, sessions) = (&app.setting.dirs, app.ledger.sessions(None)?);
    let projects = app.projects(sessions.iter().map(|it| it.record.project.as_path()));
    let mut states: Vec<_> =
        sessions.iter().rev().map(|it| (toprope_supervisor::state(dirs, &it.record), it)).collect();
    states.sort_by_key(|(state, _)| *state == SessionState::Ended);
    let running: Vec<_> =
        states.iter().filter(|it| it.0 != SessionState::Ended).map(|it| &it.1.record).collect();
    let questions = app.inbox.collect(dirs, &running);
    let today: Result<f64, Problem> =
        projects.iter().map(|project| Ok(app.ledger.spent_today(project)?)).sum();
    let row = |&(state, Listed { record, cost }): &(SessionState, &Listed)| {
        html! {
            td.wide {
                a href={ "sessions/" (record.id) } { (record.name) }
                small { (excerpt(record.goal.as_deref().unwrap_or(&record.command.join(" ")))) }
            }
            td { (app.short(&record.project)) small { (record.harness.as_deref().unwrap_or("command")) " · " (record.profile.to_string()) } }
            td.tight {
                (state_badge(state, questions.iter().filter(|(id, _)| *id == record.id)))
                @if state == SessionState::Ended && may_have_work(dirs, record) { " " (Tone::Info.badge("to land")) }
            }
            td.tight { (cost.to_string()) }
            td.tight.muted { (parts::time(record.started)) }
        }
    };
    let to_land = states
        .iter()
        .filter(|it| it.0 == SessionState::Ended && may_have_work(dirs, &it.1.record))
        .count();
    let new = html! { button.primary data-opens="new-session" { (Icon::PLUS) "New session" } };
    let none = parts::empty(
        "No sessions yet",
        html! { "Start one here, or with " code { "toprope run -- claude" } " in any repository." },
    );
    let content = html! {
        (parts::heading("Sessions", "Every agent on this machine, and what waits for you.", new))
        div #figures .stats data-live {
            (parts::stat("Waiting for you", questions.len(), if questions.is_empty() { Tone::Plain } else { Tone::Warn }))
            (parts::stat("Running", running.len(), Tone::Plain))
            (parts::stat("Ready to land", to_land, Tone::Plain))
            (parts::stat("Spent today", usd(today?), Tone::Plain))
        }
        (app.inbox_view(&questions))
        section #sessions .card data-live {
            (parts::table(&["Session", "Project", "State", "Cost", "Started"], states.iter().take(shown).map(row), none))
            @if states.len() > shown { footer { a.button href="?all=1" { "Show all " (states.len()) } } }
        }
        (new_session::dialog(app, &projects))
    };
    app.framed("Sessions", "Sessions", content)
}
