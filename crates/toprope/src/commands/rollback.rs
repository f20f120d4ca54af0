//! `toprope rollback`: return a session to a checkpoint.

use std::process::ExitCode;

use toprope_core::protocol::Work;
use toprope_core::text::count;
use toprope_sandbox::user_name;
use toprope_workspace::RolledBack;

use crate::output;
use crate::sessions::{Found, Named};

/// A session and one of its checkpoints.
#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// The session; may be left out where only one could be meant
    name: Option<String>,
    /// The checkpoint, as `toprope timeline` lists it
    id: String,
}

impl Args {
    pub fn find(self) -> anyhow::Result<(Found, String)> {
        Ok((Named { name: self.name }.find()?, self.id))
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (found, id) = args.find()?;
    let done: RolledBack =
        found.work("rolling back", Work::Rollback { checkpoint: id.clone(), by: user_name() })?;
    let (files, name) = (count(done.changed, "file"), &found.record.name);
    output::show(format_args!(
        "back at {id}: {files} changed; `toprope rollback {name} {}` undoes it",
        done.undo.id
    ))?;
    Ok(ExitCode::SUCCESS)
}
