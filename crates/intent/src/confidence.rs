//! A step's confidence score: a fixed sum of visible signals that says where to look, and never approves.

use std::fmt;

use toprope_core::text::count;

use crate::drift::most_files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum TestResult {
    #[default]
    NotSet,
    Passed,
    Failed,
}

#[derive(Default)]
pub struct StepFacts<'a> {
    pub title: &'a str,
    pub files: usize,
    /// Paths whose change met the scope or a protected path.
    pub strays: usize,
    pub tool_calls: usize,
    pub tool_errors: usize,
    pub test: TestResult,
}

pub struct Confidence {
    /// Each signal, and the points that it takes from 100.
    signals: [(String, usize); 4],
}

impl Confidence {
    pub fn of(facts: &StepFacts<'_>) -> Self {
        let &StepFacts { title, files, strays, tool_calls, tool_errors, test } = facts;
        let size = match files {
            0 => 20,
            _ => (25 * (files - 1) / most_files(title)).min(25),
        };
        let tests = match test {
            TestResult::Passed => ("tests: passed", 0),
            TestResult::NotSet => ("tests: none set in the policy", 15),
            TestResult::Failed => ("tests: failed", 50),
        };
        let errors = format!("tool errors: {tool_errors} in {}", count(tool_calls, "call"));
        Self {
            signals: [
                (format!("files touched: {files}"), size),
                (errors, 25 * tool_errors / tool_calls.max(tool_errors).max(1)),
                (format!("scope: {} outside", count(strays, "path")), (15 * strays).min(30)),
                (tests.0.into(), tests.1),
            ],
        }
    }

    pub fn score(&self) -> usize {
        100_usize.saturating_sub(self.signals.iter().map(|(_, cost)| cost).sum())
    }
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "confidence: {}%", self.score())?;
        self.signals.iter().try_for_each(|(signal, cost)| match cost {
            0 => write!(f, "\n{signal}"),
            _ => write!(f, "\n{signal} (-{cost})"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_score_shows_its_sum() {
        let clean = StepFacts {
            title: "Add login",
            files: 1,
            tool_calls: 4,
            test: TestResult::Passed,
            ..Default::default()
        };
        assert_eq!(Confidence::of(&clean).score(), 100);
        assert_eq!(
            Confidence::of(&StepFacts {
                files: 3,
                strays: 1,
                tool_errors: 2,
                test: TestResult::Failed,
                ..clean
            })
            .to_string(),
            "confidence: 21%\nfiles touched: 3 (-2)\ntool errors: 2 in 4 calls (-12)\nscope: 1 path outside (-15)\n\
             tests: failed (-50)"
        );
    }
}
