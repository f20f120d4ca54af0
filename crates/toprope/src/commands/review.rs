//! `toprope review`: end the current step or stage on the agent's behalf, and review it.

use std::process::ExitCode;

use toprope_core::{AskMode, INSIDE_BINARY};
use toprope_supervisor::Options;

use crate::sessions::Named;

pub type Args = Named;

pub fn run(session: Args) -> anyhow::Result<ExitCode> {
    let argv = [INSIDE_BINARY, "step", "done"].map(Into::into).into();
    super::exec::exec(session.find()?, argv, |usual| Options { ask: AskMode::Wait, ..usual })
}
