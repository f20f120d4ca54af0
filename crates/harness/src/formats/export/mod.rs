//! From a policy to the agents' files.

mod claude;
mod codex;
mod flatten;
mod gemini;
mod managed;
mod opencode;

pub use managed::export_managed;
pub(crate) use managed::lift_session_guard;
use toprope_core::{Effect, Profile};
use toprope_policy::{DraftRule, Policy};

use super::order::Reach;
use super::{Finding, FormatError, MAX_RULES, Report};
use crate::Harness;

#[derive(Debug, Clone)]
pub struct Exported {
    pub text: String,
    /// Where the agent reads it.
    pub place: &'static str,
    pub report: Report,
}

/// All layers of `policy` as one file of the agent's. For Codex that is the `.rules` file.
pub fn export(policy: &Policy, harness: Harness) -> Result<Exported, FormatError> {
    let mut exporter = Exporter::new(policy, harness)?;
    let (text, place) = match harness {
        Harness::Claude => (exporter.claude(), ".claude/settings.json or ~/.claude/settings.json"),
        Harness::Codex => (exporter.codex_rules(), "~/.codex/rules/toprope.rules"),
        Harness::Opencode | Harness::Opencode2 => {
            (exporter.opencode(), "opencode.json or ~/.config/opencode/opencode.json")
        }
        Harness::Gemini => (exporter.gemini()?, "~/.gemini/policies/toprope.toml"),
    };
    Ok(Exported { text, place, report: exporter.report })
}

/// The profile and the rules for paths and hosts, which Codex keeps apart from those for commands.
pub fn export_codex_config(policy: &Policy) -> Result<Exported, FormatError> {
    let mut exporter = Exporter::new(policy, Harness::Codex)?;
    Ok(Exported {
        text: exporter.codex_config(),
        place: "~/.codex/config.toml",
        report: exporter.report,
    })
}

struct Exporter<'a> {
    policy: &'a Policy,
    harness: Harness,
    report: Report,
}

impl<'a> Exporter<'a> {
    fn new(policy: &'a Policy, harness: Harness) -> Result<Self, FormatError> {
        if policy.rules().count() > MAX_RULES {
            return Err(FormatError::TooManyRules);
        }
        let mut exporter = Self { policy, harness, report: Report::default() };
        exporter.report_settings();
        Ok(exporter)
    }

    fn report_settings(&mut self) {
        let title = self.harness.title();
        let why = format!(
            "{title} does not know what commands do, so what no rule names is left to its own defaults"
        );
        self.report.add(Finding::Looser, format!("profile {}", self.policy.profile()), why);
        let why = format!(
            "{title} matches the text of a call: other spellings, scripts and programs that open files escape"
        );
        self.report.add(Finding::Looser, "every rule that restricts", why);
        for source in &self.policy.snapshot().sources {
            let keys = source.text.parse::<toml::Table>().unwrap_or_default();
            for key in keys.keys() {
                let (finding, why) = match key.as_str() {
                    "profile" | "permissions" | "policies" | "agents" => continue,
                    "protected" | "forbidden" => {
                        (Finding::Looser, "written as denials: nothing is reverted or paused")
                    }
                    "examples" | "here" | "sandbox" => {
                        (Finding::LeftOut, "these matter only in a session")
                    }
                    _ => (Finding::Looser, "the format has no place for these keys"),
                };
                self.report.add(finding, key, why);
            }
        }
    }

    /// The profile, if a layer or a flag chose it. The default leaves the agent's own mode alone.
    fn chosen_profile(&self) -> Option<Profile> {
        self.policy
            .snapshot()
            .session
            .profile
            .or_else(|| self.policy.trusted().rev().find_map(|file| file.profile))
    }

    fn omit(&mut self, rule: &DraftRule, why: impl Into<String>) {
        self.report.add(Finding::of_omitting(rule.restricts()), cite(rule), why);
    }

    fn cannot_say(&mut self, rule: &DraftRule) {
        self.omit(rule, format!("{} has no such rule", self.harness.title()));
    }

    fn widened(&mut self, rule: &DraftRule, why: &str) {
        // A wider question may also take the place of a denial.
        let may_lift = rule.effect == Effect::Ask
            && self.policy.rules().any(|other| {
                other.effect == Effect::Deny
                    && other.action.is_none_or(|kind| Some(kind) == rule.action)
            });
        self.report.add(Finding::of_widening(rule.restricts() && !may_lift), cite(rule), why);
    }

    /// For a format in which the strictest match wins: names the rules that lose to an earlier one there.
    fn report_exceptions(&mut self, rules: &[DraftRule]) {
        let reaches = Reach::all(rules);
        for (index, rule) in rules.iter().enumerate() {
            if let Some(at) = (0..index).find(|at| {
                rules[*at].effect > rule.effect && reaches[*at].overlaps(&reaches[index])
            }) {
                let why = format!(
                    "{} has no exceptions, so `{}` wins",
                    self.harness.title(),
                    cite(&rules[at])
                );
                self.report.add(Finding::Stricter, cite(rule), why);
            }
        }
    }

    fn omit_agents(&mut self) {
        for name in self.agent_names() {
            self.report.add(
                Finding::Looser,
                format!("agents.{name}"),
                "the format has no rules for one agent; export them with --agent",
            );
        }
    }
}

fn cite(rule: &DraftRule) -> String {
    format!("{} {}", rule.effect, rule.name())
}
