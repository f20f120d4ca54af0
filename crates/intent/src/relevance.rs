//! Whether a change has anything to do with a goal. `docs/steps.md` gives the method and its error rates.

use std::collections::{HashMap, HashSet};

use crate::terms::{stems, terms};

/// Of a diff or a sampled file, this much is read.
const MAX_DIFF_BYTES: usize = 200_000;

/// Scores below this alert.
const THRESHOLD: f64 = -0.4;

/// Chores that can rightly touch any file.
const ANYWHERE: &str = "typo lint linter clippy mypy fmt formatting rustfmt gofmt prettier eslint spelling whitespace \
                        comment unused warning jsdoc wording grammar style";

/// What a kind of file is about, though neither its path nor its text may say so.
const KINDS_OF_FILE: [(&[&str], &str); 4] = [
    (
        &[".md", ".rst", ".txt", ".adoc", "doc/", "docs/"],
        "doc documentation readme typo link guide",
    ),
    (&[".github/", ".gitlab-ci", "travis"], "workflow action build"),
    (
        &[
            ".lock",
            "-lock.",
            "package.json",
            "Cargo.toml",
            "go.mod",
            "go.sum",
            "pyproject",
            "requirements",
        ],
        "deps dependency bump version release build",
    ),
    (&["test", "spec"], "test"),
];

/// How common each term is in a project. A word that is everywhere is weak evidence.
#[derive(Default)]
pub struct Vocabulary {
    files_with: HashMap<String, u32>,
    files: u32,
}

impl Vocabulary {
    /// How many files are worth sampling, and how much of each.
    pub const SAMPLE_FILES: usize = 400;
    pub const SAMPLE_BYTES: usize = 32 << 10;

    pub fn add_file(&mut self, text: &str) {
        self.files += 1;
        for term in terms(text) {
            *self.files_with.entry(term).or_default() += 1;
        }
    }

    fn rarity(&self, term: &str) -> f64 {
        let files = f64::from(self.files.max(1) + 1);
        (files / f64::from(self.files_with.get(term).unwrap_or(&0) + 1)).ln() / files.ln() + 0.1
    }

    /// Whether `paths`, changed as the unified `diff` shows, look unrelated to `goal`.
    pub fn is_unrelated(&self, goal: &str, paths: &[String], diff: &str) -> bool {
        let goal = without_noise(goal);
        let wanted = terms(&goal);
        let headline = terms(goal.trim().lines().next().unwrap_or_default());
        let weight =
            |term: &String| self.rarity(term) * if headline.contains(term) { 2.0 } else { 1.0 };
        let weight_in =
            |found: &HashSet<String>| wanted.intersection(found).map(weight).sum::<f64>();
        let whole = weight_in(&wanted);
        if wanted.is_empty() {
            return false;
        }

        let diff = &diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)];
        let in_paths = path_terms(paths);
        let in_diff: HashSet<_> = terms(diff).into_iter().chain(in_paths.iter().cloned()).collect();
        let edits = diff.lines().filter(|line| {
            line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---")
        });
        let in_edits = edits.flat_map(terms).collect();

        // A logistic regression, fitted on real commits.
        let score = 2.64
            + 3.54 * weight_in(&in_diff) / whole
            + 0.98 * weight_in(&in_paths).ln_1p()
            + 2.62 * weight_in(&in_edits).ln_1p()
            + 2.37 * (shared_pairs(&goal, &wanted, diff) as f64).ln_1p()
            - 1.24 * whole.ln_1p()
            // A large diff holds some of any goal's words by chance. The floor is the size of a small real one.
            - 0.668 * (in_diff.len().max(30) as f64).ln_1p()
            + if headline.is_disjoint(&terms(ANYWHERE)) { 0.0 } else { 1.7 };
        score < THRESHOLD
    }
}

/// Drops links, and trailers such as `Reviewed-by:`.
fn without_noise(goal: &str) -> String {
    let lines = goal
        .lines()
        .filter(|line| !line.split_whitespace().next().is_some_and(|word| word.ends_with("-by:")));
    let clean = |line: &str| {
        line.split_whitespace().filter(|word| !word.contains("://")).collect::<Vec<_>>().join(" ")
    };
    lines.map(clean).collect::<Vec<_>>().join("\n")
}

fn path_terms(paths: &[String]) -> HashSet<String> {
    let has =
        |marks: &[&str]| paths.iter().any(|path| marks.iter().any(|mark| path.contains(mark)));
    let kinds = KINDS_OF_FILE.iter().filter(|(marks, _)| has(marks)).map(|(_, about)| *about);
    let names =
        paths.iter().map(|path| path.rsplit_once('.').map_or(path.as_str(), |(name, _)| name));
    names.chain(kinds).flat_map(terms).collect()
}

/// How many pairs of neighbouring words, such as the two halves of an identifier, the goal and the diff share.
fn shared_pairs(goal: &str, wanted: &HashSet<String>, diff: &str) -> usize {
    let (goal, diff) = (stems(goal), stems(diff));
    let pairs: HashSet<_> =
        goal.windows(2).filter(|pair| pair.iter().all(|stem| wanted.contains(stem))).collect();
    diff.windows(2).filter(|pair| pairs.contains(pair)).collect::<HashSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_relates_by_its_path_or_its_text() {
        let unrelated =
            |goal, path: &str, diff| Vocabulary::default().is_unrelated(goal, &[path.into()], diff);
        let goal = "Fix the login timeout";
        assert!(unrelated(goal, "billing/invoice.py", "+total = round(total)"));
        assert!(!unrelated(goal, "auth/login.py", "+x = 1"));
        assert!(!unrelated(goal, "settings.py", "+LOGIN_TIMEOUT = 30"));
        assert!(!unrelated("Fix a typo", "billing/invoice.py", "+# the total"));
        assert!(
            !unrelated("fix it please", "billing/invoice.py", "+x"),
            "a goal that says nothing rules nothing out"
        );
    }
}
