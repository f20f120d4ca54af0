//! The policy language, through the crate's own interface.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod diagnostics;
mod files;
mod layers;
mod profiles;
mod properties;
mod rules;
mod settings;

use std::path::{Path, PathBuf};

use toprope_core::{Action, Decision, Effect, Layer, Profile};
use toprope_policy::{Context, Error, Policy, Snapshot, Source, Tree, decide};

const PROJECT: &str = "/home/dev/project";

/// Layers in the making, for a project that has no files.
#[derive(Debug, Clone)]
struct Layers(Snapshot);

impl Layers {
    fn new() -> Self {
        Self(Snapshot { project: PROJECT.into(), home: "/home/dev".into(), ..Snapshot::default() })
    }

    fn with(mut self, layer: Layer, text: &str) -> Self {
        self.0.sources.push(Source::trusted(layer, format!("{layer}.toml"), text));
        self
    }

    fn untrusted(mut self, text: &str) -> Self {
        let source = Source::trusted(Layer::Project, toprope_policy::PROJECT_FILE, text);
        self.0.sources.push(Source { trusted: false, ..source });
        self
    }

    fn profile(mut self, profile: Profile) -> Self {
        self.0.session.profile = Some(profile);
        self
    }

    fn agent(mut self, name: &str) -> Self {
        self.0.session.agent = Some(name.into());
        self
    }

    fn try_load(self) -> Result<Policy, Error> {
        Policy::from_snapshot(self.0)
    }

    fn load(self) -> Policy {
        self.try_load().unwrap_or_else(|error| panic!("{error}"))
    }

    fn rules_alone(self) -> Policy {
        Policy::without_profile(self.0).unwrap_or_else(|error| panic!("{error}"))
    }
}

fn user(text: &str) -> Layers {
    Layers::new().with(Layer::User, text)
}

/// The list `key`, from lines of `EFFECT ACTION RESOURCE`.
fn list(key: &str, lines: &[&str]) -> String {
    let table = |line: &&str| {
        let (effect, rest) = line.split_once(' ').unwrap();
        let (action, resource) = rest.split_once(' ').unwrap();
        format!("{{ action = {action:?}, resource = {resource:?}, effect = {effect:?} }},\n")
    };
    format!("{key} = [\n{}]\n", lines.iter().map(table).collect::<String>())
}

fn permissions(lines: &[&str]) -> String {
    list("permissions", lines)
}

fn policies(lines: &[&str]) -> String {
    list("policies", lines)
}

struct NoFiles;

impl Tree for NoFiles {
    fn locate(&self, _: &Path) -> Option<PathBuf> {
        None
    }
}

fn context() -> Context<'static> {
    Context { tree: &NoFiles, ..Context::new(Path::new(PROJECT)) }
}

fn action(text: &str) -> Action {
    let (kind, resource) = text.split_once(' ').unwrap();
    Action::new(kind.parse().unwrap(), resource)
}

fn decision(policy: &Policy, text: &str) -> Decision {
    decide(policy, &action(text), &context())
}

/// Each line is `EFFECT ACTION RESOURCE`.
#[track_caller]
fn expect(policy: &Policy, lines: &[&str]) {
    expect_in(policy, &context(), lines);
}

#[track_caller]
fn expect_in(policy: &Policy, context: &Context, lines: &[&str]) {
    let wrong = lines.iter().filter_map(|line| {
        let (effect, text) = line.split_once(' ').unwrap();
        let decision = decide(policy, &action(text), context);
        (decision.effect != effect.parse::<Effect>().unwrap())
            .then(|| format!("expected {line}, got {} by {}", decision.effect, decision.cite()))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
