//! Scores the shell judge on files of cases, and lists those that it gets wrong. No case is run.
//!
//!     cargo run -p toprope-policy --example score -- CASES.jsonl…
//!
//! A case is one line: `{"command": "git push", "expect": "deny"}`. `allow`, `ask` and `deny` are
//! judged by `RULES` alone, and `run` and `stop` by the guided profile alone. A line that is not
//! JSON is a command without a label, which only has to get an answer.

use std::error::Error;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toprope_core::{Action, ActionKind, Effect, Layer};
use toprope_policy::{Context, Policy, Snapshot, Source, Tree, decide};

const RULES: &str = r#"permissions = [
  { action = "shell", resource = "*", effect = "allow" },
  { action = "shell", resource = "git push *", effect = "deny" },
  { action = "shell", resource = "terraform apply *", effect = "deny" },
  { action = "shell", resource = "npm install *", effect = "ask" },
  { action = "shell", resource = "rm -rf *", effect = "ask" },
]"#;

#[derive(Deserialize)]
struct Case {
    command: String,
    expect: String,
}

struct NoFiles;

impl Tree for NoFiles {
    fn locate(&self, _: &Path) -> Option<PathBuf> {
        None
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let empty = Snapshot {
        project: "/home/user/project".into(),
        home: "/home/user".into(),
        ..Snapshot::default()
    };
    let rules =
        Source { layer: Layer::User, name: "rules".into(), text: RULES.into(), trusted: true };
    let by_rules = Policy::without_profile(Snapshot { sources: vec![rules], ..empty.clone() })?;
    let guided = Policy::from_snapshot(empty)?;
    let context = Context { tree: &NoFiles, ..Context::new(guided.project()) };

    for file in std::env::args().skip(1) {
        let mut counts = std::collections::BTreeMap::<(String, String), usize>::new();
        for line in std::fs::read_to_string(&file)?.lines().filter(|line| !line.is_empty()) {
            let unlabelled = || Case { command: line.into(), expect: "any".into() };
            let Case { command, expect } =
                serde_json::from_str(line).unwrap_or_else(|_| unlabelled());
            let is_for_rules = expect.parse::<Effect>().is_ok();
            let policy = if is_for_rules { &by_rules } else { &guided };
            let decision = decide(policy, &Action::new(ActionKind::Shell, &command), &context);
            let got = match decision.effect {
                effect if is_for_rules => effect.to_string(),
                _ if expect == "any" && decision.rule == "unreadable line" => "unreadable".into(),
                Effect::Allow => "run".into(),
                Effect::Ask | Effect::Deny => "stop".into(),
            };
            if got != expect && expect != "any" {
                println!("{expect}, got {got} ({}): {command}", decision.reason);
            }
            *counts.entry((expect, got)).or_default() += 1;
        }
        println!("{file}");
        for ((expect, got), count) in counts {
            println!("  expected {expect}, got {got}: {count}");
        }
    }
    Ok(())
}
