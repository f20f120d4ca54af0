//! `toprope schema`: the policy format, for editors.

use std::process::ExitCode;

use toprope_policy::file::PolicyFile;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    crate::output::show(format_args!("{:#}", PolicyFile::schema()))?;
    Ok(ExitCode::SUCCESS)
}
