//! The flags of a run that no one watches.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use toprope_core::protocol::PullRequest;
use toprope_supervisor::{Ending, Outcome, Session};
use toprope_terminal::patiently;

use crate::output;

#[derive(clap::Args, Default, PartialEq)]
pub struct UnattendedFlags {
    /// At the end, keep the work without asking what to do with it
    #[arg(long)]
    pub keep: bool,
    /// Open a pull request if the command succeeds
    #[arg(long)]
    pr: bool,
    /// Save the work and the audit there, however the run ends
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

impl UnattendedFlags {
    /// Fails before the run for what would fail after it.
    pub fn prepare(&mut self, session: &Session) -> anyhow::Result<()> {
        self.report = self.report.as_deref().map(report_folder).transpose()?;
        if self.pr {
            session.check_pull_request()?;
        }
        Ok(())
    }

    /// Opens the pull request and writes the report. The one is tried whatever becomes of the other.
    pub fn conclude(&self, session: &Session, outcome: &Outcome) -> anyhow::Result<()> {
        let opened = if self.pr { open_pull_request(session, outcome) } else { Ok(()) };
        self.report(session, opened.as_ref().err().map(ToString::to_string)).and(opened)
    }

    /// `trouble` is what kept the run from starting, or its work from leaving.
    pub fn report(&self, session: &Session, trouble: Option<String>) -> anyhow::Result<()> {
        let Some(folder) = &self.report else { return Ok(()) };
        // With `--here`, the agent could have put a link in its place.
        ensure!(
            folder.canonicalize().map_or(true, |real| real == *folder),
            "`{}` now leads elsewhere\nhelp: write the report with `toprope report {} --to DIR`",
            folder.display(),
            session.name()
        );
        write_report(session, folder, trouble)
    }
}

fn open_pull_request(session: &Session, outcome: &Outcome) -> anyhow::Result<()> {
    output::tell(match outcome.ending {
        Ending::Exited(0) if session.has_work()? => {
            patiently("checking, pushing and opening", || {
                session.pull_request(PullRequest::default(), false, &session.snapshot().user)
            })?
        }
        Ending::Exited(0) => "no pull request, since nothing changed".into(),
        _ => "no pull request, since the command did not succeed".into(),
    });
    Ok(())
}

pub fn write_report(
    session: &Session,
    folder: &Path,
    trouble: Option<String>,
) -> anyhow::Result<()> {
    let folder = report_folder(folder)?;
    Ok(patiently("writing the report", || session.write_report(&folder, trouble))?)
}

/// Makes the folder, and gives its real path.
fn report_folder(folder: &Path) -> anyhow::Result<PathBuf> {
    let made = std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .and_then(|_| folder.canonicalize());
    made.map_err(|cause| anyhow::anyhow!("{cause}\nhelp: name a folder that you can write to"))
        .with_context(|| format!("cannot write a report in `{}`", folder.display()))
}
