//! `toprope rm`: discard sessions.

use std::process::ExitCode;

use crate::sessions::Named;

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
        Named { name: Some(name) }.find()?.remove(force)?;
    }
    Ok(ExitCode::SUCCESS)
}
