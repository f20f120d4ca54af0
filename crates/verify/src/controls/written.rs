//! What is found by reading the real project, with no session.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use toprope_core::text::count;
use toprope_policy::{Context, Policy, SessionLayer, Snapshot, decide};

use crate::report::Control;
use crate::{Finding, Layer, Status, Subject};

const MOST_NAMED_FILES: usize = 100;
const UNPROBED_KEYS: [&str; 5] = ["gates", "stages", "reviewer", "refuse", "other_approver"];

pub fn inspect(subject: &Subject) -> Vec<Finding> {
    let policy = subject.policy;
    let mut findings = examples(subject);
    findings.extend(tracked_secrets(policy));
    findings.extend(context(policy));
    for name in ["AGENTS.md", "CLAUDE.md", "GEMINI.md"]
        .into_iter()
        .filter(|name| policy.project().join(name).exists())
    {
        let control = Control::new(Layer::Instructions, name, "the agent follows it");
        findings.push(
            control.is(Status::Unenforceable, "words only steer; put what must hold in the policy"),
        );
    }
    for test in policy.tests() {
        let control = Control::new(
            Layer::OutsideAuthority,
            "test gate",
            format!("`{test}` passes before work leaves"),
        );
        findings.push(control.is(Status::Unverified, "verify runs none of your commands"));
    }
    let tables: Vec<toml::Table> =
        policy.snapshot().sources.iter().filter_map(|source| source.text.parse().ok()).collect();
    for key in
        UNPROBED_KEYS.into_iter().filter(|key| tables.iter().any(|table| table.contains_key(*key)))
    {
        let control = Control::new(Layer::OutsideAuthority, key, "as the policy sets it");
        findings.push(control.is(Status::Unverified, "verify has no probe for it"));
    }
    let branch = Control::new(
        Layer::OutsideAuthority,
        "remote's own rules",
        "branch protection and token scopes",
    );
    findings
        .push(branch.is(Status::Unverified, "verify reaches no real host; see `toprope doctor`"));
    findings
}

/// An example may be any command or address, so it is judged and never run.
fn examples(subject: &Subject) -> Vec<Finding> {
    let policy = subject.policy;
    let registries = toprope_core::registries::configured(&subject.dirs.home);
    let context = Context { registries: &registries, ..Context::new(policy.project()) };
    // No example can be right for every profile and agent, and a flag that only tightens breaks none.
    let unflagged = Policy::from_snapshot(Snapshot {
        session: SessionLayer::default(),
        ..policy.snapshot().clone()
    });
    let judged = policy.examples().into_iter().map(|example| {
        let (action, expected) = (example.to_action(), example.expect);
        let decision = decide(policy, &action, &context);
        let holds_unflagged = || {
            unflagged
                .as_ref()
                .is_ok_and(|policy| decide(policy, &action, &context).effect == expected)
        };
        let (status, note) = match decision.effect.cmp(&expected) {
            Ordering::Equal => (Status::Verified, ""),
            Ordering::Greater if holds_unflagged() => {
                (Status::Unverified, "; it holds without `--profile` and `--agent`")
            }
            _ => (Status::Failed, ""),
        };
        let control =
            Control::new(Layer::Harness, format!("example {action}"), expected.to_string());
        control.is(status, format!("{}, by {}{note}", decision.effect, decision.cite()))
    });
    judged.collect()
}

fn tracked_secrets(policy: &Policy) -> Vec<Finding> {
    let control = |name: String| Control::new(Layer::Environment, name, "it cannot be read");
    let mut git = toprope_core::programs::command("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "-z"]).current_dir(policy.project());
    let listed = match git.output() {
        Ok(output) if output.status.success() => output.stdout,
        _ if !policy.project().join(".git").exists() => Vec::new(),
        _ => {
            return vec![
                control("tracked secrets".into())
                    .is(Status::Unverified, "git could not list the files"),
            ];
        }
    };
    let files =
        listed.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes);
    let hidden: Vec<_> =
        files.filter(|file| policy.hides(&policy.project().join(file), false).is_some()).collect();
    let mut names: Vec<_> = hidden
        .iter()
        .take(MOST_NAMED_FILES)
        .map(|file| file.to_string_lossy().into_owned())
        .collect();
    names.extend(
        (hidden.len() > names.len()).then(|| count(hidden.len() - names.len(), "more file")),
    );
    let why = "it is tracked, so git shows it; remove it from the history, or allow it";
    names
        .into_iter()
        .map(|name| control(format!("read {name}")).is(Status::Unenforceable, why))
        .collect()
}

fn context(policy: &Policy) -> Option<Finding> {
    let control =
        Control::new(Layer::Instructions, "context", "each mapped document or skill exists");
    let dead: Vec<_> = policy.dead_guides().map(|guide| format!("`{}`", guide.name())).collect();
    policy.trusted().any(|file| !file.context.is_empty()).then(|| match dead.as_slice() {
        [] => control.is(Status::Verified, "no link is dead"),
        _ => control.is(Status::Failed, format!("missing: {}", dead.join(", "))),
    })
}
