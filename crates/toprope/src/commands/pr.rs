//! `toprope pr`: push a session's work, and open a pull request for it.

use std::process::ExitCode;

use toprope_core::protocol::{PullRequest, Request};

use crate::output;
use crate::sessions::Named;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// [default: the session's goal, else its first commit]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The test's result and a summary of the audit follow it [default: the commits]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// [default: the branch that the session started on, else the remote's own]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// [default: where `git push` would go]
    #[arg(long)]
    remote: Option<String>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Accept changes that a checkout would run by itself, such as `.envrc` or an agent's settings
    #[arg(long, short)]
    yes: bool,
}

pub fn run(
    Args { session, title, body, base, remote, draft, yes }: Args,
) -> anyhow::Result<ExitCode> {
    let request = PullRequest { title, body, base, remote, draft, ..PullRequest::default() };
    let address: String = session.find()?.send(
        "checking, pushing and opening",
        &Request::PullRequest { request, accepts_host_run: yes, by: toprope_sandbox::user_name() },
    )?;
    output::show(address)?;
    Ok(ExitCode::SUCCESS)
}
