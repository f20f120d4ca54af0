//! The shell judge, through its public interface.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod against_bash;
mod bad_input;
mod examples;
mod patterns;
mod structure;

use std::path::Path;

use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use toprope_shell::{Analysis, Catalog, Context, Match, Pattern, analyze_line};

fn analyze(line: &str) -> Analysis {
    let project = Path::new("/home/user/project");
    let catalog = Catalog::default();
    analyze_line(
        line,
        &Context { cwd: project, root: project, home: Path::new("/home/user"), catalog: &catalog },
    )
}

/// What a restricting rule makes of a line.
fn caught(pattern: &str, line: &str) -> Match {
    let analysis = analyze(line);
    assert_eq!(analysis.fault, None, "{line}");
    analysis
        .commands
        .iter()
        .map(|command| Pattern::new(pattern).catches(command))
        .max()
        .unwrap_or(Match::No)
}

fn assert_caught(pattern: &str, expected: Match, lines: &[&str]) {
    let wrong: Vec<_> = lines.iter().filter(|line| caught(pattern, line) != expected).collect();
    assert!(wrong.is_empty(), "`{pattern}` should give {expected:?} for {wrong:#?}");
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}
