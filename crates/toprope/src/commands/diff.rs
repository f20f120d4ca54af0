//! `toprope diff`: what a session changed, or what differs between two of its checkpoints.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use toprope_core::SessionState;
use toprope_terminal::patiently;
use toprope_workspace::{Look, quoted};

use crate::pager;
use crate::sessions::{Found, Named};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// The checkpoint to start from [default: the session's start]
    from: Option<String>,
    /// The checkpoint to end at [default: the files as they are]
    to: Option<String>,
    /// Print only the changed paths
    #[arg(long)]
    name_only: bool,
}

pub fn run(Args { session, from, to, name_only }: Args) -> anyhow::Result<ExitCode> {
    let Found { dirs, record } = session.find()?;
    let workspace = toprope_supervisor::view(&dirs, &record)?;
    let find = |name: Option<String>| name.map(|name| workspace.find_checkpoint(&name)).transpose();
    let (from, mut to) = (find(from)?, find(to)?);
    // What has happened in the checkout since a session ended there is the user's doing.
    if to.is_none()
        && record.here
        && record.ended.is_some()
        && toprope_supervisor::state(&dirs, &record) == SessionState::Ended
    {
        to = workspace.timeline()?.pop();
    }
    let changes = patiently("comparing", || match (&from, &to) {
        (Some(from), Some(to)) => workspace.changes(from, to),
        (None, Some(to)) => workspace.work_at(to),
        (from, None) => workspace.changes_since(from.as_ref(), Look::Exact),
    })?;
    let patch = || patiently("comparing", || workspace.patch(&changes));
    if name_only {
        let names: String = changes.iter().map(|change| quoted("", &change.path) + "\n").collect();
        io::stdout().write_all(names.as_bytes())?;
    } else if io::stdout().is_terminal() {
        pager::show_patch(&patch()?)?;
    } else {
        io::stdout().write_all(&patch()?)?;
    }
    Ok(ExitCode::SUCCESS)
}
