//! The agents' permission files. The end-to-end tests compare with the real agents.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod export;
mod import;
mod mistakes;
mod properties;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use toprope_core::{Action, Effect, Layer};
use toprope_harness::formats::{FormatError, Imported};
use toprope_harness::{Harness, Host};
use toprope_policy::{Context, Policy, Snapshot, Source, decide};

const PROJECT: &str = "/home/dev/project";

struct Machine {
    host: Host,
    _home: TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let project = home.join("project");
        Self {
            host: Host { home, env: Default::default(), cwd: project.clone(), project },
            _home: folder,
        }
    }

    /// `path` is from the home folder.
    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.host.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

fn try_import(
    name: &str,
    content: impl AsRef<[u8]>,
    from: Option<Harness>,
) -> Result<Imported, FormatError> {
    let machine = Machine::new();
    let mut imported =
        toprope_harness::formats::import(&[(machine.write(name, content), from)], &machine.host)?;
    imported.draft.heading.remove(0);
    Ok(imported)
}

fn import(name: &str, content: impl AsRef<[u8]>) -> Imported {
    try_import(name, content, None).unwrap_or_else(|error| panic!("{error}"))
}

fn snapshot(layers: &[&str]) -> Snapshot {
    let sources =
        layers.iter().map(|text| Source::trusted(Layer::User, "policy.toml", *text)).collect();
    Snapshot { project: PROJECT.into(), home: "/home/dev".into(), sources, ..Snapshot::default() }
}

/// Judges by the written rules alone.
fn policy(layers: &[&str]) -> Policy {
    Policy::without_profile(snapshot(layers)).unwrap_or_else(|error| panic!("{error}"))
}

fn effect(policy: &Policy, action: &str) -> Effect {
    let (kind, resource) = action.split_once(' ').unwrap();
    decide(policy, &Action::new(kind.parse().unwrap(), resource), &Context::new(PROJECT.as_ref()))
        .effect
}

/// Each case is `EFFECT ACTION RESOURCE`.
#[track_caller]
fn expect(imported: &Imported, cases: &[&str]) {
    let policy = policy(&[&imported.draft.to_string()]);
    for (expected, action) in cases.iter().map(|case| case.split_once(' ').unwrap()) {
        assert_eq!(
            effect(&policy, action).to_string(),
            expected,
            "{action} under\n{}",
            imported.draft
        );
    }
}

/// The list `permissions`, from lines of `EFFECT ACTION RESOURCE`.
fn permissions(lines: &[impl AsRef<str>]) -> String {
    let table = |line: &str| {
        let [effect, action, resource] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        format!("{{ action = {action:?}, resource = {resource:?}, effect = {effect:?} }},\n")
    };
    format!(
        "permissions = [\n{}]\n",
        lines.iter().map(|line| table(line.as_ref())).collect::<String>()
    )
}
