//! `toprope deny`: say no to a question.

use std::process::ExitCode;

use toprope_core::protocol::Reply;

#[derive(clap::Args)]
pub struct Args {
    /// The question, as `toprope pending` lists it
    id: String,
    /// What to tell the agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn run(Args { id, reason }: Args) -> anyhow::Result<ExitCode> {
    super::pending::answer(id, Reply::No, reason)
}
