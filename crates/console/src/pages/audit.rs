//! The audit of every project on this machine.

use std::io;

use axum::extract::{Query, State};
use axum::response::Response;
use futures_util::stream;
use toprope_ledger::Ledger;
use toprope_web::Problem;
use toprope_web::audit::{PAGE_ROWS, Search};

use super::Page;
use crate::{Shared, blocking};

pub async fn page(State(app): Shared, Query(search): Query<Search>) -> Page {
    blocking(move || {
        // A search that reads every event must not hold the connection that other pages share.
        let entries = Ledger::open(&app.setting.dirs)?.last_events(&search.filter(), PAGE_ROWS)?;
        app.framed(
            "Audit",
            "Audit",
            search.page("What was decided and done, with the rule behind it.", &entries),
        )
    })
    .await
}

pub async fn export(State(app): Shared, Query(search): Query<Search>) -> Result<Response, Problem> {
    let (ledger, filter) = (Ledger::open(&app.setting.dirs)?, search.filter());
    let (sender, mut batches) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || {
        ledger
            .batches(filter)
            .all(|batch| sender.blocking_send(batch.map_err(io::Error::other)).is_ok())
    });
    Ok(search.export(stream::poll_fn(move |context| batches.poll_recv(context))))
}
