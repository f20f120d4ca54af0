//! A session's terminal, spend, terms and latest events.

use axum::extract::{Path, State};
use maud::{Markup, html};
use toprope_core::{ScopeMode, SessionRecord};
use toprope_ledger::Filter;
use toprope_supervisor::Session;
use toprope_web::parts::excerpt;

use super::{Page, framed, spend};
use crate::{Shared, blocking};

const LATEST_EVENTS: usize = 8;

pub async fn page(State(app): Shared, Path(id): Path<String>) -> Page {
    blocking(move || {
        let record = app.session(&id)?;
        let policy = Session::stored_policy(&app.setting.dirs, &id).ok();
        let limit_usd = policy.as_ref().and_then(|policy| policy.budget().session_usd);
        let events = app.ledger.last_events(&Filter { session_id: Some(id.clone()), ..Filter::default() }, LATEST_EVENTS)?;
        let has_terminal = app.terminals.0.lock().contains_key(&id);
        let content = html! {
            @if has_terminal {
                section #terminal .terminal data-socket={ "sessions/" (id) "/terminal" } {
                    header { "Terminal" small { "F6 leaves it" } }
                    div.screen {}
                    textarea aria-label="Terminal input; F6 leaves it" autocapitalize="off" autocomplete="off" spellcheck="false" {}
                }
            }
            div.columns {
                section #spend .card data-live { (spend::view(app.ledger.cost(&id)?, &app.ledger.usage(&id)?, record.started, limit_usd)) }
                section #terms .card data-live { header { h2 { "Terms" } } (terms(&record, policy.is_some_and(|it| it.gates()))) }
            }
            section #events .card data-live { header { h2 { "Latest events" } } (toprope_web::audit::table(&events)) }
        };
        framed(&app, &record, "Overview", content)
    })
    .await
}

fn terms(
    SessionRecord { command, profile, here, scope, exit_code, .. }: &SessionRecord,
    gates: bool,
) -> Markup {
    let is_scoped =
        scope.mode != ScopeMode::Off && !(scope.allow.is_empty() && scope.block.is_empty());
    html! {
        dl.body {
            dt { "Command" } dd { code { (excerpt(&shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default())) } }
            dt { "Profile" } dd { (profile.to_string()) }
            dt { "Works in" } dd { @if *here { "the checkout itself" } @else { "a private copy" } }
            dt { "Reviews" } dd { @if gates { "after each step" } @else { "none" } }
            dt { "Scope" } dd { @if is_scoped { (scope.mode.to_string()) } @else { "the whole project" } }
            @for (label, patterns) in [("Allowed", &scope.allow), ("Blocked", &scope.block)] {
                @if is_scoped && !patterns.is_empty() { dt { (label) } dd { code { (excerpt(&patterns.join("  "))) } } }
            }
            @if let Some(code) = exit_code { dt { "Exit code" } dd { (code) } }
        }
    }
}
