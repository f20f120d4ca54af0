//! `toprope report`: what `run --report` writes, for a session that has ended.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use toprope_supervisor::{Contact, Options};

use super::run::unattended::write_report;
use crate::sessions::Named;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// Where to save the work and the audit
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

pub fn run(Args { session, to }: Args) -> anyhow::Result<ExitCode> {
    let found = session.find()?;
    let Contact::Ended(lock) = found.contact()? else {
        bail!(
            "session `{0}` is running\nhelp: end it first, with `toprope stop {0}`",
            found.record.name
        );
    };
    let session = found.open(lock, Options::default())?;
    write_report(&session, &to, None)?;
    Ok(ExitCode::SUCCESS)
}
