//! `toprope checkpoint`: take one now, and print its id.

use std::process::ExitCode;

use toprope_core::protocol::Work;
use toprope_workspace::Checkpoint;

use crate::output;
use crate::sessions::Named;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// Its title in the timeline
    #[arg(long = "message", short = 'm', value_name = "TITLE", default_value = "on demand")]
    title: String,
}

pub fn run(Args { session, title }: Args) -> anyhow::Result<ExitCode> {
    output::show(
        session.find()?.work::<Checkpoint>("recording the files", Work::Checkpoint { title })?.id,
    )?;
    Ok(ExitCode::SUCCESS)
}
