//! `toprope resume`: release a paused session, or start an ended one again.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::ensure;
use toprope_core::protocol::Request;
use toprope_sandbox::{Namespaces, user_name};
use toprope_supervisor::{Contact, Launch, has_terminal};

use super::run::flags::RunFlags;
use super::run::unattended::UnattendedFlags;
use super::run::{attend, shell};
use crate::sessions::Named;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    unattended: UnattendedFlags,
    /// The command [default: the agent's own way to resume, else a shell]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(Args { session, run, unattended, command }: Args) -> anyhow::Result<ExitCode> {
    let found = session.find()?;
    match found.contact()? {
        Contact::Running(mut channel) => {
            ensure!(
                command.is_empty() && unattended == UnattendedFlags::default(),
                "session `{0}` has not ended\nhelp: leave the command out to release it, or use `toprope exec {0} -- CMD`",
                found.record.name
            );
            let timeout_seconds = run.timeout.map(|time| time.as_secs().max(1));
            channel.call::<()>(&Request::Release {
                budget_usd: run.budget,
                timeout_seconds,
                by: user_name(),
            })?;
            Ok(ExitCode::SUCCESS)
        }
        Contact::Ended(lock) => {
            let (namespaces, terminal) = (Namespaces::create()?, has_terminal());
            let session = found.open(lock, run.options(terminal))?;
            session.set_limits(run.budget, None)?;
            let argv = match command.is_empty() {
                true => session.resume_command(terminal)?.unwrap_or_else(|| vec![shell()]),
                false => command,
            };
            super::verify::readmit(&found.dirs, &session, &argv)?;
            attend(
                &session,
                Launch { argv, terminal, timeout: run.timeout, namespaces },
                unattended,
            )
        }
    }
}
