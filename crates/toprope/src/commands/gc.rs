//! `toprope gc`: remove old sessions whose work has left them.

use std::process::ExitCode;

use toprope_core::text::count;
use toprope_terminal::patiently;

use crate::{output, sessions};

#[derive(clap::Args)]
pub struct Args {
    /// Remove sessions that ended at least this many days ago [default: the policy's `keep_days`, else 14]
    #[arg(long)]
    days: Option<u32>,
    /// Only say what would go
    #[arg(long, short = 'n')]
    dry_run: bool,
}

pub fn run(Args { days, dry_run }: Args) -> anyhow::Result<ExitCode> {
    let dirs = sessions::dirs()?;
    let collected = patiently("collecting", || toprope_supervisor::collect(&dirs, days, dry_run))?;
    let verb = if dry_run { "would remove" } else { "removed" };
    for record in &collected.removed {
        output::show(format_args!("{verb} {} of {}", record.name, record.project.display()))?;
    }
    for record in &collected.kept {
        output::show(format_args!(
            "kept {} of {}: it may hold work that has not left it",
            record.name,
            record.project.display()
        ))?;
    }
    output::tell(format_args!("{verb} {}", count(collected.removed.len(), "session")));
    Ok(ExitCode::SUCCESS)
}
