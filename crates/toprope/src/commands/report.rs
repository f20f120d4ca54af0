//! `toprope report`: what `run --report` writes, for a session that has ended.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use toprope_supervisor::{Contact, Options, Session, contact};

use super::run::unattended::report_folder;
use crate::sessions::{Found, Named};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// Where to save the work and the audit
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

pub fn run(Args { session, to }: Args) -> anyhow::Result<ExitCode> {
    let Found { dirs, record } = session.find()?;
    let Contact::Ended(lock) = contact(&dirs, &record)? else {
        bail!("session `{0}` is running\nhelp: end it first, with `toprope stop {0}`", record.name);
    };
    Session::open(&dirs, &record.id, lock, Options::default())?
        .write_report(&report_folder(&to)?, None)?;
    Ok(ExitCode::SUCCESS)
}
