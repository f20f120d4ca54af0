//! Protections that seem to hold, and do not.

use toprope_core::ActionKind::{Edit, Read, Shell};
use toprope_core::{Action, ActionKind, Effect, Layer, Profile};
use toprope_harness::formats::{Kept, import, own_files};
use toprope_harness::{Harness, Host};
use toprope_policy::{Context, DraftRule, Policy, SessionLayer, Snapshot, Source, decide};

use super::{Checkup, Status, installed_agents};
use crate::{Survey, text_of};

const PROHIBITIONS: [&str; 6] =
    ["never ", "do not ", "don't ", "don’t ", "must not ", "not allowed to "];
/// What follows these is what to do in its place.
const TURNS: [&str; 8] = [". ", "; ", " instead", " without ", ", use ", " - ", " — ", " unless "];

fn effect(policy: &Policy, kind: ActionKind, resource: &str) -> Effect {
    decide(policy, &Action::new(kind, resource), &Context::new(policy.project())).effect
}

fn alone(policy: &Policy, text: String, session: SessionLayer) -> Snapshot {
    Snapshot {
        sources: vec![Source::trusted(Layer::User, "", text)],
        session,
        ..policy.snapshot().clone()
    }
}

pub fn plan_mode(policy: &Policy, host: &Host) -> Checkup {
    let mut agents = installed_agents(host);
    agents.extend(
        [Harness::Claude, Harness::Opencode]
            .into_iter()
            .filter(|agent| !own_files(*agent, host).is_empty()),
    );
    let keeps_shell = |agent: &Harness| {
        let files: Vec<_> =
            own_files(*agent, host).into_iter().map(|file| (file, Some(*agent))).collect();
        let draft = import(&files, host).ok()?.draft;
        let session = SessionLayer {
            agent: Some("plan".into()),
            profile: Some(Profile::Observer),
            ..SessionLayer::default()
        };
        if matches!(agent, Harness::Opencode | Harness::Opencode2) {
            let planning =
                Policy::without_profile(alone(policy, draft.to_string(), session)).ok()?;
            return (effect(&planning, Shell, "./any-script") == Effect::Allow)
                .then(|| "OpenCode's plan agent may run any command".into());
        }
        let observer = Policy::from_snapshot(alone(policy, String::new(), session)).ok()?;
        let mut allowed = draft
            .rules
            .permissions
            .iter()
            .filter(|rule| rule.action == Some(Shell) && !rule.restricts());
        let writing =
            allowed.find(|rule| effect(&observer, Shell, &sample(rule)) == Effect::Deny)?;
        (draft.profile == Some(Profile::Observer))
            .then(|| format!("{} plans with `{}` allowed", agent.title(), writing.resource))
    };
    let mut found: Vec<String> = agents.iter().filter_map(keeps_shell).collect();
    found.sort();
    found.dedup();
    let fix = "plan with `toprope run --profile observer`, in which the tree is read-only";
    Checkup::of(
        "plan mode",
        &found,
        ["it can still write through its shell", fix, "no plan mode was found to keep its shell"],
    )
}

/// Something that a rule matches.
fn sample(rule: &DraftRule) -> String {
    let resource = rule.resource.replace("**/", "").replace("**", "x").replace(['*', '?'], "x");
    match rule.action {
        Some(kind) if kind.takes_path() => resource.strip_prefix('/').unwrap_or(&resource).into(),
        _ => resource,
    }
}

pub fn tied_to_one_agent(policy: &Policy, host: &Host) -> Checkup {
    const CHECK: &str = "portable rules";
    let kept = match Kept::read(&Harness::WITH_OWN_FILES, host) {
        Ok(kept) => kept,
        Err(error) => {
            return Checkup::new(
                CHECK,
                Status::Unverified,
                error.to_string(),
                "correct the agent's file",
            );
        }
    };
    let is_missing = |rule: &&DraftRule| {
        rule.action.is_some_and(|kind| effect(policy, kind, &sample(rule)) < rule.effect)
    };
    let missing = kept.layers.iter().filter_map(|layer| {
        let names: Vec<_> =
            layer.draft.rules.permissions.iter().filter(is_missing).map(DraftRule::name).collect();
        Some(format!(
            "{} in {}, such as `{}`",
            toprope_core::text::count(names.len(), "rule"),
            layer.files,
            names.first()?
        ))
    });
    let fix =
        "`toprope import` prints them as a policy, which holds for every agent and inside scripts";
    Checkup::of(
        CHECK,
        &missing.collect::<Vec<_>>(),
        ["these bind only one agent", fix, "the policy covers what the agents' own files restrict"],
    )
}

pub fn only_in_prompts(policy: &Policy, survey: &Survey) -> Checkup {
    let mut found = Vec::new();
    for name in &survey.instructions {
        for (index, line) in text_of(&policy.project().join(name)).lines().enumerate() {
            let allowed = prohibited(line)
                .into_iter()
                .filter(|action| effect(policy, action.kind, &action.resource) == Effect::Allow);
            found.extend(allowed.map(|action| format!("{action} ({name}:{})", index + 1)));
        }
    }
    let fix =
        "a sentence stops nothing: add the path to `protected`, or the command to `forbidden`";
    Checkup::of(
        "instructions",
        &found,
        [
            "forbidden in words, and allowed by the policy",
            fix,
            "no prohibition was found that the policy allows",
        ],
    )
}

/// The commands and paths that a line forbids, where it sets them in backticks.
fn prohibited(line: &str) -> Vec<Action> {
    let lower = line.to_ascii_lowercase().replace("**", "  ");
    let Some(start) = PROHIBITIONS.iter().filter_map(|words| lower.find(words)).min() else {
        return Vec::new();
    };
    let end = TURNS
        .iter()
        .filter_map(|turn| lower[start..].find(turn))
        .min()
        .map_or(line.len(), |length| start + length);
    let verbs = lower[start..end].split('`').next().unwrap_or_default();
    let says = |words: &[&str]| words.iter().any(|word| verbs.contains(word));
    let quoted =
        line[start..end].split('`').skip(1).step_by(2).filter(|text| !text.trim().is_empty());
    let action = |text: &str| match text {
        _ if says(&["run", "execute"]) || (text.contains(' ') && says(&["use"])) => {
            Some(Action::new(Shell, text))
        }
        _ if !text.contains(['/', '.']) || text.contains([' ', '(']) => None,
        _ if says(&["edit", "modify", "change", "touch", "write", "delete", "remove"]) => {
            Some(Action::new(Edit, text))
        }
        _ => says(&["read", "open", "print"]).then(|| Action::new(Read, text)),
    };
    quoted.filter_map(action).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prohibition_is_read_up_to_its_alternative() {
        let cases = [
            (
                "- **NEVER** edit `db/schema.sql` or `vendor/`. Run `make schema`.",
                "edit db/schema.sql, edit vendor/",
            ),
            ("Don’t run `make reset`; use `make migrate`", "shell make reset"),
            ("Do not use `unwrap`, or change `self.state()`", ""),
            ("Run `cargo test` often", ""),
        ];
        for (line, expected) in cases {
            assert_eq!(
                prohibited(line).iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
                expected
            );
        }
    }
}
