//! Secrets that stay outside: fetched at use, swapped for their placeholders, kept out of replies.

mod login;
mod redact;
mod swap;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use http::HeaderMap;
use secrecy::SecretString;
use tokio::process::Command;
use tokio::time::timeout;

pub use login::{access_token, refresh};
pub use redact::{KnownSecrets, Redactor};
pub use swap::{holds, swap, swap_query};

use crate::Shared;
use crate::failure::Failure;
use crate::request::Head;
use crate::target::Target;

#[derive(Debug, Clone)]
pub struct Credential {
    /// The variable that holds the placeholder inside.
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
}

impl Credential {
    pub(crate) fn is_bound_to(&self, target: &Target) -> bool {
        self.hosts.iter().any(|pattern| target.matches(pattern))
    }

    async fn fetch(&self, patience: Duration) -> Result<SecretString, Failure> {
        let (fetched, help) = match &self.source {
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
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(patience, command.output())
        .await
        .map_err(|_| format!("`{program}` did not finish in {patience:?}"))?
        .map_err(|error| format!("`{program}` did not start: {error}"))?;
    if !output.status.success() {
        return Err(format!("`{program}` ended with {}", output.status));
    }
    String::from_utf8(output.stdout)
        .map_err(|_| format!("`{program}` printed something other than text"))
}

/// The credentials whose placeholders a request holds, and which may be sent where it goes.
pub fn asked_for<'a>(
    all: &'a [Credential],
    head: &Head,
    headers: &HeaderMap,
) -> Vec<&'a Credential> {
    let unseen = head.tls || head.target.is_loopback();
    let bound = all.iter().filter(|credential| unseen && credential.is_bound_to(&head.target));
    bound.filter(|credential| holds(headers, &credential.placeholder)).collect()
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
        swap(headers, &credential.placeholder, &secret, &shared.secrets);
    }
    Ok(())
}
