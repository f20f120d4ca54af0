//! From the agents' files to a policy.

mod claude;
mod claude_rules;
mod codex;
mod codex_rules;
mod document;
mod fold;
mod gemini;
mod gemini_settings;
mod lint;
mod opencode;
mod own;
mod regex;
mod starlark;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use lint::starves_builds;
pub use own::{Kept, KeptLayer, own_files};
use serde_json::Value;
use toprope_core::{ActionKind, Effect, Profile};
use toprope_policy::{Draft, DraftRule, DraftRules};

use self::document::{Document, Kind};
use super::order::strictest;
use super::{Finding, FormatError, MAX_RULES, Report};
use crate::settings::entries;
use crate::{Harness, Host};

#[derive(Debug, Clone, Default)]
pub struct Imported {
    pub draft: Draft,
    pub report: Report,
}

/// Reads `files`, weakest first. One agent's files are resolved as it would; among agents, the strictest rule stands.
pub fn import(files: &[(PathBuf, Option<Harness>)], host: &Host) -> Result<Imported, FormatError> {
    let mut by_agent = BTreeMap::<&str, Vec<Document>>::new();
    for (path, from) in files {
        let document = Document::read(path, *from)?;
        by_agent.entry(document.kind.harness().title()).or_default().push(document);
    }
    let mut all = Imported::default();
    for documents in by_agent.values() {
        let mut importer = Importer::new(host, &mut all.report);
        documents.iter().try_for_each(|document| importer.read(document))?;
        importer.lint();
        let draft = importer.finish();
        all.join(draft);
    }
    let names = files.iter().map(|(path, _)| format!("Imported from {}", path.display()));
    all.draft.heading.splice(..0, names);
    Ok(all)
}

impl Imported {
    fn join(&mut self, other: Draft) {
        let Self { draft, report } = self;
        let mut join = |ours: &mut DraftRules, theirs: DraftRules| {
            ours.permissions =
                strictest(std::mem::take(&mut ours.permissions), theirs.permissions, report);
            ours.policies = strictest(std::mem::take(&mut ours.policies), theirs.policies, report);
            ours.offered.extend(theirs.offered);
        };
        join(&mut draft.rules, other.rules);
        for (name, rules) in other.agents {
            join(draft.agents.entry(name).or_default(), rules);
        }
        let by_strictness =
            [Profile::Observer, Profile::Bounded, Profile::Guided, Profile::Isolated];
        draft.profile = by_strictness
            .into_iter()
            .find(|profile| [draft.profile, other.profile].contains(&Some(*profile)));
        draft.heading.extend(other.heading);
        draft.sandbox_read.extend(other.sandbox_read);
        draft.sandbox_write.extend(other.sandbox_write);
    }
}

/// Where a rule stands in its source.
#[derive(Debug, Clone, Default)]
struct Place {
    /// The rule as its own format spells it.
    written: String,
    /// A higher rank wins, and within a rank the later rule.
    rank: i64,
    agent: Option<String>,
    is_policy: bool,
}

impl Place {
    /// In a format where the strictest match wins.
    fn by_effect(written: impl Into<String>, effect: Effect) -> Self {
        Self { written: written.into(), rank: effect as i64, ..Self::default() }
    }
}

/// Gathers the rules of one agent's files.
struct Importer<'a> {
    host: &'a Host,
    report: &'a mut Report,
    draft: Draft,
    rules: Vec<(Place, DraftRule)>,
    /// Whether a subagent's rules are ranked among the general ones, rather than after them.
    ranks_agents: bool,
}

impl<'a> Importer<'a> {
    fn new(host: &'a Host, report: &'a mut Report) -> Self {
        Self { host, report, draft: Draft::default(), rules: Vec::new(), ranks_agents: false }
    }

    fn read(&mut self, document: &Document) -> Result<(), FormatError> {
        match document.kind {
            Kind::Claude => self.claude(document),
            Kind::CodexConfig => self.codex_config(document),
            Kind::CodexRules => self.codex_rules(document),
            Kind::OpenCode(harness) => self.opencode(document, harness == Harness::Opencode2),
            Kind::GeminiPolicy => self.gemini_policy(document),
            Kind::GeminiSettings => self.gemini_settings(document),
        }?;
        self.rules.sort_by_key(|(place, _)| place.rank);
        if self.rules.len() > MAX_RULES { Err(FormatError::TooManyRules) } else { Ok(()) }
    }

