//! What an unattended run leaves behind: its work, its audit and what was refused.

mod tally;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde::Serialize;
use toprope_core::files::{optional, write_atomically};
use toprope_core::text::printable_lines;
use toprope_core::{Effect, EventKind, Profile};
use toprope_ledger::export::Format;
use toprope_ledger::{Entry, Filter};

pub(crate) use self::tally::Tally;
use crate::{Error, Session};

const FORMAT_VERSION: u32 = 1;
const BUNDLE: &str = "work.bundle";
/// In `summary.md`; `refused.jsonl` has all.
const LISTED_REFUSALS: usize = 50;

#[derive(Serialize, Default)]
struct Summary {
    version: u32,
    session: String,
    goal: Option<String>,
    profile: Profile,
    exit_code: Option<i32>,
    /// How the run ended, in words.
    ending: Option<String>,
    cost_usd: Option<f64>,
    branch: String,
    base: Option<String>,
    commit: Option<String>,
    pull_request: Option<String>,
    refused: usize,
    errors: Vec<String>,
    #[serde(skip)]
    refusals: Vec<String>,
}

impl Session {
    /// Writes every part that can be written, and then fails if one could not. `trouble` is what went wrong before.
    pub fn write_report(&self, folder: &Path, trouble: Option<String>) -> Result<(), Error> {
        let record = self.snapshot();
        let mut summary = Summary {
            version: FORMAT_VERSION,
            session: record.name,
            goal: record.goal,
            profile: record.profile,
            exit_code: record.exit_code,
            cost_usd: self.ledger.cost(&record.id).ok().and_then(|cost| cost.usd()),
            branch: self.published_branch(),
            base: self.workspace.origin().1.commit,
            errors: Vec::from_iter(trouble),
            ..Summary::default()
        };
        let parts = [self.save_work(folder, &mut summary), self.save_audit(folder, &mut summary)];
        summary
            .errors
            .extend(parts.iter().filter_map(|part| Some(part.as_ref().err()?.to_string())));
        for (name, content) in [
            ("summary.json", serde_json::to_string_pretty(&summary)? + "\n"),
            ("summary.md", summary.markdown()),
        ] {
            write_atomically(&folder.join(name), content.as_bytes())
                .map_err(Error::state(folder))?;
        }
        parts.into_iter().collect()
    }

    fn save_work(&self, folder: &Path, summary: &mut Summary) -> Result<(), Error> {
        let file = folder.join(BUNDLE);
        // One from an earlier run would pass for this one's.
        optional(std::fs::remove_file(&file)).map_err(Error::state(&file))?;
        summary.commit = self.work_commit()?;
        if let Some(commit) = &summary.commit {
            self.mirror()?.bundle(&file, &summary.branch, commit, summary.base.as_deref())?;
        }
        Ok(())
    }

    fn save_audit(&self, folder: &Path, summary: &mut Summary) -> Result<(), Error> {
        let create = |name| {
            let path = folder.join(name);
            optional(std::fs::remove_file(&path))
                .and_then(|_| File::create_new(&path))
                .map(BufWriter::new)
                .map_err(Error::state(&path))
        };
        let (mut audit, mut refused) = (create("audit.jsonl")?, create("refused.jsonl")?);
        for batch in self.own_events() {
            let mut batch = batch?;
            Format::Jsonl.write(&mut audit, &batch)?;
            batch.iter().for_each(|entry| summary.note(entry));
            batch.retain(|entry| entry.event.effect == Some(Effect::Deny));
            Format::Jsonl.write(&mut refused, &batch)?;
        }
        Ok(audit.flush().and(refused.flush())?)
    }

    fn own_events(&self) -> impl Iterator<Item = Result<Vec<Entry>, toprope_ledger::LedgerError>> {
        self.ledger
            .batches(Filter { session_id: Some(self.opened.id.clone()), ..Filter::default() })
    }
}

impl Summary {
    fn note(&mut self, Entry { event, .. }: &Entry) {
        match event.kind {
            EventKind::Start => self.ending = None,
            EventKind::End => self.ending = Some(event.detail.clone()),
            EventKind::Push if event.action == crate::remote::PULL_REQUEST => {
                self.pull_request = Some(event.resource.clone())
            }
            _ => {}
        }
        if event.effect == Some(Effect::Deny) {
            self.refused += 1;
            if self.refusals.len() < LISTED_REFUSALS {
                self.refusals
                    .push(format!("{} {}\n  by {}", event.action, event.resource, event.rule));
            }
        }
    }

    fn markdown(&self) -> String {
        let facts = [
            ("goal", self.goal.clone()),
            ("ended", Some(self.ending.clone().unwrap_or_else(|| "not by itself".into()))),
            ("cost", self.cost_usd.map(|usd| format!("${usd:.2}"))),
            (
                "work",
                Some(
                    self.commit
                        .as_ref()
                        .map_or("none".into(), |commit| format!("{commit}, in {BUNDLE}")),
                ),
            ),
            ("pull request", self.pull_request.clone()),
        ];
        let facts: Vec<_> = facts
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}: {}", value?)))
            .collect();
        let mut page =
            format!("# toprope session {}\n\n{}", self.session, as_code(&facts.join("\n")));
        for (heading, lines) in [
            ("Errors".into(), &self.errors),
            (format!("Refused: {}", self.refused), &self.refusals),
        ] {
            if !lines.is_empty() {
                page += &format!("\n## {heading}\n\n{}", as_code(&lines.join("\n")));
            }
        }
        page
    }
}

/// A Markdown block in which no text becomes a link, a mention or markup.
pub(crate) fn as_code(text: &str) -> String {
    printable_lines(text).lines().map(|line| format!("    {line}\n")).collect()
}
