//! `toprope rm`: discard sessions.

use std::process::ExitCode;

use crate::sessions::{Found, Named};

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// Also if it holds work that has not left it
    #[arg(long, short)]
    force: bool,
}

pub fn run(Args { names, force }: Args) -> anyhow::Result<ExitCode> {
    for name in names {
        let Found { dirs, record } = Named { name: Some(name) }.find()?;
        toprope_supervisor::remove(&dirs, &record, force)?;
    }
    Ok(ExitCode::SUCCESS)
}
