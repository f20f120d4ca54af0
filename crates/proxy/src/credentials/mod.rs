//! Secrets that stay outside: fetched at use, swapped for their placeholders, kept out of replies.

mod login;
mod redact;
mod registry;
mod swap;

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use toprope_core::egress::ModelCredential;

pub use login::{access_token, refresh};
pub use redact::{KnownSecrets, Redactor};
pub use registry::try_without_login;
pub use swap::{holds, swap, swap_query};

use crate::failure::Failure;
use crate::request::Head;
use crate::route::within;
use crate::target::Target;
use crate::{Config, Shared};

const MAX_SECRET_BYTES: usize = 64 << 10;

#[derive(Debug, Clone)]
pub struct Credential {
    /// The variable that holds the placeholder inside, or what to call a registry's login.
    pub variable: String,
    pub placeholder: String,
    pub source: Source,
    /// `host` or `host:port` patterns.
    pub hosts: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Source {
    /// The host's variable of the same name.
    Variable,
    /// What a program prints. It runs in `folder`, which the agent must not be able to write.
    Command { argv: Vec<String>, folder: PathBuf },
    /// A login in a package manager's settings.
    Registry(SecretString),
}

impl Credential {
    pub(crate) fn is_bound_to(&self, target: &Target) -> bool {
        self.hosts.iter().any(|pattern| target.matches(pattern))
    }

    async fn fetch(&self, patience: Duration) -> Result<SecretString, Failure> {
        let (fetched, help) = match &self.source {
            Source::Registry(secret) => return Ok(secret.clone()),
            Source::Variable => (
                env::var(&self.variable).map_err(|_| "it is not set on the host".into()),
                "set it outside the session, then resume the session",
            ),
            Source::Command { argv, folder } => (
                output_of(argv, folder, patience).await,
                "run its command outside the session to see why, then try again",
            ),
        };
        let secret = fetched.and_then(|text| match text.trim() {
            "" => Err("it is empty".into()),
            text if text.contains(char::is_control) => Err("it is not a single line".into()),
            text => Ok(text.into()),
        });
        let what = format!("the credential {}", self.variable);
        secret.map_err(|cause| Failure::Credential { what, cause, help })
    }
}

/// The message goes into the sandbox, so it has neither the arguments nor what was printed.
async fn output_of(argv: &[String], folder: &Path, patience: Duration) -> Result<String, String> {
    let (program, arguments) = argv.split_first().ok_or("its command is empty")?;
    let mut command = Command::from(toprope_core::programs::command(program));
    command.args(arguments).current_dir(folder).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let run = async {
        let (mut child, mut text) = (command.spawn()?, String::new());
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_SECRET_BYTES as u64).read_to_string(&mut text).await?;
        }
        if text.len() == MAX_SECRET_BYTES {
            return Err(io::Error::other("it printed more than the limit of 64 KiB"));
        }
        match child.wait().await? {
            status if status.success() => Ok(text),
            status => Err(io::Error::other(status.to_string())),
        }
    };
    within(patience, run).await.map_err(|error| format!("`{program}` failed: {error}"))
}

/// Tells the referee of the secrets that are known from the start. It hears of the others as they are lent.
pub fn conceal_known(config: &Config) {
    let bound = config.credentials.iter().filter_map(|credential| match &credential.source {
        Source::Variable => env::var(&credential.variable).ok().map(SecretString::from),
        Source::Registry(secret) => Some(secret.clone()),
        Source::Command { .. } => None,
    });
    let keys = config.egress.models.iter().filter_map(|model| match model.credential.as_ref()? {
        ModelCredential::Key { secret, .. } => Some(secret.clone()),
        ModelCredential::Login(_) => None,
    });
    bound.chain(keys).for_each(|secret| config.referee.conceal(secret.expose_secret()));
}

/// The credentials whose placeholders a request holds, and which may be sent where it goes.
pub fn asked_for<'a>(
    all: &'a [Credential],
    head: &Head,
    headers: &HeaderMap,
) -> Vec<&'a Credential> {
    let unseen = head.tls || head.target.is_loopback();
    let bound = all.iter().filter(|credential| unseen && credential.is_bound_to(&head.target));
    let mut loans: Vec<_> = bound.filter(|it| holds(headers, &it.placeholder)).collect();
    loans.dedup_by_key(|credential| &credential.placeholder);
    loans
}

pub fn names(loans: &[&Credential]) -> Vec<String> {
    loans.iter().map(|credential| credential.variable.clone()).collect()
}

pub async fn lend(
    shared: &Shared,
    loans: &[&Credential],
    headers: &mut HeaderMap,
) -> Result<(), Failure> {
    for credential in loans {
        let secret = credential.fetch(shared.config.patience).await?;
        shared.config.referee.conceal(secret.expose_secret());
        swap(headers, &credential.placeholder, &secret, &shared.secrets);
    }
    Ok(())
}
