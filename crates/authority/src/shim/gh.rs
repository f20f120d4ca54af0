//! The agent's own `gh pr create`, which becomes one request for the push and the pull request.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use toprope_core::files::read_text;
use toprope_core::protocol::PullRequest;

use super::{call, git, resolve};
use crate::protocol::{Proposal, ShimRequest};
use crate::{Error, Result};

#[derive(Parser)]
#[command(name = "gh pr create", no_binary_name = true, args_override_self = true)]
struct Create {
    #[arg(short, long, allow_hyphen_values = true)]
    title: Option<String>,
    #[arg(short, long, allow_hyphen_values = true)]
    body: Option<String>,
    #[arg(short = 'F', long)]
    body_file: Option<PathBuf>,
    #[arg(short = 'B', long)]
    base: Option<String>,
    #[arg(short = 'H', long)]
    head: Option<String>,
    #[arg(short, long)]
    draft: bool,
    /// What is not given is taken from the commits in any case.
    #[arg(short, long, aliases = ["fill-first", "fill-verbose"])]
    fill: bool,
    #[arg(short, long)]
    label: Vec<String>,
    #[arg(short, long)]
    reviewer: Vec<String>,
    #[arg(short, long)]
    assignee: Vec<String>,
    #[arg(short = 'R', long)]
    repo: Option<String>,
}

/// Whether these arguments of `gh` are for toprope to carry out.
pub fn opens_pull_request(arguments: &[impl AsRef<OsStr>]) -> bool {
    let words: Vec<_> =
        arguments.iter().map(|word| word.as_ref().to_str().unwrap_or_default()).collect();
    matches!(&words[..], ["pr", "create" | "new", rest @ ..] if !matches!(rest, ["--help" | "-h"]))
}

pub(super) fn create(arguments: Vec<String>) -> Result<ExitCode> {
    let create = Create::try_parse_from(arguments.iter().skip(2)).map_err(|error| {
        let cause = error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1);
        Error::Refused(format!(
            "`gh pr create` in a session: {cause}\nhelp: it takes --title, --body, --body-file, --base, --head, --draft, \
             --fill, --label, --reviewer, --assignee and --repo; set the rest afterwards with `gh pr edit`"
        ))
    })?;
    let body = match create.body_file {
        Some(file) if file.as_os_str() == "-" => Some(io::read_to_string(io::stdin())?),
        Some(file) => Some(read_text(&file).map_err(|cause| {
            Error::Refused(format!(
                "cannot read `{}`: {cause}\nhelp: check --body-file",
                file.display()
            ))
        })?),
        None => create.body,
    };
    let current = || git(&["symbolic-ref", "--short", "HEAD"]);
    let branch = create.head.map_or_else(current, Ok)?;
    // After `git push origin HEAD:topic` the head is a branch of the remote only.
    let is_local = !git(&["for-each-ref", &format!("refs/heads/{branch}")])?.is_empty();
    let commit = resolve(&if is_local { format!("refs/heads/{branch}") } else { "HEAD".into() })?;
    let request = PullRequest {
        title: create.title,
        body,
        base: create.base,
        draft: create.draft,
        labels: create.label,
        reviewers: create.reviewer,
        assignees: create.assignee,
        remote: None,
    };
    let argv = arguments.into_iter().skip(2).collect();
    let proposal = Proposal { argv, request, branch, commit, repository: create.repo };
    let address: String = call(&ShimRequest::PullRequest(proposal))?;
    writeln!(io::stdout(), "{address}")?;
    Ok(ExitCode::SUCCESS)
}
