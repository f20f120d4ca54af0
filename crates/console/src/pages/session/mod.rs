//! One session's pages, and the head that they share.

mod actions;
mod changes;
mod overview;
mod quarantine;
mod spend;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use maud::{Markup, html};
use toprope_core::{SessionRecord, SessionState};
use toprope_supervisor::Session;
use toprope_web::audit::Search;
use toprope_web::parts::{self, button, excerpt};

use super::{Page, state_badge};
use crate::App;

const TABS: [(&str, &str); 4] = [
    ("Overview", ""),
    ("Changes", "/changes"),
    ("Timeline", "/timeline"),
    ("Quarantine", "/quarantine"),
];

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(overview::page))
        .route("/changes", get(changes::page))
        .route("/timeline", get(timeline::page))
        .route("/quarantine", get(quarantine::page).post(quarantine::restore))
        .route("/questions/{question}", post(actions::answer))
        .route("/do/{deed}", post(actions::perform))
}

fn framed(app: &App, record: &SessionRecord, tab: &str, content: Markup) -> Page {
    let SessionRecord { id, name, goal, project, .. } = record;
    let dirs = &app.setting.dirs;
    let state = toprope_supervisor::state(dirs, record);
    let questions =
        app.inbox.collect(dirs, &Vec::from_iter((state != SessionState::Ended).then_some(record)));
    let deed = |deed, label, class, confirm: Option<&str>| {
        button(&format!("sessions/{id}/do/{deed}"), label, class, confirm)
    };
    let page = html! {
        header #head .top data-live {
            div {
                h1 { (name) " " (state_badge(state, questions.iter())) }
                p { @if let Some(goal) = goal { (excerpt(goal)) " · " } (app.short(project)) " · " (parts::time(record.started)) }
            }
            div.actions {
                @if state == SessionState::Ended {
                    (deed("discard", "Discard", "danger", Some("Discard this session, and any work that has not left it?")))
                    (deed("resume", "Resume", "", None))
                    @if record.unlanded && Session::stored_policy(dirs, id).is_ok_and(|it| it.gates()) { (deed("review", "Review", "", None)) }
                } @else {
                    (deed("stop", "Stop", "danger", None))
                }
                @if !record.here {
                    (deed("pr", "Pull request", "", Some("Push this session's branch, and open a pull request?")))
                    (deed("land", "Land", "primary", None))
                }
            }
        }
        nav.tabs aria-label="Session" {
            @for (label, path) in TABS { a href={ "sessions/" (id) (path) } aria-current=[(label == tab).then_some("page")] { (label) } }
            a href=(Search::of_session(id)) { "Audit" }
        }
        (app.inbox_view(&questions))
        (content)
    };
    app.framed("Sessions", name, page)
}
