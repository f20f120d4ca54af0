//! `toprope verify`, and what `run` makes of its results.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail};
use toprope_core::{Dirs, Scope};
use toprope_harness::Host;
use toprope_policy::{Policy, SessionLayer};
use toprope_supervisor::Session;
use toprope_terminal::patiently;
use toprope_verify::{Finding, Report, Standing, Subject};

use super::run::flags::SessionFlags;
use crate::output::{self, Listing};
use crate::place::current_folder;
use crate::sessions;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: SessionFlags,
    #[command(flatten)]
    listing: Listing,
    /// Print a Markdown page
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// An agent to drive with a scripted model, at no cost
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (dirs, cwd) = (sessions::dirs()?, current_folder()?);
    let project = toprope_workspace::find_root(&cwd)?;
    let policy = Policy::load(&dirs, &project, &args.flags.layer())?;
    policy.notices().iter().for_each(output::tell);
    let here = args.flags.is_here(&policy);
    let report =
        verify(&dirs, &policy, &args.flags.scope.scope(policy.project())?, here, &args.command)?;
    let printed = if args.markdown {
        io::stdout().write_all(report.markdown().as_bytes())
    } else {
        print(&report, args.listing)
    };
    // A reader that has gone must not turn a failure into success.
    if report.has_failed() {
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// Verifies a project as `toprope verify` alone would.
pub fn verify_project(dirs: &Dirs, project: &Path) -> anyhow::Result<Report> {
    let policy = Policy::load(dirs, project, &SessionLayer::default())?;
    verify(dirs, &policy, &Scope::default(), policy.here(), &[])
}

fn verify(
    dirs: &Dirs,
    policy: &Policy,
    scope: &Scope,
    here: bool,
    command: &[OsString],
) -> anyhow::Result<Report> {
    let (program, host) = (&std::env::current_exe()?, &host(dirs, policy)?);
    let subject = Subject { program, dirs, host, policy, scope, here, command };
    let report = patiently("trying the controls", || toprope_verify::verify(&subject))?;
    toprope_verify::save(dirs, policy.project(), &report).context("cannot keep the results")?;
    Ok(report)
}

fn host(dirs: &Dirs, policy: &Policy) -> anyhow::Result<Host> {
    Ok(Host::current(&dirs.home, policy.project(), &current_folder()?))
}

fn print(report: &Report, listing: Listing) -> io::Result<()> {
    listing.print(
        ["LAYER", "CONTROL", "STATUS", "DECLARED", "OBSERVED"],
        &report.findings,
        |finding| {
            let Finding { control, status, layer, declared, observed } = finding.clone();
            [layer.to_string().replace('_', " "), control, status.to_string(), declared, observed]
        },
    )?;
    output::tell(format_args!("{} ({})", report.summary(), report.conditions()));
    Ok(())
}

/// Before a session starts: says when the results are stale, and refuses if the policy requires them.
pub fn admit(dirs: &Dirs, policy: &Policy, command: &[OsString]) -> anyhow::Result<()> {
    let standing = toprope_verify::standing(dirs, policy, &host(dirs, policy)?, command)
        .context("cannot read the results of `toprope verify`")?;
    let help = "help: run `toprope verify` with this run's flags and command";
    match standing {
        Standing::Verified => {}
        _ if policy.requires_verified() => {
            bail!("the policy sets `require_verified`, and {standing}\n{help}")
        }
        Standing::Never => {}
        _ => output::tell(format_args!("{standing}\n{help}")),
    }
    Ok(())
}

/// As [`admit`], before an ended session starts again, and only where its policy requires results.
pub fn readmit(dirs: &Dirs, session: &Session, command: &[OsString]) -> anyhow::Result<()> {
    let policy = session.policy();
    if !policy.requires_verified() {
        return Ok(());
    }
    // The results are for the session's own profile, which a stage may have replaced.
    let mut snapshot = policy.snapshot().clone();
    snapshot.session.profile = Some(session.snapshot().profile);
    admit(dirs, &Policy::from_snapshot(snapshot)?, command)
}
