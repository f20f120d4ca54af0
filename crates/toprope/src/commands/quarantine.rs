//! `toprope quarantine`: the writes that were reverted.

use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use toprope_core::pattern::normalize;
use toprope_core::protocol::Work;
use toprope_sandbox::user_name;

use crate::output::{self, Listing};
use crate::sessions::Named;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// Print what was written there; the path is from the project's root
    #[arg(long, value_name = "PATH", conflicts_with = "restore")]
    show: Option<PathBuf>,
    /// Put the write back in the session, and let it leave
    #[arg(long, value_name = "PATH")]
    restore: Option<PathBuf>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(Args { session, show, restore, listing }: Args) -> anyhow::Result<ExitCode> {
    let found = session.find()?;
    let project = &found.record.project;
    let from_root = |path: &Path| {
        normalize(&project.join(path)).strip_prefix(project).unwrap_or(path).to_owned()
    };
    if let Some(path) = show {
        let bytes = toprope_supervisor::view(&found.dirs, &found.record)?
            .show_quarantined(&from_root(&path))?;
        match io::stdout().is_terminal() {
            true => output::show(String::from_utf8_lossy(&bytes).trim_end())?,
            false => io::stdout().write_all(&bytes)?,
        }
    } else if let Some(path) = restore {
        found.work::<()>(
            "restoring",
            Work::Restore { path: from_root(&path).into_os_string().into_vec(), by: user_name() },
        )?;
    } else {
        let row = |item: toprope_workspace::Quarantined| json!({ "path": item.path.to_string_lossy(), "status": item.status, "checkpoint": item.checkpoint, "rule": item.rule, "time": item.time });
        let rows: Vec<_> = toprope_workspace::quarantined(&found.dirs, &found.record.id)?
            .into_iter()
            .map(row)
            .collect();
        let cells = |row: &serde_json::Value| {
            ["path", "status", "checkpoint", "rule"]
                .map(|key| row[key].as_str().unwrap_or_default().to_owned())
        };
        listing.print(["PATH", "WRITE", "CHECKPOINT", "RULE"], &rows, cells)?;
    }
    Ok(ExitCode::SUCCESS)
}
