//! `toprope allow`: grant an action for the rest of a session.

use std::process::ExitCode;

use clap::builder::TypedValueParser;
use toprope_core::protocol::Request;
use toprope_core::{Action, ActionKind};

use super::word;
use crate::sessions::Named;

#[derive(clap::Args)]
pub struct Args {
    /// The session, an action such as `network`, and its resource; the session may be left out
    #[arg(num_args = 2..=3, required = true, value_names = ["NAME", "ACTION", "RESOURCE"])]
    words: Vec<String>,
}

pub fn run(Args { mut words }: Args) -> anyhow::Result<ExitCode> {
    let (resource, kind) = (words.pop().unwrap_or_default(), words.pop().unwrap_or_default());
    let kind =
        word::<ActionKind>().parse_ref(&clap::Command::new("toprope allow"), None, kind.as_ref());
    let action = Action::new(kind.unwrap_or_else(|usage| usage.exit()), resource);
    Named { name: words.pop() }
        .find()?
        .send::<()>("granting", &Request::Allow { action, by: toprope_sandbox::user_name() })?;
    Ok(ExitCode::SUCCESS)
}
