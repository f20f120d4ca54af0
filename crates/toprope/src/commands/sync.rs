//! `toprope sync`: merge the checkout into a session.

use std::process::ExitCode;

use toprope_core::protocol::Work;
use toprope_core::text::count;
use toprope_sandbox::user_name;
use toprope_workspace::{Synced, listed};

use crate::output;
use crate::sessions::Named;

pub type Args = Named;

pub fn run(session: Args) -> anyhow::Result<ExitCode> {
    let found = session.find()?;
    let (name, synced) =
        (&found.record.name, found.work::<Synced>("merging", Work::Sync { by: user_name() })?);
    output::show(format_args!(
        "synced: {} changed; `toprope rollback {name} {}` undoes it",
        count(synced.files, "file"),
        synced.undo
    ))?;
    if !synced.conflicts.is_empty() || synced.merging {
        let commit = if synced.merging { ", commit the merge" } else { "" };
        output::tell(format_args!(
            "conflicts in {}\nhelp: resolve them in the session with `toprope resume {name}`{commit}, then land",
            if synced.conflicts.is_empty() {
                "the history".into()
            } else {
                listed(&synced.conflicts)
            }
        ));
    }
    Ok(ExitCode::SUCCESS)
}
