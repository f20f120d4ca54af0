//! `toprope ls`: the sessions.

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use serde::Serialize;
use toprope_core::{Profile, SessionState};
use toprope_ledger::{Ledger, Listed};

use crate::output::{self, Listing};
use crate::sessions;

#[derive(clap::Args)]
pub struct Args {
    /// Every project's, not only this one's
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Row {
    name: String,
    state: SessionState,
    profile: Profile,
    cost_usd: Option<f64>,
    tokens: u64,
    #[serde(skip)]
    cost: String,
    here: bool,
    unlanded: bool,
    exit_code: Option<i32>,
    started: Timestamp,
    project: PathBuf,
    goal: Option<String>,
    command: Vec<String>,
}

pub fn run(Args { all, listing }: Args) -> anyhow::Result<ExitCode> {
    let (dirs, project) = (sessions::dirs()?, sessions::current_project().filter(|_| !all));
    let row = |Listed { record, cost }| Row {
        state: toprope_supervisor::state(&dirs, &record),
        unlanded: toprope_supervisor::may_have_work(&dirs, &record),
        name: record.name,
        profile: record.profile,
        cost_usd: cost.usd(),
        tokens: cost.tokens,
        cost: cost.to_string(),
        here: record.here,
        exit_code: record.exit_code,
        started: record.started,
        project: record.project,
        goal: record.goal,
        command: record.command,
    };
    let rows: Vec<_> =
        Ledger::open(&dirs)?.sessions(project.as_deref())?.into_iter().map(row).collect();
    if rows.is_empty() && !listing.json {
        output::tell("there are no sessions; start one with `toprope run`");
    }
    let zone = jiff::tz::TimeZone::system();
    listing.print(
        ["NAME", "STATE", "PROFILE", "WORK", "COST", "STARTED", "ABOUT"],
        &rows,
        |row| {
            let about = row.goal.clone().unwrap_or_else(|| row.command.join(" "));
            let about: String = about.lines().next().unwrap_or_default().chars().take(60).collect();
            let work = [(row.here, "here"), (row.unlanded, "unlanded")]
                .into_iter()
                .find(|(holds, _)| *holds);
            [
                row.name.clone(),
                row.state.to_string(),
                row.profile.to_string(),
                work.map_or("-", |(_, word)| word).into(),
                row.cost.clone(),
                zone.to_datetime(row.started).strftime("%Y-%m-%d %H:%M").to_string(),
                if project.is_some() {
                    about
                } else {
                    format!("{}: {about}", row.project.display())
                },
            ]
        },
    )?;
    Ok(ExitCode::SUCCESS)
}
