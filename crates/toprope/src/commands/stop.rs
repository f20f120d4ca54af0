//! `toprope stop`: end a running session, and keep its work.

use std::process::ExitCode;

use toprope_core::protocol::Request;

use crate::sessions::Named;

pub type Args = Named;

pub fn run(session: Args) -> anyhow::Result<ExitCode> {
    session.find()?.send::<()>("stopping", &Request::Stop { by: toprope_sandbox::user_name() })?;
    Ok(ExitCode::SUCCESS)
}
