//! `toprope export`: the policy as an agent's own permission file.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use toprope_core::{Dirs, Profile};
use toprope_harness::Harness;
use toprope_harness::formats::{Exported, export, export_codex_config, export_managed};
use toprope_policy::{Policy, SessionLayer};

use crate::output;
use crate::place::current_host;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = super::word::<Harness>())]
    format: Harness,
    /// A policy file to add as the session's layer
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The profile, in place of the policy's
    #[arg(long, value_parser = super::word::<Profile>())]
    profile: Option<Profile>,
    /// The `[agents.NAME]` table to apply
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// For codex: give config.toml, with the paths and hosts, in place of the rules for commands
    #[arg(long)]
    config: bool,
    /// Give managed settings under which the agent refuses to work outside a toprope session
    #[arg(long, conflicts_with_all = ["policy", "profile", "agent", "config"])]
    managed: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Exported { text, place, report } =
        if args.managed { export_managed(args.format) } else { of_policy(args)? };
    output::show(text.trim_end())?;
    output::tell(format_args!("this belongs in {place}\n{}", report.to_string().trim_end()));
    Ok(ExitCode::SUCCESS)
}

fn of_policy(args: Args) -> anyhow::Result<Exported> {
    ensure!(
        !args.config || args.format == Harness::Codex,
        "only Codex has a second file\nhelp: leave out --config"
    );
    let session = SessionLayer {
        file: args.policy,
        profile: args.profile,
        agent: args.agent,
        ..SessionLayer::default()
    };
    let policy = Policy::load(&Dirs::from_env()?, &current_host()?.project, &session)?;
    policy.notices().iter().for_each(output::tell);
    Ok(if args.config { export_codex_config(&policy) } else { export(&policy, args.format) }?)
}
