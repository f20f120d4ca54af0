//! `toprope fork`: make a child session at a checkpoint.

use std::process::ExitCode;

use toprope_core::SessionRecord;
use toprope_core::protocol::Work;

use crate::output;

#[derive(clap::Args)]
#[group(id = "fork")]
pub struct Args {
    #[command(flatten)]
    at: super::rollback::Args,
    /// The child's name [default: made from the parent's]
    #[arg(long = "name", value_name = "NEW")]
    child: Option<String>,
}

pub fn run(Args { at, child }: Args) -> anyhow::Result<ExitCode> {
    let (found, checkpoint) = at.find()?;
    let child: SessionRecord = found.work("copying", Work::Fork { checkpoint, name: child })?;
    output::show(&child.name)?;
    output::tell(format_args!("start it with `toprope resume {}`", child.name));
    Ok(ExitCode::SUCCESS)
}
