//! The team server: a signed baseline, one audit, shared budgets and second approvers.
//!
//! All of its state is in PostgreSQL, so any number of instances can serve one organisation.

mod api;
mod pages;
mod rollout;
mod sign_in;
mod store;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use toprope_team::wire::{API, MAX_BODY_BYTES};
use toprope_web::Guard;
pub use toprope_web::Problem;
use url::Url;

pub use sign_in::{Oidc, Roles};
pub use store::{EVERYONE, Store, Version};

const MAX_REQUESTS: usize = 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Config {
    /// Where people and machines reach the server, if not at the address that it listens on.
    pub url: Option<Url>,
    /// Without it there are no pages, and only machines are served.
    pub oidc: Option<Oidc>,
}

struct App {
    store: Store,
    /// `scheme://host[:port]`
    origin: String,
    oidc: Option<Oidc>,
    in_progress: api::InProgress,
}

type Shared = State<Arc<App>>;

/// Connects, brings the database up to date, and runs `work`.
pub fn with_store<T>(
    database: &str,
    work: impl AsyncFnOnce(Store) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(async { work(Store::open(database).await?).await })
}

/// Serves until the process ends. No request is acknowledged before it is committed, so it may be killed.
pub async fn serve(store: Store, listener: TcpListener, config: Config) -> Result<(), Problem> {
    let own = origin_of(listener.local_addr()?);
    let origin = config.url.map_or_else(|| own.clone(), |url| url.origin().ascii_serialization());
    let guard = Guard {
        origins: vec![origin.clone(), own],
        max_body_bytes: MAX_BODY_BYTES,
        max_requests: MAX_REQUESTS,
        timeout: REQUEST_TIMEOUT,
    };
    let app = Arc::new(App { store, origin, oidc: config.oidc, in_progress: Default::default() });
    let routes = Router::new()
        .nest(API, api::routes())
        .merge(pages::routes())
        .merge(sign_in::routes())
        .merge(toprope_web::assets());
    // A load balancer's probe names an instance by whichever address it likes.
    let health = Router::new().route("/health", get(health)).with_state(app.clone());
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    Ok(axum::serve(listener, health.merge(guard.around(routes.with_state(app)))).await?)
}

pub fn origin_of(address: SocketAddr) -> String {
    format!("http://{address}")
}

async fn health(State(app): Shared) -> Result<&'static str, Problem> {
    Ok(app.store.serial().await.map(|_| "ok\n")?)
}

/// What is stored in place of a token.
fn fingerprint(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}
