//! `toprope step done`, which an agent runs inside its session.

use std::process::ExitCode;

use anyhow::Context;
use toprope_core::protocol::{Channel, InsideRequest, StepOutcome};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// End the current step and wait for its review; exits 1 if it is not approved
    Done {
        /// What the step did
        summary: Option<String>,
    },
}

pub fn run(Args { verb: Verb::Done { summary } }: Args) -> anyhow::Result<ExitCode> {
    let mut supervisor = Channel::connect_inside()
        .ok()
        .context("this is not a session\nhelp: run it inside `toprope run`")?;
    let outcome: StepOutcome = supervisor.call(&InsideRequest::StepDone { summary })?;
    output::show(outcome.message)?;
    Ok(if outcome.approved { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
