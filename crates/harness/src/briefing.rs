//! What an agent is told of its session before it starts.

use toprope_core::{Effect, Layer, Profile, Scope, ScopeMode};
use toprope_policy::{Policy, Rule};

/// The briefing is in every request, so a long list is cut. The refusals tell the rest.
const LONGEST_LIST: usize = 20;

pub fn briefing(policy: &Policy, scope: &Scope, goal: Option<&str>) -> String {
    let mut lines = vec![
        "You work in a toprope session: a sandbox that holds a policy. Work as usual.".to_owned(),
        profile(policy.profile()).into(),
        "The user's credentials, other projects and secret files are not here. Any key that you see is a placeholder.".into(),
    ];
    lines.extend(goal.map(|goal| format!("The goal: {goal}")));
    let mut list = |heading: &str, items: Vec<String>| {
        let more = items
            .len()
            .checked_sub(LONGEST_LIST)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more"));
        if !items.is_empty() {
            lines.push(format!(
                "{heading}: {}.",
                items.into_iter().take(LONGEST_LIST).chain(more).collect::<Vec<_>>().join("; ")
            ));
        }
    };
    let quoted = |texts: &[String]| texts.iter().map(|text| format!("`{text}`")).collect();
    if scope.mode != ScopeMode::Off {
        list("Change only these paths", quoted(&scope.allow));
        list("Do not change these paths", quoted(&scope.block));
    }
    let applies = |rule: &&Rule| {
        rule.layer != Layer::Builtin
            && rule.agent.as_deref().is_none_or(|agent| policy.agent() == Some(agent))
    };
    let rules = |effect| {
        policy.rules().filter(applies).filter(|rule| rule.effect == effect).map(describe).collect()
    };
    list("Denied", rules(Effect::Deny));
    list("A person is asked first, and you wait", rules(Effect::Ask));
    list("Allowed, also as exceptions to those", rules(Effect::Allow));
    list(
        "Must pass before the work leaves",
        policy.tests().iter().map(|test| format!("`{test}`")).collect(),
    );
    lines.push(
        "A refusal is a decision, not an obstacle. Do not look for another route: tell the user which step you propose, and \
         leave it to them."
            .into(),
    );
    lines.join("\n")
}

fn describe(rule: &Rule) -> String {
    match &rule.reason {
        Some(reason) => format!("`{}` ({reason})", rule.name()),
        None => format!("`{}`", rule.name()),
    }
}

fn profile(profile: Profile) -> &'static str {
    match profile {
        Profile::Observer => {
            "You can only read: the project is read-only, and there is no network."
        }
        Profile::Guided => {
            "Edit, build, test and commit freely. Destroying work, adding dependencies, pushing, publishing, touching \
             infrastructure and reaching a new host each wait for a person: just run the command."
        }
        Profile::Bounded => {
            "Edit, build, test and commit freely, with well-known programs. There is no network, and you cannot destroy work, \
             add dependencies, push or touch infrastructure."
        }
        Profile::Isolated => {
            "Do as you like in this copy of the project, and read from the public internet. You cannot push, publish or touch \
             infrastructure."
        }
    }
}
