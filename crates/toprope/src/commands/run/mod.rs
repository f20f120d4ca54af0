//! `toprope run`: a command in a new session.

pub mod flags;
mod summary;
pub mod unattended;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use toprope_core::files::read_text;
use toprope_core::text::count;
use toprope_harness::{Host, first_on_path};
use toprope_policy::{Policy, Snapshot};
use toprope_sandbox::Namespaces;
use toprope_supervisor::{Ending, Launch, NewSession, Session, has_terminal};
use toprope_terminal::patiently;
use toprope_workspace::listed;

use self::flags::SessionFlags;
use self::unattended::UnattendedFlags;
use crate::place::current_folder;
use crate::{output, sessions};

#[derive(clap::Args)]
pub struct Args {
    /// The session's name [default: made from the goal]
    #[arg(long)]
    name: Option<String>,
    /// What the work is for [default: the first prompt]
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// The steps of the work, as a Markdown list
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    flags: SessionFlags,
    #[command(flatten)]
    unattended: UnattendedFlags,
    /// Apply and trust the project's policy as this commit has it; the checkout's can then only tighten
    #[arg(long, value_name = "REV")]
    trust_base: Option<String>,
    /// The command [default: the first supported agent on PATH, else a shell]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let namespaces = Namespaces::create()?;
    let (dirs, cwd) = (sessions::dirs()?, current_folder()?);
    let project = toprope_workspace::find_root(&cwd)?;
    let mut snapshot = Snapshot::read(&dirs, &project, &args.flags.layer())?;
    if let Some(revision) = &args.trust_base {
        toprope_supervisor::trust_base(&mut snapshot, revision)?;
    }
    let policy = Policy::from_snapshot(snapshot)?;
    policy.notices().iter().for_each(output::tell);
    let argv = match args.command.is_empty() {
        true => {
            let agent = first_on_path(&Host::current(&dirs.home, &project, &cwd));
            vec![agent.map_or_else(shell, Into::into)]
        }
        false => args.command,
    };
    super::verify::admit(&dirs, &policy, &argv)?;
    let new = NewSession {
        plan: args.plan.as_deref().map(read_plan).transpose()?.unwrap_or_default(),
        name: args.name,
        project,
        cwd,
        here: args.flags.is_here(&policy),
        agent: policy.agent().map(Into::into),
        goal: args.goal,
        scope: args.flags.scope.scope(policy.project())?,
        policy,
    };
    let terminal = has_terminal();
    let session = patiently("preparing the files", || {
        Session::create(&dirs, new, args.flags.run.options(terminal))
    })?;
    introduce(&session)?;
    let launch = Launch { argv, terminal, timeout: args.flags.run.timeout, namespaces };
    // A session whose command never started holds nothing.
    attend(&session, launch, args.unattended).inspect_err(|_| drop(session.discard()))
}

/// Runs the command, and sums the run up. An error means that the command never started.
pub fn attend(
    session: &Session,
    launch: Launch,
    mut unattended: UnattendedFlags,
) -> anyhow::Result<ExitCode> {
    let terminal = launch.terminal && !unattended.keep;
    let ran = unattended.prepare(session).and_then(|()| Ok(session.run(launch)?));
    // The first error is the one to show.
    let mut outcome =
        ran.inspect_err(|error| drop(unattended.report(session, Some(error.to_string()))))?;
    if let Err(error) = unattended.conclude(session, &outcome) {
        outcome.ending = Ending::Failed(format!("{error:#}"));
    }
    if let Err(error) = summary::conclude(session, &outcome) {
        output::tell(format_args!("{error:#}"));
    }
    patiently("closing the session", || session.close());
    if let Err(error) = summary::settle_work(session, terminal) {
        output::tell(format_args!("{error:#}"));
    }
    Ok(exit_code(outcome.ending.code()))
}

pub fn exit_code(code: i32) -> ExitCode {
    ExitCode::from(u8::try_from(code).unwrap_or(u8::MAX))
}

pub fn shell() -> OsString {
    std::env::var_os("SHELL").unwrap_or_else(|| "sh".into())
}

fn read_plan(path: &Path) -> anyhow::Result<Vec<String>> {
    let steps = read_text(path)
        .map_err(anyhow::Error::from)
        .and_then(|text| Ok(toprope_intent::parse_plan(&text)?));
    steps.with_context(|| format!("cannot use the plan `{}`", path.display()))
}

fn introduce(session: &Session) -> anyhow::Result<()> {
    let withheld = session.withheld();
    if !withheld.is_empty() {
        output::tell(format_args!("withheld from the session: {}", listed(&withheld)));
    }
    let unlanded = session.unlanded_neighbours()?;
    if !unlanded.is_empty() {
        output::tell(format_args!(
            "this project has unlanded work in {}: {}; see `toprope ls`",
            count(unlanded.len(), "other session"),
            listed(&unlanded)
        ));
    }
    Ok(())
}
