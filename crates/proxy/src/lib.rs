//! The only way out of a sandbox: egress by rule, credential swapping and model metering.
//!
//! A connection is judged once and tunnelled unless its host needs more. Then it is decrypted, and
//! each request is judged, given its credential, metered and relayed.

mod body;
mod client;
mod connection;
mod credentials;
mod failure;
mod github;
mod inside;
mod judge;
mod listen;
mod model;
mod packages;
pub mod prices;
mod request;
mod route;
mod stream;
mod target;
mod tls;
mod tunnel;

use std::sync::Arc;
use std::time::Duration;

use toprope_core::egress::Egress;
use toprope_core::{ActionKind, Attempt, Decision, Referee};

pub use credentials::{Credential, Source};
pub use github::Repository;
pub use inside::{INSIDE_FOLDER, Inside, PROXY_PORT, loopback_port, model_ports};
pub use listen::{Proxy, Published};
pub use model::{Budget, ModelCall, Reservation, Usage};
pub use packages::PackageSettings;
pub use route::CompanyProxy;
pub use tls::{Authority, CertificateError, Trust, install_tls_provider};

pub struct Config {
    pub referee: Arc<dyn Referee>,
    pub rules: Arc<dyn Rules>,
    pub budget: Arc<dyn Budget>,
    pub egress: Egress,
    pub credentials: Vec<Credential>,
    pub authority: Authority,
    pub trust: Arc<Trust>,
    pub company_proxy: CompanyProxy,
    /// How long a server may take to begin its reply. Models and uploads get ten times as long.
    pub patience: Duration,
}

/// What the proxy must know of the policy, besides the referee's verdicts. Any method may block.
pub trait Rules: Send + Sync {
    /// Whether the verdict on `host:port` can depend on a request's method or path.
    fn needs_request(&self, target: &str) -> bool;

    /// The verdict on a request that would be given a credential. Asks no one.
    fn decide_swap(&self, attempt: &Attempt) -> Decision;

    /// Whether a person has already approved what a decision asks about.
    fn is_granted(&self, decision: &Decision) -> bool;

    /// Whether the user's own configuration names `host:port` as a package registry.
    fn is_registry(&self, target: &str) -> bool;

    fn is_console_port(&self, port: u16) -> bool;

    /// Whether a model may use its provider's own `websearch` or `webfetch` tool, whose queries
    /// no one here sees. `alone` means that the request offers no other tool, which is how a
    /// harness carries out a search that its hook has already put to the referee.
    fn opens_web_tool(&self, kind: ActionKind, alone: bool) -> bool;

    /// The project's own remotes.
    fn repositories(&self) -> Vec<Repository>;
}

/// What all of a session's connections share.
struct Shared {
    config: Config,
    clients: client::Clients,
    secrets: credentials::KnownSecrets,
    /// Held while a login is refreshed, so that the proxy does not stop halfway.
    refreshing: tokio::sync::Mutex<()>,
    /// Limits how many model requests are being read and parsed, each of them whole.
    admitting: tokio::sync::Semaphore,
}

impl Shared {
    /// Runs a job that may wait for a person, a lock or a program.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self) -> Result<T, failure::Failure> + Send + 'static,
    ) -> Result<T, failure::Failure> {
        let shared = Arc::clone(self);
        let finished = tokio::task::spawn_blocking(move || job(&shared)).await;
        finished.map_err(|_| failure::Failure::Stopped)?
    }
}