    fn add(&mut self, place: &Place, mut rule: DraftRule) {
        rule.resource = rule.resource.trim().into();
        if rule.action == Some(ActionKind::Shell) && rule.resource.contains('\u{a0}') {
            let why =
                "it holds a no-break space, so the agent never applies it; here that is a space";
            self.report.add(Finding::of_widening(rule.restricts()), &place.written, why);
            rule.resource = rule.resource.replace('\u{a0}', " ");
        }
        match rule.fault() {
            Some(cause) => self.omit(&place.written, rule.effect, cause),
            None => self.rules.push((place.clone(), rule)),
        }
    }

    fn omit(&mut self, written: &str, effect: Effect, why: impl Into<String>) {
        self.report.add(Finding::of_omitting(effect != Effect::Allow), written, why);
    }

    /// A rule that has no effect in its own format. A restriction that it may have meant is offered as a comment.
    fn dead(&mut self, written: &str, why: &str, meant: impl IntoIterator<Item = DraftRule>) {
        self.report.add(Finding::Dead, written, why);
        let usable = meant.into_iter().filter(|rule| rule.restricts() && rule.fault().is_none());
        let comment = Some("had no effect as it was written".to_owned());
        self.draft
            .rules
            .offered
            .extend(usable.map(|rule| DraftRule { comment: comment.clone(), ..rule }));
    }

    /// Reports the keys of a table that are not among the `known`, which spaces separate.
    fn other_keys(&mut self, table: &Value, prefix: &str, known: &str) {
        for (key, _) in entries(table)
            .filter(|(key, _)| *key != "$schema" && !known.split(' ').any(|known| known == *key))
        {
            self.report.add(
                Finding::LeftOut,
                format!("{prefix}{key}"),
                "unknown keys, and settings that a policy has no place for",
            );
        }
    }

    fn choose_profile(&mut self, written: String, profile: Profile) {
        self.draft.profile = Some(profile);
        self.report.add(
            Finding::Note,
            written,
            format!("became the profile `{profile}`, which decides where no rule does"),
        );
    }

    /// Agents gain modes with new versions, so an unknown one is no error.
    fn choose_mode(&mut self, key: &str, mode: &Value, known: &[(&str, Profile)]) {
        match known.iter().find(|(word, _)| {
            mode.as_str().is_some_and(|mode| mode.trim().eq_ignore_ascii_case(word))
        }) {
            Some((_, profile)) => self.choose_profile(format!("{key} = {mode}"), *profile),
            None => self.report.add(
                Finding::LeftOut,
                format!("{key} = {mode}"),
                "an unknown mode chooses no profile",
            ),
        }
    }

    fn never_asks(&mut self, written: String) {
        self.draft.heading.push("Run with `--ask deny` to have every question refused.".into());
        self.report.add(
            Finding::Note,
            written,
            "run with `--ask deny` to have every question refused",
        );
    }

    fn open_for_writing(&mut self, path: &str) {
        self.draft.sandbox_write.push(path.into());
        self.report.add(
            Finding::Note,
            path,
            "`[sandbox] write` opens this host folder, and writes there cannot be undone",
        );
    }

    fn finish(mut self) -> Draft {
        for (place, rule) in &self.rules {
            let own = match &place.agent {
                Some(name) => self.draft.agents.entry(name.clone()).or_default(),
                None => &mut self.draft.rules,
            };
            if place.is_policy { &mut own.policies } else { &mut own.permissions }
                .push(rule.clone());
            if self.ranks_agents && place.agent.is_none() && !place.is_policy {
                self.draft
                    .agents
                    .values_mut()
                    .for_each(|agent| agent.permissions.push(rule.clone()));
            }
        }
        for rules in self.draft.agents.values_mut().chain([&mut self.draft.rules]) {
            rules.permissions.dedup();
            spare_connections(&mut rules.permissions);
        }
        self.draft
    }
}

/// An agent's `*` means its tools. Here it would also stop the connections of every command.
fn spare_connections(rules: &mut Vec<DraftRule>) {
    if let Some(at) = rules.iter().rposition(|rule| rule.action.is_none() && rule.is_bare())
        && rules[at].restricts()
    {
        let neutral = |kind| DraftRule {
            comment: Some("opens nothing: the profile decides".into()),
            ..DraftRule::new(kind, "*", Effect::Allow)
        };
        rules.splice(at + 1..=at, [ActionKind::Network, ActionKind::Host].map(neutral));
    }
}

/// The pattern of a command with any further arguments.
fn with_any_arguments(command: &str) -> String {
    format!("{} *", command.trim_end())
}
