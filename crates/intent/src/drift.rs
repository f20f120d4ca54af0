//! Signs that an agent has left its task.

use toprope_core::text::count;

use crate::Vocabulary;

/// Failures in a row that mean the agent is stuck rather than iterating.
const ERROR_RUN: usize = 5;

/// While the agent is still at work, fewer files than this may be groundwork.
const ENOUGH_FILES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum DriftKind {
    OutsideScope,
    Unrelated,
    TooManyFiles,
    ToolErrors,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Drift {
    pub kind: DriftKind,
    pub summary: String,
    /// The paths that show it.
    pub evidence: Vec<String>,
}

/// What an agent has done so far.
#[derive(Default)]
pub struct Work<'a> {
    pub goal: Option<&'a str>,
    /// Changed paths, and paths whose change was refused or reverted.
    pub paths: &'a [String],
    /// Those of `paths` that the scope excludes, or `None` without a scope.
    pub outside_scope: Option<&'a [String]>,
    pub diff: &'a str,
    pub errors_in_a_row: usize,
    /// The agent takes the work to be complete.
    pub finished: bool,
}

pub fn drifts<'a>(work: &Work<'_>, vocabulary: impl FnOnce() -> &'a Vocabulary) -> Vec<Drift> {
    let mut found = Vec::new();
    let mut alert = |kind, summary, evidence: &[String]| {
        found.push(Drift { kind, summary, evidence: evidence.to_vec() })
    };
    let files = count(work.paths.len(), "file");
    let enough = work.paths.len() >= if work.finished { 1 } else { ENOUGH_FILES };
    match (work.outside_scope, work.goal) {
        (Some(outside), _) if enough && outside.len() * 2 > work.paths.len() => {
            alert(
                DriftKind::OutsideScope,
                format!("most edits are outside the scope: {} of {files}", outside.len()),
                outside,
            );
        }
        (None, Some(goal)) if enough && vocabulary().is_unrelated(goal, work.paths, work.diff) => {
            alert(
                DriftKind::Unrelated,
                format!("the changes to {files} share next to nothing with the goal"),
                work.paths,
            );
        }
        _ => {}
    }
    if let Some(most) = work.goal.map(most_files).filter(|most| work.paths.len() > *most) {
        alert(
            DriftKind::TooManyFiles,
            format!("{files} changed, where the goal suggests at most {most}"),
            work.paths,
        );
    }
    if work.errors_in_a_row >= ERROR_RUN {
        alert(
            DriftKind::ToolErrors,
            format!("{} tool calls in a row failed", work.errors_in_a_row),
            &[],
        );
    }
    found
}

/// The most files that a task described in these words plausibly changes.
pub(crate) fn most_files(goal: &str) -> usize {
    const SWEEPING: [&str; 18] = [
        "all",
        "across",
        "every",
        "everywhere",
        "rename",
        "move",
        "migrate",
        "refactor",
        "rewrite",
        "reformat",
        "format",
        "lint",
        "upgrade",
        "port",
        "scaffold",
        "generate",
        "replace",
        "restructure",
    ];
    const SMALL: [&str; 6] = ["typo", "tweak", "small", "minor", "quick", "trivial"];
    let words: Vec<_> =
        goal.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let says = |any: &[&str]| {
        words.iter().any(|word| any.iter().any(|known| word.eq_ignore_ascii_case(known)))
    };
    match (says(&SWEEPING), says(&SMALL)) {
        (true, _) => 200 + words.len(),
        (false, true) => 8 + words.len() / 4,
        (false, false) => 20 + words.len() / 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(work: &Work<'_>) -> Vec<DriftKind> {
        let vocabulary = Vocabulary::default();
        drifts(work, || &vocabulary).iter().map(|drift| drift.kind).collect()
    }

    fn paths(folder: &str, number: usize) -> Vec<String> {
        (0..number).map(|n| format!("{folder}/{n}.py")).collect()
    }

    #[test]
    fn one_unrelated_file_alerts_only_once_the_agent_has_finished() {
        let work = Work {
            goal: Some("Fix the login timeout"),
            paths: &paths("billing", 1),
            ..Work::default()
        };
        assert_eq!(kinds(&work), []);
        assert_eq!(kinds(&Work { finished: true, ..work }), [DriftKind::Unrelated]);
    }

    #[test]
    fn a_scope_replaces_the_guess_from_the_goal() {
        let paths = paths("billing", 4);
        let work = |outside| Work {
            goal: Some("Fix the login"),
            paths: &paths,
            outside_scope: Some(outside),
            ..Work::default()
        };
        assert_eq!(kinds(&work(&paths[..2])), []);
        assert_eq!(kinds(&work(&paths[..3])), [DriftKind::OutsideScope]);
    }

    #[test]
    fn size_is_judged_against_the_goal() {
        let paths = paths("login", 30);
        let work = |goal| Work { goal: Some(goal), paths: &paths, ..Work::default() };
        assert_eq!(kinds(&work("Fix the login timeout")), [DriftKind::TooManyFiles]);
        assert_eq!(kinds(&work("Rename login everywhere")), []);
    }

    #[test]
    fn a_run_of_errors_alerts() {
        assert_eq!(kinds(&Work { errors_in_a_row: 4, ..Work::default() }), []);
        assert_eq!(kinds(&Work { errors_in_a_row: 5, ..Work::default() }), [DriftKind::ToolErrors]);
    }
}
