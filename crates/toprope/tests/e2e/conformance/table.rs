//! The table in `docs/agents.md`.

use std::fmt::Debug;

use toprope_testkit::{Agent, Value, installed};

const PAGE: &str = include_str!("../../../../../docs/agents.md");
const SCENARIOS: [&str; 3] =
    [include_str!("lives.rs"), include_str!("logins.rs"), include_str!("rules.rs")];
const VERSION: &str = "Version tested";

/// Each row's name and its cells, in the order of [`Agent::ALL`].
fn rows() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let lines = PAGE.lines().skip_while(|line| !line.contains(VERSION));
    lines.take_while(|line| line.starts_with('|')).map(|line| {
        let mut cells = line.trim_matches('|').split('|').map(str::trim);
        (cells.next().unwrap(), cells.collect())
    })
}

fn cell(agent: Agent, row: &str) -> &'static str {
    let (_, cells) = rows().find(|(name, _)| *name == row).expect(row);
    cells[Agent::ALL.iter().position(|listed| *listed == agent).unwrap()]
}

/// Fails unless the table says of `agent` what was seen.
#[track_caller]
pub fn seen(agent: Agent, row: &str, holds: bool, evidence: impl Debug) {
    assert_eq!(holds, cell(agent, row).starts_with("yes"), "{agent}: {row}: {evidence:#?}");
}

#[test]
fn the_versions_are_those_under_test() {
    for agent in Agent::ALL {
        let manifest = std::fs::read(installed(&format!("{agent}/package.json"))).unwrap();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        let version = manifest["dependencies"].as_object().unwrap().values().next().unwrap();
        assert_eq!(version, cell(agent, VERSION));
    }
}

#[test]
fn every_row_is_checked() {
    assert!(rows().count() > 10);
    for (name, _) in rows().skip(1) {
        assert!(SCENARIOS.iter().any(|source| source.contains(&format!("{name:?}"))), "{name}");
    }
}
