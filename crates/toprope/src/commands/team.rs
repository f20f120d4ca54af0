//! `toprope team`: this machine's enrolment.

use std::io;
use std::process::ExitCode;

use anyhow::Context;
use jiff::Timestamp;
use toprope_core::Dirs;
use toprope_core::text::count;
use toprope_ledger::Ledger;
use toprope_policy::baseline::{Baseline, Enrolment, Exception};
use toprope_team::Team;
use toprope_terminal::patiently;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Fetch the baseline and send the audit now; a running session does both by itself
    Sync {
        /// Send every event again, to a server that was restored from a backup
        #[arg(long)]
        all: bool,
    },
    /// Forget the server and its baseline
    Leave,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    const NOT_ENROLLED: &str = "this machine has joined no team server\nhelp: ask its admin for an invitation, and run `toprope join URL CODE`";
    let dirs = Dirs::from_env()?;
    let enrolled = || Team::load(&dirs)?.context(NOT_ENROLLED);
    match args.verb {
        None => {
            let team = enrolled()?;
            describe(&team, &team.enrolment.baseline(&dirs)?)?;
        }
        Some(Verb::Sync { all }) => {
            let team = enrolled()?;
            if all {
                team.rewind()?;
            }
            // Each is tried, whatever becomes of the other.
            let ledger = Ledger::open(&dirs)?;
            let (baseline, sent) =
                patiently("synchronising", || (team.refresh(), team.upload(&ledger)));
            output::tell(format_args!("sent {}", count(sent?, "event")));
            describe(&team, &baseline?)?;
        }
        Some(Verb::Leave) => anyhow::ensure!(Team::leave(&dirs)?, NOT_ENROLLED),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn describe(team: &Team, baseline: &Baseline) -> io::Result<()> {
    let Enrolment { url, owner, team, .. } = &team.enrolment;
    let parts: Vec<_> = baseline.parts.iter().map(|part| part.name.as_str()).collect();
    let parts = if parts.is_empty() { "none yet".into() } else { parts.join(", ") };
    output::show(format_args!(
        "server     {url}\nowner      {owner}\nteam       {team}\nbaseline   {parts}"
    ))?;
    let mut in_force = baseline.exceptions.iter().filter(|it| Timestamp::now() < it.expires);
    in_force.try_for_each(|Exception { action, resource, effect, expires, .. }| {
        output::show(format_args!("exception  {effect} {action} {resource}, until {expires:.0}"))
    })
}
