//! `toprope suggest`: changes to the project's policy that past answers call for.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use toprope_advice::suggest::{HABIT, History, Suggestions, suggest};
use toprope_core::Dirs;
use toprope_core::text::{count, printable, printable_lines};
use toprope_ledger::{Filter, Ledger};
use toprope_policy::{PROJECT_FILE, Policy, SessionLayer};
use toprope_terminal::patiently;

use crate::output;
use crate::place::current_host;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    let (dirs, project) = (Dirs::from_env()?, current_host()?.project);
    let policy = Policy::load(&dirs, &project, &SessionLayer::default())?;
    let history = patiently("reading the audit", || read_history(&dirs, project))?;
    let registries = toprope_core::registries::configured(&dirs.home);
    let suggestions = patiently("replaying it", || suggest(&policy, &history, &registries))?;
    let lines = explain(&suggestions, history.answers());
    lines.iter().try_for_each(|line| output::show(printable(line)))?;
    if suggestions.after != suggestions.before {
        let old = if policy.project().join(PROJECT_FILE).exists() {
            format!("a/{PROJECT_FILE}")
        } else {
            "/dev/null".into()
        };
        let changes = similar::TextDiff::from_lines(&suggestions.before, &suggestions.after);
        let diff = changes.unified_diff().header(&old, &format!("b/{PROJECT_FILE}")).to_string();
        // The file's own line endings must stay, or the diff would not apply.
        write!(
            io::stdout(),
            "\n{}",
            diff.split("\r\n").map(printable_lines).collect::<Vec<_>>().join("\r\n")
        )?;
        output::tell(
            "nothing was changed; to take this, run `toprope suggest | git apply`, then `toprope trust`",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn read_history(dirs: &Dirs, project: PathBuf) -> anyhow::Result<History> {
    let mut history = History::default();
    for entries in
        Ledger::open(dirs)?.batches(Filter { project: Some(project), ..Filter::default() })
    {
        entries?.iter().for_each(|entry| history.add(&entry.event));
    }
    Ok(history)
}

fn explain(suggestions: &Suggestions, answers: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for suggested in &suggestions.rules {
        let (rule, times) = (&suggested.rule, count(suggested.answers, "time"));
        let (answered, other) =
            if rule.restricts() { ("refused", "approved") } else { ("approved", "refused") };
        lines.push(format!("{} {}: {answered} {times}, never {other}", rule.effect, rule.name()));
        if !rule.restricts() && rule.resource.contains('*') {
            lines.push(
                "    its `*` also stands for text and options that were never asked about".into(),
            );
        }
    }
    lines.extend(
        suggestions.dead.iter().map(|name| format!("remove {name}: no past action needed it")),
    );
    if !suggestions.rules.is_empty() {
        lines.push(format!(
            "replayed: this saves {} of {}",
            suggestions.saved,
            count(answers, "question")
        ));
        lines.extend(
            suggestions
                .also_allowed
                .iter()
                .map(|action| format!("    it would also have allowed: {action}")),
        );
    }
    lines.extend(
        suggestions
            .idle
            .iter()
            .map(|name| format!("review {name}: no tool call needed it, though a script may")),
    );
    let conventions = suggestions.conventions.iter();
    lines.extend(conventions.map(|(text, times)| {
        format!("worth a line in AGENTS.md, as you said it {times} times: {text}")
    }));
    if lines.is_empty() {
        lines.push(format!("nothing to suggest from {}: a rule takes {HABIT} like answers, and none to the contrary", count(answers, "answer")));
    }
    lines
}
