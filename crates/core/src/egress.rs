//! What an agent needs of the network, as its harness describes it to the proxy.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use secrecy::SecretString;
use url::Url;

#[derive(Debug, Clone, Default)]
pub struct Egress {
    pub models: Vec<ModelEndpoint>,
    /// `host` or `host/path` patterns, such as telemetry, that the agent works without. Where the
    /// policy would ask, they are refused without a question. A model endpoint's paths come first.
    pub optional: Vec<String>,
}

/// A model API. It is open without a `network` rule, unless `provider.use` denies it.
#[derive(Debug, Clone)]
pub struct ModelEndpoint {
    /// The resource of `provider.use`, such as `anthropic`.
    pub provider: String,
    /// The host's own URL for it. One on loopback gets the same port inside the sandbox.
    pub base: Url,
    /// Patterns for what follows `base`, such as `/v1/messages` or `/v1beta/models*`. Only these
    /// paths are open and get the credential; `network` rules judge the rest of the host.
    pub paths: Vec<String>,
    pub credential: Option<ModelCredential>,
}

#[derive(Debug, Clone)]
pub enum ModelCredential {
    Key { placeholder: String, secret: SecretString },
    Login(Arc<Login>),
}

/// A subscription login. The agent holds `placeholders`, and gets them again when it refreshes.
#[derive(Debug)]
pub struct Login {
    pub placeholders: Placeholders,
    /// Where the agent posts its OAuth refresh, as JSON or as a form.
    pub refresh_url: Url,
    pub store: Box<dyn TokenStore>,
}

#[derive(Debug, Clone)]
pub struct Placeholders {
    pub access: String,
    pub refresh: String,
    /// Stands in for an `id_token` in the reply to a refresh.
    pub id: Option<String>,
}

/// The host's own copy of a login, which the agent's CLI outside the sandbox shares.
pub trait TokenStore: Debug + Send + Sync {
    /// Keeps other refreshes out until the result is dropped.
    fn lock(&self) -> io::Result<Box<dyn Send>>;

    fn read(&self) -> io::Result<Tokens>;

    /// Saves these durably, and keeps every other field of the store, as well as any that is `None` here.
    fn write(&self, tokens: &Tokens) -> io::Result<()>;
}

#[derive(Debug, Clone)]
pub struct Tokens {
    pub access: SecretString,
    pub refresh: Option<SecretString>,
    pub id: Option<SecretString>,
    /// When `access` expires.
    pub expires: Option<Timestamp>,
}

/// A new stand-in for a secret. `prefix` is for programs that check a token's shape.
pub fn placeholder(prefix: &str) -> String {
    format!("{prefix}toprope-placeholder-{}", crate::random_hex::<12>())
}
