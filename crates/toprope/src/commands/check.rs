//! `toprope check`: what the policy says of an action, and why.

use std::cell::OnceCell;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;
use toprope_core::text::printable;
use toprope_core::{Action, ActionKind, Decision, Dirs, Effect, Layer, Profile};
use toprope_policy::{
    Context, Policy, ProjectStore, SessionLayer, Snapshot, decide, is_granted, project_root,
};

use crate::output;
use crate::place::current_folder;

const MAX_BATCH_LINE: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A policy file to add as the session's layer
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The profile; `none` judges by the written rules alone
    #[arg(long, value_parser = PossibleValuesParser::new(Profile::VARIANTS.iter().copied().chain(["none"])))]
    profile: Option<String>,
    /// The `[agents.NAME]` table to apply
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Read lines of {"action","resource"} and print lines of {"effect","rule","reason"}
    #[arg(long, conflicts_with_all = ["action", "resource"])]
    batch: bool,
    /// Print the decision as JSON
    #[arg(long)]
    json: bool,
    #[arg(required_unless_present = "batch", value_parser = PossibleValuesParser::new(ActionKind::VARIANTS).try_map(|word| word.parse::<ActionKind>()))]
    action: Option<ActionKind>,
    /// The command, path, host or name, as one argument
    #[arg(required_unless_present = "batch", allow_hyphen_values = true)]
    resource: Option<String>,
}

/// Decides outside any session.
pub struct Judge {
    policy: Policy,
    grants: Vec<Action>,
    registries: OnceCell<Vec<String>>,
}

impl Judge {
    pub fn load(dirs: &Dirs, project: &Path, session: &SessionLayer) -> anyhow::Result<Self> {
        let (policy, grants) =
            (Policy::load(dirs, project, session)?, ProjectStore::new(dirs, project).grants()?);
        Ok(Self { policy, grants, registries: OnceCell::new() })
    }

    pub fn decide<'a>(&'a self, action: &Action, mut context: Context<'a>) -> Decision {
        if matches!(action.kind, ActionKind::Network | ActionKind::Webfetch) {
            context.registries = self
                .registries
                .get_or_init(|| toprope_core::registries::configured(&self.policy.snapshot().home));
        }
        let decision = decide(&self.policy, action, &context);
        if !is_granted(&self.policy, &decision, &self.grants) {
            return decision;
        }
        let reason = format!(
            "you answered \"always\" to {}; `toprope trust --revoke` takes that back",
            decision.cite()
        );
        Decision::new(Effect::Allow, Layer::User, "grant", reason)
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dirs = Dirs::from_env()?;
    let cwd = current_folder()?;
    let project = project_root(&cwd);
    let rules_alone = args.profile.as_deref() == Some("none");
    let profile = args.profile.and_then(|word| word.parse().ok());
    let session =
        SessionLayer { file: args.policy, profile, agent: args.agent, ..SessionLayer::default() };
    let judge = match rules_alone {
        true => Judge {
            policy: Policy::without_profile(Snapshot::read(&dirs, project, &session)?)?,
            grants: Vec::new(),
            registries: OnceCell::new(),
        },
        false => Judge::load(&dirs, project, &session)?,
    };
    judge.policy.notices().iter().for_each(output::tell);
    let judge = |action: &Action| judge.decide(action, Context::new(&cwd));

    let Some((kind, resource)) = args.action.zip(args.resource) else {
        batch(judge)?;
        return Ok(ExitCode::SUCCESS);
    };
    let action = Action::new(kind, resource);
    let decision = judge(&action);
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&decision)?)?,
        false => output::show(explain(&action, &decision))?,
    }
    Ok(ExitCode::from(match decision.effect {
        Effect::Allow => 0,
        Effect::Ask => 3,
        Effect::Deny => 4,
    }))
}

fn explain(action: &Action, decision: &Decision) -> String {
    let mut lines = vec![format!("{} {}", decision.effect, decision.cite())];
    lines.extend(
        decision
            .part
            .iter()
            .filter(|part| **part != action.resource)
            .map(|part| format!("  part:   {part}")),
    );
    lines.push(format!("  reason: {}", decision.reason));
    lines.extend(decision.pauses.then(|| "  trying it pauses the session".to_owned()));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

/// Gives one answer for each line, at once, so that a caller can pair them. A bad line is denied.
fn batch(judge: impl Fn(&Action) -> Decision) -> io::Result<()> {
    let (mut input, mut out, mut line) = (io::stdin().lock(), io::stdout().lock(), Vec::new());
    while (&mut input).take(MAX_BATCH_LINE).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == MAX_BATCH_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            let decision = serde_json::from_slice(text).map(|action| judge(&action)).unwrap_or_else(|error| {
                let reason = format!("the line is not an object of `action` and `resource` within 16 MiB: {error}");
                Decision::new(Effect::Deny, Layer::Builtin, "bad input", reason)
            });
            writeln!(out, "{}", serde_json::to_string(&decision)?)?;
        }
        line.clear();
    }
    Ok(())
}
