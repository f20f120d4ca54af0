//! The baseline's history, publishing a version, and what one would have stopped.

use axum::Form;
use axum::extract::{Path, State};
use maud::{Markup, html};
use toprope_core::text::count;
use toprope_web::parts::{self, Tone, excerpt, text};
use toprope_web::{Done, Problem};

use super::{Page, framed};
use crate::rollout::{self, Report};
use crate::sign_in::{Person, Role};
use crate::{EVERYONE, Shared, Version};

const SHOWN_ACTIONS: usize = 200;

pub async fn page(State(app): Shared, person: Person) -> Page {
    let (versions, in_force) = tokio::try_join!(app.store.versions(), app.store.in_force())?;
    let row = |version: &Version| {
        html! {
            td.tight { a href={ "baseline/" (version.id) } { "v" (version.id) } }
            td { (version.team) }
            td.wide { (excerpt(&version.note)) small { (version.author) } }
            td.muted { (parts::time(version.time)) }
            td.tight { (state(version, &in_force)) }
        }
    };
    let start = in_force.iter().find(|it| it.team == EVERYONE).cloned();
    let start = start.unwrap_or_else(|| Version { team: EVERYONE.into(), ..Version::default() });
    let content = html! {
        (parts::heading("Baseline", "The organisation's layer of the policy. Projects and users can only tighten it.", editor(&person, &start)))
        section #versions .card data-live {
            (parts::table(&["Version", "Team", "Note", "Published", "State"], versions.iter().map(row),
                parts::empty("No baseline yet", "Publish one for everyone, and more for single teams.")))
        }
    };
    framed(&person, "Baseline", content)
}

pub async fn version(State(app): Shared, person: Person, Path(id): Path<i64>) -> Page {
    let (version, previous) =
        app.store.version_and_previous(id).await?.ok_or(Problem::missing("version"))?;
    let (in_force, report) =
        (app.store.in_force().await?, rollout::report(&app.store, &version).await?);
    let about = html! { (state(&version, &in_force)) " For " (version.team) ", by " (version.author) ", " (parts::time(version.time)) ". " (excerpt(&version.note)) };
    let actions = html! {
        (editor(&person, &version))
        @if person.role == Role::Admin && in_force.iter().all(|it| it.id != id) {
            (parts::button(&format!("baseline/{id}/enforce"), "Enforce", "primary", Some("Put this version in force?")))
        }
    };
    let before = previous.map(|previous| previous.text).unwrap_or_default();
    let content = html! {
        (parts::heading(&format!("Version {id}"), about, actions))
        (stopped(&report))
        (toprope_web::diff::between("Changes to the policy", &before, &version.text))
        details.card { summary.body { "The whole policy" } pre.body { (text(&version.text)) } }
    };
    framed(&person, "Baseline", content)
}

pub async fn publish(
    State(app): Shared,
    person: Person,
    Form(version): Form<Version>,
) -> Result<Done, Problem> {
    person.require(Role::Admin)?;
    let id = app.store.publish(&Version { author: person.email, ..version }).await?;
    Ok(Done::saying(format!("Published version {id}")).then(format!("baseline/{id}")))
}

/// History only grows, so an old version or a trial is enforced by publishing it again.
pub async fn enforce(
    State(app): Shared,
    person: Person,
    Path(id): Path<i64>,
) -> Result<Done, Problem> {
    person.require(Role::Admin)?;
    let (version, _) =
        app.store.version_and_previous(id).await?.ok_or(Problem::missing("version"))?;
    let again = Version { report_only: false, note: format!("Enforces version {id}"), ..version };
    publish(State(app), person, Form(again)).await
}

fn state(version: &Version, in_force: &[Version]) -> Markup {
    if version.report_only {
        Tone::Info.badge("report only")
    } else if in_force.iter().any(|it| it.id == version.id) {
        Tone::Good.badge("in force")
    } else {
        Tone::Plain.badge("replaced")
    }
}

fn stopped(Report { judged, stopped }: &Report) -> Markup {
    let rows = stopped.iter().take(SHOWN_ACTIONS).map(|it| {
        html! {
            td.tight { (parts::effect(it.decision.effect)) }
            td.wide { span.muted { (it.action.kind.to_string()) } " " code { (excerpt(&it.action.resource)) } }
            td.muted { (it.decision.rule) }
            td { (excerpt(&it.user)) }
            td.tight { (count(it.times as usize, "time")) }
        }
    });
    html! {
        section.card {
            header {
                h2 { "What it would have stopped" }
                small { (stopped.iter().map(|it| it.times).sum::<i64>()) " of the last " (count(*judged as usize, "allowed action")) }
            }
            (parts::table(&["Effect", "Action", "Rule", "User", ""], rows, parts::empty("Nothing", "It allows all of them.")))
        }
    }
}

fn editor(person: &Person, start: &Version) -> Markup {
    html! {
        @if person.role == Role::Admin {
            button data-opens="editor" { "New version" }
            (parts::dialog("editor", "New version", "baseline", "Publish", html! {
                div.fields {
                    label { "Team" input name="team" value=(start.team) required; }
                    label { "Note" input name="note" placeholder="What changes, and why"; }
                }
                label { "Policy" textarea.code name="text" rows="16" spellcheck="false" { "\n" (start.text) } }
                label.check { input type="checkbox" name="report_only" value="true" checked; "Report only: show what it would stop, and enforce nothing" }
            }))
        }
    }
}
