//! A session's checkpoints as a graph, with the sessions that branched from them.

use axum::extract::{Path, Query, State};
use maud::{Markup, html};
use serde::Deserialize;
use toprope_core::SessionRecord;
use toprope_web::parts::{self, Tone, excerpt};
use toprope_workspace::{Checkpoint, CheckpointKind};

use super::{Page, framed};
use crate::pages::state_badge;
use crate::{App, Shared, blocking};

const SHOWN_CHECKPOINTS: usize = 200;
/// Of a child, on its parent's page.
const SHOWN_OF_CHILD: usize = 5;

#[derive(Deserialize)]
pub struct Window {
    /// How many of the checkpoints come before its end.
    until: Option<usize>,
}

pub async fn page(
    State(app): Shared,
    Path(id): Path<String>,
    Query(window): Query<Window>,
) -> Page {
    blocking(move || {
        let record = app.session(&id)?;
        let family: Vec<_> = app.ledger.sessions(Some(&record.project))?.into_iter().map(|it| it.record).collect();
        let timeline = toprope_workspace::timeline(&app.setting.dirs, &id)?;
        let end = window.until.unwrap_or(usize::MAX).min(timeline.len());
        let start = end.saturating_sub(SHOWN_CHECKPOINTS);
        let parent = record.parent.as_ref().and_then(|(parent, at)| Some((family.iter().find(|it| it.id == *parent)?, at)));
        let content = html! {
            section #timeline .card data-live {
                header {
                    div {
                        h2 { (toprope_core::text::count(timeline.len(), "checkpoint")) }
                        @if let Some((parent, at)) = parent { small { "Branched from " a href={ "sessions/" (parent.id) "/timeline" } { (parent.name) } " at checkpoint " (at) } }
                    }
                    div.actions {
                        @if start > 0 { a.button href={ "sessions/" (id) "/timeline?until=" (start) } { "Earlier" } }
                        (parts::button(&format!("sessions/{id}/do/checkpoint"), "Take a checkpoint", "", None))
                    }
                }
                ol.graph { @for place in start..end { (node(&app, &record, &timeline, place, &family)) } }
            }
        };
        framed(&app, &record, "Timeline", content)
    })
    .await
}

fn node(
    app: &App,
    record: &SessionRecord,
    timeline: &[Checkpoint],
    place: usize,
    family: &[SessionRecord],
) -> Markup {
    let (checkpoint, previous) = (&timeline[place], timeline[..place].last());
    let here = Some((record.id.clone(), checkpoint.id.clone()));
    let button = |deed: &str, label: &str, confirm: Option<&str>| {
        html! {
            form method="post" action={ "sessions/" (record.id) "/do/" (deed) } data-confirm=[confirm] {
                button.small name="checkpoint" value=(checkpoint.id) { (label) }
            }
        }
    };
    html! {
        li class=(tone(checkpoint).class()) data-checkpoint=(checkpoint.id) {
            div.point {
                (label(checkpoint, previous))
                div.actions {
                    @if let Some(previous) = previous.filter(|it| !it.has_same_work(checkpoint)) {
                        a.button.small href={ "sessions/" (record.id) "/changes?from=" (previous.id) "&to=" (checkpoint.id) } { "Diff" }
                    }
                    (button("branch", "Branch", None))
                    (button("rollback", "Roll back", Some("Return the session's files to this checkpoint? That can be undone.")))
                }
            }
            @for child in family.iter().filter(|it| it.parent == here) { (branch(app, child, family)) }
        }
    }
}

fn branch(app: &App, child: &SessionRecord, family: &[SessionRecord]) -> Markup {
    let timeline = toprope_workspace::timeline(&app.setting.dirs, &child.id).unwrap_or_default();
    let own = |checkpoint: &&Checkpoint| {
        checkpoint.time >= child.started && checkpoint.kind != CheckpointKind::Start
    };
    let latest: Vec<_> = timeline.iter().rev().filter(own).take(SHOWN_OF_CHILD).collect();
    let children = family
        .iter()
        .filter(|it| it.parent.as_ref().is_some_and(|(parent, _)| *parent == child.id));
    html! {
        ol.graph.branch {
            li.info {
                div.point { div { a href={ "sessions/" (child.id) "/timeline" } { (child.name) } " " (state_badge(toprope_supervisor::state(&app.setting.dirs, child), std::iter::empty())) } }
                @for grandchild in children { (branch(app, grandchild, family)) }
            }
            @for checkpoint in latest.iter().rev() { li class=(tone(checkpoint).class()) { div.point { (label(checkpoint, None)) } } }
        }
    }
}

fn label(checkpoint: &Checkpoint, previous: Option<&Checkpoint>) -> Markup {
    let Checkpoint { id, kind, title, time, commit, tags, .. } = checkpoint;
    let new_commit =
        commit.as_ref().filter(|_| previous.is_some_and(|previous| previous.commit != *commit));
    html! {
        div {
            strong { (excerpt(if title.is_empty() { kind.into() } else { title })) }
            @for tag in tags { " " (Tone::Good.badge(excerpt(tag))) }
            small { (id) " · " (kind.to_string()) @if let Some(commit) = new_commit { " · " code { (commit.get(..8).unwrap_or(commit)) } } " · " (parts::time(*time)) }
        }
    }
}

fn tone(checkpoint: &Checkpoint) -> Tone {
    match checkpoint.kind {
        CheckpointKind::Step | CheckpointKind::Commit => Tone::Info,
        CheckpointKind::Land => Tone::Good,
        CheckpointKind::Quarantine => Tone::Bad,
        CheckpointKind::Rollback => Tone::Warn,
        _ => Tone::Plain,
    }
}
