//! `toprope init`: a first policy for this project.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use toprope_advice::Survey;
use toprope_advice::doctor::installed_agents;
use toprope_core::Dirs;
use toprope_harness::formats::Kept;
use toprope_harness::{Harness, Host};
use toprope_policy::{PROJECT_FILE, Policy, SessionLayer};

use crate::output;
use crate::place::current_host;

#[derive(clap::Args)]
pub struct Args {
    /// Write a page of conventions for agents, if the project has none, without asking
    #[arg(long)]
    conventions: bool,
    /// Do not try the controls afterwards
    #[arg(long)]
    no_verify: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (dirs, mut host) = (Dirs::from_env()?, current_host()?);
    host.project = toprope_workspace::find_root(&host.cwd)?;
    let survey = Survey::of(&Policy::load(&dirs, &host.project, &SessionLayer::default())?);
    let kept = Kept::read(&Harness::WITH_OWN_FILES, &host)
        .unwrap_or_else(|error| Kept { notices: vec![error.to_string()], ..Kept::default() });
    kept.notices.iter().for_each(output::tell);
    survey.findings(&host, &kept).iter().try_for_each(output::show)?;

    create(&host.project, PROJECT_FILE, &survey.starter_policy(&kept).to_string())?;
    if survey.instructions.is_empty() {
        offer_conventions(&host, &survey, args.conventions)?;
    }
    if !args.no_verify {
        let report = super::verify::verify_project(&dirs, &host.project)?;
        output::show(format_args!("controls: {}", report.summary()))?;
        let failed: Vec<_> = report.failures().map(|finding| finding.control.as_str()).collect();
        ensure!(
            failed.is_empty(),
            "these controls failed: {}\nhelp: `toprope verify` shows what it saw",
            failed.join(", ")
        );
    }
    output::show(format_args!("next: read and commit {PROJECT_FILE}, then `toprope run`"))?;
    Ok(ExitCode::SUCCESS)
}

fn offer_conventions(host: &Host, survey: &Survey, is_wanted: bool) -> anyhow::Result<()> {
    let name = if installed_agents(host) == [Harness::Claude] { "CLAUDE.md" } else { "AGENTS.md" };
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    if is_wanted
        || (can_ask && super::trust::confirmed(&format!("write a page of conventions to {name}?"))?)
    {
        create(&host.project, name, &survey.conventions())
    } else {
        Ok(output::show(format_args!(
            "`toprope init --conventions` adds {name}, a page of conventions for agents"
        ))?)
    }
}

/// Writes a new file. One that is there, even as a dangling link, stays as it is.
fn create(project: &Path, name: &str, text: &str) -> anyhow::Result<()> {
    let path = project.join(name);
    let folder = path.parent().unwrap_or(project);
    ensure!(
        folder == project || !folder.is_symlink(),
        "{} is a link\nhelp: make it a folder of the project",
        folder.display()
    );
    match fs::create_dir_all(folder).and_then(|()| File::create_new(&path)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {
            output::show(format_args!("{name} exists, and is left as it is"))?
        }
        created => {
            created
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
            output::show(format_args!("wrote {name}"))?;
        }
    }
    Ok(())
}
