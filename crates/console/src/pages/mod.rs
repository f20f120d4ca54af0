//! The console's pages, and the forms on them.

mod audit;
mod home;
mod new_session;
mod policy;
mod scope;
mod session;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use maud::{Markup, html};
use toprope_core::{Question, SessionState};
use toprope_web::parts::{Tone, text};
use toprope_web::question::Card;
use toprope_web::{Frame, Icon, Link, Problem};

pub use scope::FileLists;

use crate::App;

type Page = Result<Markup, Problem>;

const LINKS: [Link; 3] = [
    Link { href: "./", label: "Sessions", icon: Icon::GRID },
    Link { href: "audit", label: "Audit", icon: Icon::LIST },
    Link { href: "policy", label: "Policy", icon: Icon::SHIELD },
];

pub fn routes() -> Router<Arc<App>> {
    let file =
        |kind, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    Router::new()
        .route("/", get(home::page))
        .route("/sessions", post(new_session::start))
        .route("/scope", post(scope::count))
        .route("/audit", get(audit::page))
        .route("/audit/export", get(audit::export))
        .route("/policy", get(policy::page).post(policy::try_action))
        .route("/verify", post(policy::verify))
        .route(
            "/assets/console.css",
            file("text/css; charset=utf-8", include_str!("../../assets/console.css")),
        )
        .route(
            "/assets/console.js",
            file("text/javascript; charset=utf-8", include_str!("../../assets/console.js")),
        )
        .nest("/sessions/{id}", session::routes())
}

impl App {
    fn framed(&self, section: &str, title: &str, content: Markup) -> Page {
        let frame = Frame {
            base: &format!("/{}/", self.token),
            edition: "local",
            links: &LINKS,
            section,
            changes: Some("changes"),
            head: html! {
                link rel="stylesheet" href="assets/console.css";
                script type="module" src="assets/console.js" {}
            },
            footer: html! { span { "Version " (env!("CARGO_PKG_VERSION")) } },
        };
        Ok(frame.around(title, content))
    }

    /// The console's own project, and then those of the latest sessions.
    fn projects<'a>(&self, sessions: impl DoubleEndedIterator<Item = &'a Path>) -> Vec<PathBuf> {
        let mut seen = std::collections::HashSet::new();
        let all = self.setting.project.iter().cloned().chain(sessions.rev().map(Path::to_owned));
        all.filter(|project| seen.insert(project.clone())).collect()
    }

    /// A path as a person would write it.
    fn short(&self, path: &Path) -> String {
        let from_home =
            path.strip_prefix(&self.setting.dirs.home).map(|rest| Path::new("~").join(rest));
        text(&from_home.as_deref().unwrap_or(path).to_string_lossy())
    }

    /// The checkout that a form names.
    fn project(&self, written: &str) -> Result<PathBuf, Problem> {
        let (home, path) = (&self.setting.dirs.home, Path::new(written.trim()));
        let folder = std::fs::canonicalize(home.join(path.strip_prefix("~").unwrap_or(path)))
            .map_err(|cause| {
                Problem::invalid(format!(
                    "cannot open `{written}`: {cause}\nhelp: give the folder of a git repository"
                ))
            })?;
        Ok(toprope_workspace::find_root(&folder)?)
    }

    fn inbox_view(&self, questions: &[(String, Question)]) -> Markup {
        html! {
            div #inbox .stack data-live data-keyed aria-live="polite" {
                @for (id, question) in questions {
                    (Card {
                        question,
                        origin: html! { a href={ "sessions/" (id) } { (question.session) } },
                        answer_at: Ok(format!("sessions/{id}/questions/{}", question.id)),
                        checkpoints: &self.checkpoints_before(id, question),
                    }.view())
                }
            }
        }
    }

    /// Where a review can roll back to, latest first.
    fn checkpoints_before(&self, id: &str, question: &Question) -> Vec<(String, String)> {
        const OFFERED: usize = 50;
        if !question.choices.contains(&toprope_core::Choice::RollBack) {
            return Vec::new();
        }
        let timeline = toprope_workspace::timeline(&self.setting.dirs, id).unwrap_or_default();
        let earlier = timeline
            .into_iter()
            .rev()
            .filter(|it| it.time <= question.asked_at)
            .skip(1)
            .take(OFFERED);
        earlier
            .map(|it| {
                (
                    it.id.clone(),
                    format!(
                        "{} · {}",
                        it.id,
                        if it.title.is_empty() { it.kind.into() } else { &*it.title }
                    ),
                )
            })
            .collect()
    }
}

fn state_badge<'a>(
    state: SessionState,
    mut questions: impl Iterator<Item = &'a (String, Question)>,
) -> Markup {
    let waits = questions.any(|(_, question)| question.kind != toprope_core::QuestionKind::Drift);
    match state {
        SessionState::Running if waits => Tone::Warn.badge("waiting"),
        SessionState::Running => Tone::Good.badge(state),
        SessionState::Paused => Tone::Warn.badge(state),
        SessionState::Ended => Tone::Plain.badge(state),
    }
}
