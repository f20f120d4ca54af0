//! The flags that `run` shares with other commands.

use std::path::{Path, PathBuf};
use std::time::Duration;

use toprope_core::pattern::PathPattern;
use toprope_core::{AskMode, Profile, Scope, ScopeMode};
use toprope_policy::{Policy, SessionLayer};
use toprope_supervisor::Options;
use toprope_workspace::Preset;

use crate::commands::word;
use crate::output;

/// What `run` and `verify` both take.
#[derive(clap::Args)]
pub struct SessionFlags {
    /// Work in the checkout itself, not in a private copy
    #[arg(long)]
    here: bool,
    /// Work in a private copy, whatever the policy's `here` says
    #[arg(long, conflicts_with = "here")]
    private: bool,
    /// Decides where no rule does [default: the policy's, else guided]
    #[arg(long, value_parser = word::<Profile>())]
    profile: Option<Profile>,
    /// The `[agents.NAME]` table to apply
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A policy file to add as the session's layer
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Review each step
    #[arg(long)]
    gates: bool,
    #[command(flatten)]
    pub scope: ScopeFlags,
    #[command(flatten)]
    pub run: RunFlags,
}

impl SessionFlags {
    pub fn is_here(&self, policy: &Policy) -> bool {
        self.here || (policy.here() && !self.private)
    }

    pub fn layer(&self) -> SessionLayer {
        SessionLayer {
            file: self.policy.clone(),
            profile: self.profile,
            agent: self.agent.clone(),
            budget_usd: self.run.budget,
            gates: self.gates,
        }
    }
}

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Where the agent may write; repeatable [default: everywhere]
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Where it may not; repeatable, and wins over --allow
    #[arg(long, value_name = "GLOB")]
    block: Vec<String>,
    /// Allow a part of the project, found by its folders' names; repeatable
    #[arg(long, value_parser = word::<Preset>())]
    preset: Vec<Preset>,
    /// What a write outside the scope does
    #[arg(long, value_parser = word::<ScopeMode>(), default_value_t)]
    scope: ScopeMode,
}

impl ScopeFlags {
    pub fn scope(mut self, project: &Path) -> anyhow::Result<Scope> {
        for preset in &self.preset {
            let patterns = preset.fit(project)?;
            output::tell(format_args!("the {preset} preset allows {}", patterns.join("  ")));
            self.allow.extend(patterns);
        }
        self.allow
            .iter()
            .chain(&self.block)
            .try_for_each(|glob| PathPattern::new(glob).map(drop))?;
        Ok(Scope { mode: self.scope, allow: self.allow, block: self.block })
    }
}

/// What `resume` can set anew.
#[derive(clap::Args, Default)]
pub struct RunFlags {
    /// The most that the session may spend on models, in US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget: Option<f64>,
    /// Pause after this long, such as `90m` or `5h`
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// What happens to a question [default: wait on a terminal, else deny]
    #[arg(long, value_parser = word::<AskMode>())]
    ask: Option<AskMode>,
}

impl RunFlags {
    pub fn options(&self, terminal: bool) -> Options {
        let usual = if terminal { AskMode::Wait } else { AskMode::Deny };
        Options { ask: self.ask.unwrap_or(usual), tell: |text| output::tell(text) }
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("give an amount, such as `5` or `0.50`")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let parsed =
        text.parse::<jiff::Span>().and_then(|span| Duration::try_from(span.to_duration(days)?));
    parsed
        .ok()
        .filter(|time| !time.is_zero())
        .ok_or("give a time with its unit, such as `30s`, `90m` or `5h`")
}
