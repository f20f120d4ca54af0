//! The organisation's audit, and whether it is whole.

use axum::extract::{Query, State};
use axum::response::Response;
use futures_util::stream;
use maud::html;
use toprope_ledger::Filter;
use toprope_web::audit::{PAGE_ROWS, Search};
use toprope_web::parts::{self, Tone, excerpt};

use super::{Page, framed};
use crate::Shared;
use crate::sign_in::Person;
use crate::store::Chain;

const EXPORT_BATCH: usize = 1000;

pub async fn page(State(app): Shared, person: Person, Query(search): Query<Search>) -> Page {
    let entries = app.store.events(&search.filter(), PAGE_ROWS).await?;
    framed(
        &person,
        "Audit",
        search.page("What every machine decided, in the order in which it arrived.", &entries),
    )
}

pub async fn export(State(app): Shared, _: Person, Query(search): Query<Search>) -> Response {
    let first = (app, Filter { after: Some(0), ..search.filter() });
    search.export(stream::try_unfold(
        first,
        async |(app, filter): (std::sync::Arc<crate::App>, Filter)| {
            let batch = app.store.events(&filter, EXPORT_BATCH).await;
            let batch = batch.map_err(|fault| std::io::Error::other(fault.0.message))?;
            let next = batch.last().map(|last| Filter { after: Some(last.id), ..filter });
            Ok(next.map(|next| (batch, (app, next))))
        },
    ))
}

pub async fn chains(State(app): Shared, person: Person) -> Page {
    let row = |chain: &Chain| {
        html! {
            td { a href=(Search::of_session(&chain.session_id)) { (excerpt(&chain.session)) } small { (excerpt(&chain.project)) } }
            td { (chain.owner) }
            td { (toprope_core::text::count(chain.length as usize, "event")) }
            td.muted { (parts::time(chain.updated)) }
            td.tight { (chain.flaw.map_or_else(|| Tone::Good.badge("intact"), |flaw| Tone::Bad.badge(flaw))) }
        }
    };
    let chains = app.store.chains().await?;
    let content = html! {
        (parts::heading("Chains", "Each session's events are linked by hashes. Gaps and changes come first.", html! {}))
        section #chains .card data-live {
            (parts::table(&["Session", "Owner", "Length", "Last event", "State"], chains.iter().map(row),
                parts::empty("No sessions yet", "They appear when an enrolled machine runs one.")))
        }
    };
    framed(&person, "Chains", content)
}
