//! Categories of question: the profile's topics, and the actions.

use toprope_core::{Action, ActionKind, Decision, Effect, Layer};

use super::judge::Judge;
use super::profiles::Topic;
use crate::file::Reviewer;
use crate::{Context, Policy};

pub(crate) fn check_category(name: &str) -> Result<(), &'static str> {
    match name.parse::<Topic>().is_ok() || name.parse::<ActionKind>().is_ok() {
        true => Ok(()),
        false => Err(
            "this is no category of question\nhelp: use an action such as `network` or `mcp`, or one of \
                      `destroy`, `install`, `publish`, `remote`, `infrastructure`, `outside-project`, `credential`",
        ),
    }
}

fn is_in(category: &str, verdict: &Decision, asked: &Action) -> bool {
    let topic = verdict.rule.split_once(": ").filter(|_| verdict.layer == Layer::Profile);
    category.parse() == Ok(asked.kind)
        || topic.is_some_and(|(_, topic)| topic.eq_ignore_ascii_case(category))
}

/// The reviewer that may answer all that an action asks, if there is one.
pub fn reviewer_for<'p>(
    policy: &'p Policy,
    action: &Action,
    context: &Context,
) -> Option<&'p Reviewer> {
    let mut reviewers = policy
        .layers
        .iter()
        .filter(|layer| layer.trusted)
        .filter_map(|layer| Some((layer.layer, layer.file.reviewer.as_ref()?.get_ref())));
    let found = reviewers.find(|&(layer, reviewer)| {
        let decision = Judge::run(policy, context, |judge| {
            judge.reviewer = Some((layer, reviewer));
            judge.action(action.kind, &action.resource);
        });
        decision.effect == Effect::Allow
    });
    found.map(|(_, reviewer)| reviewer)
}

impl Judge<'_> {
    /// A verdict that asks, once its category is taken into account.
    pub(super) fn by_category(&self, verdict: Decision, asked: &Action) -> Decision {
        for layer in self.policy.layers.iter().filter(|layer| layer.trusted) {
            if let Some(category) =
                layer.file.refuse.iter().find(|category| is_in(category.get_ref(), &verdict, asked))
            {
                let reason = format!("{}, and such questions are refused", verdict.reason);
                return Decision::new(
                    Effect::Deny,
                    layer.layer,
                    format!("refuse {}", category.get_ref()),
                    reason,
                );
            }
        }
        // An answer about these would open a path, lend a credential or run a program outside the sandbox.
        let widens = asked.kind.takes_path()
            || asked.kind == ActionKind::Host
            || is_in("credential", &verdict, asked);
        // A layer's reviewer cannot answer for a layer before it.
        let is_reviewed = self.reviewer.is_some_and(|(layer, reviewer)| {
            layer <= verdict.layer
                && reviewer.answers.iter().any(|category| is_in(category, &verdict, asked))
        });
        if is_reviewed && !widens { Decision { effect: Effect::Allow, ..verdict } } else { verdict }
    }
}
