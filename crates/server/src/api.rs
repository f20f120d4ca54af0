//! What machines call, each with its own token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toprope_ledger::Entry;
use toprope_policy::baseline::Signed;
use toprope_team::wire::{Answered, Charge, Join, Joined, MAX_BATCH, Reserve, Standing, Waiting};
use toprope_web::Problem;

use crate::store::Machine;
use crate::{App, Shared, fingerprint};

/// So that one machine cannot take all of an instance.
const MAX_REQUESTS_PER_MACHINE: usize = 32;
const MAX_JOIN_BYTES: usize = 4096;

type Reply<T> = Result<Json<T>, Problem>;

#[derive(Default)]
pub struct InProgress(Mutex<HashMap<String, Arc<Semaphore>>>);

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/join", post(join).layer(DefaultBodyLimit::max(MAX_JOIN_BYTES)))
        .route("/baseline", get(baseline))
        .route("/events", post(events))
        .route("/reserve", post(reserve))
        .route("/charges", post(charges))
        .route("/questions", post(questions))
}

/// Found before the request's body is read.
struct Caller {
    machine: Machine,
    _slot: OwnedSemaphorePermit,
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let unknown = || {
            let message = "the team server does not know this machine, or has revoked it\nhelp: ask an admin for an invitation";
            Problem::new(StatusCode::UNAUTHORIZED, message)
        };
        let value =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = value.and_then(|value| value.strip_prefix("Bearer ")).ok_or_else(unknown)?;
        let machine = app.store.machine_with(&fingerprint(token)).await?.ok_or_else(unknown)?;
        let new = || Arc::new(Semaphore::new(MAX_REQUESTS_PER_MACHINE));
        let slots = app.in_progress.0.lock().entry(machine.id.clone()).or_insert_with(new).clone();
        let message = "this machine has too many requests in progress\nhelp: try again shortly";
        let _slot = slots
            .try_acquire_owned()
            .map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, message))?;
        Ok(Self { machine, _slot })
    }
}

async fn join(State(app): Shared, Json(join): Json<Join>) -> Reply<Joined> {
    Ok(Json(app.store.join(&join).await?))
}

async fn baseline(State(app): Shared, caller: Caller) -> Reply<Signed> {
    Ok(Json(app.store.sign_for(&caller.machine).await?))
}

async fn events(State(app): Shared, caller: Caller, Json(entries): Json<Vec<Entry>>) -> Reply<()> {
    Ok(Json(app.store.ingest(&caller.machine, bounded(&entries)?).await?))
}

async fn reserve(
    State(app): Shared,
    caller: Caller,
    Json(asked): Json<Reserve>,
) -> Reply<Standing> {
    Ok(Json(app.store.reserve(&caller.machine, &asked).await?))
}

async fn charges(
    State(app): Shared,
    caller: Caller,
    Json(charges): Json<Vec<Charge>>,
) -> Reply<()> {
    Ok(Json(app.store.charge(&caller.machine, bounded(&charges)?).await?))
}

async fn questions(
    State(app): Shared,
    caller: Caller,
    Json(waiting): Json<Waiting>,
) -> Reply<Vec<Answered>> {
    bounded(&waiting.new)?;
    Ok(Json(app.store.exchange(&caller.machine, &waiting).await?))
}

fn bounded<T>(batch: &[T]) -> Result<&[T], Problem> {
    let message = || format!("the batch is too long\nhelp: send at most {MAX_BATCH} at a time");
    (batch.len() <= MAX_BATCH)
        .then_some(batch)
        .ok_or_else(|| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message()))
}
