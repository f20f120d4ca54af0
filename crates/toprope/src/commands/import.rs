//! `toprope import`: an agent's own permission files as a policy.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use toprope_harness::formats::{import, own_files};
use toprope_harness::{Harness, Host};

use crate::output;
use crate::place::current_host;

#[derive(clap::Args)]
pub struct Args {
    /// The files, weakest first; by default your own and this project's
    files: Vec<PathBuf>,
    /// Whose files they are; by default their content tells
    #[arg(long, value_name = "FORMAT", value_parser = super::word::<Harness>())]
    from: Option<Harness>,
    /// Fold one-off "always allow" entries into fewer rules
    #[arg(long)]
    fold: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let host = current_host()?;
    let files = match args.files.is_empty() {
        true => found_files(args.from, &host),
        false => args.files.into_iter().map(|file| (file, args.from)).collect(),
    };
    ensure!(
        !files.is_empty(),
        "found no agent's settings in your home folder or this project\nhelp: name the file to import"
    );
    let mut imported = import(&files, &host)?;
    if args.fold {
        imported.fold(&host)?;
    }
    output::show(imported.draft.to_string().trim_end())?;
    if !imported.report.is_empty() {
        output::tell(format_args!(
            "what did not carry over, or is worth a look\n{}",
            imported.report.to_string().trim_end()
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// The user's and the project's files, of one agent or of all.
fn found_files(from: Option<Harness>, host: &Host) -> Vec<(PathBuf, Option<Harness>)> {
    let own = |harness| own_files(harness, host).into_iter().zip(std::iter::repeat(Some(harness)));
    from.map_or(Harness::WITH_OWN_FILES.into(), |from| vec![from])
        .into_iter()
        .flat_map(own)
        .collect()
}
