//! `toprope trust`: let the project's policy file loosen as well as tighten.

use std::io::{self, BufRead, IsTerminal};
use std::process::ExitCode;

use anyhow::Context;
use toprope_core::Dirs;
use toprope_policy::{LayerFile, PROJECT_FILE, ProjectStore, Source, project_root};

use crate::output;
use crate::place::current_folder;

#[derive(clap::Args)]
pub struct Args {
    /// Withdraw the trust, and every "always" answered in this project
    #[arg(long)]
    revoke: bool,
    /// Do not ask for confirmation
    #[arg(long, short, conflicts_with = "revoke")]
    yes: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cwd = current_folder()?;
    let project = project_root(&cwd);
    let store = ProjectStore::new(&Dirs::from_env()?, project);
    if args.revoke {
        store.revoke()?;
        output::tell("this project is no longer trusted, and has no lasting grants");
        return Ok(ExitCode::SUCCESS);
    }
    let source = Source::of_project(project)?.with_context(|| {
        format!("{} has no {PROJECT_FILE}\nhelp: `toprope init` starts one", project.display())
    })?;
    let gains = LayerFile::parse(&source)?.needs_trust();
    if store.trusts(&source.text)? {
        output::tell(format_args!("{PROJECT_FILE} is already trusted"));
        return Ok(ExitCode::SUCCESS);
    }

    let text = source.text.replace("\r\n", "\n");
    output::show(match store.trusted_text()? {
        None => text,
        Some(before) => {
            let before = before.replace("\r\n", "\n");
            let changes = similar::TextDiff::from_lines(&before, &text);
            changes.unified_diff().header("as last trusted", PROJECT_FILE).to_string()
        }
    })?;
    if !gains.is_empty() {
        output::tell(format_args!("trusting it applies: {}", gains.join(", ")));
    }
    if !args.yes
        && io::stdin().is_terminal()
        && io::stderr().is_terminal()
        && !confirmed("trust this file?")?
    {
        anyhow::bail!("nothing was trusted");
    }
    store.trust(&source.text)?;
    output::tell(format_args!("{PROJECT_FILE} is trusted until it changes"));
    Ok(ExitCode::SUCCESS)
}

pub fn confirmed(question: &str) -> io::Result<bool> {
    output::tell(format_args!("{question} [y/N]"));
    let answer = io::stdin().lock().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
