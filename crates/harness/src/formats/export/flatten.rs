//! All layers of a policy as one list in which the last match wins.

use std::collections::BTreeSet;

use strum::VariantArray;
use toprope_core::ActionKind::{Edit, Network, Shell, Webfetch};
use toprope_core::{ActionKind, Effect, Profile};
use toprope_policy::{DraftRule, Rule};

use super::super::order::{only_restricting, pruned, strictest};
use super::Exporter;

impl Exporter<'_> {
    /// The agents that have rules of their own, but for the one that `--agent` chose.
    pub(super) fn agent_names(&self) -> BTreeSet<String> {
        let names = self.policy.files().flat_map(|file| file.agents.keys());
        names.filter(|name| Some(name.as_str()) != self.policy.agent()).cloned().collect()
    }

    /// The rules for tools, as `agent` meets them. `with_policies` takes in `tool.use` policies too.
    pub(super) fn tool_rules(
        &mut self,
        agent: Option<&str>,
        with_policies: bool,
    ) -> Vec<DraftRule> {
        let mut lists = Vec::new();
        for layer in self.policy.layers() {
            let permissions = self.drafts(&layer.permissions, agent);
            lists.push(if layer.trusted { permissions } else { only_restricting(permissions) });
            if with_policies {
                lists.push(only_restricting(
                    self.drafts(&layer.policies, agent).into_iter().filter(is_for_tools).collect(),
                ));
            }
            lists.push(
                [self.drafts(&layer.forbidden, None), self.drafts(&layer.protected, None)].concat(),
            );
        }
        // Fetching a page is a connection too.
        let pages = lists.iter().map(|rules| rules.iter().filter_map(as_page).collect());
        lists.extend(pages.collect::<Vec<_>>());
        if self.chosen_profile() == Some(Profile::Observer) {
            lists.push(vec![DraftRule::new(Edit, "*", Effect::Deny)]);
        }
        self.join(lists)
    }

    /// The `policies` for the session's agent that `wanted` picks.
    pub(super) fn policies(&mut self, wanted: fn(&DraftRule) -> bool) -> Vec<DraftRule> {
        let own =
            |rules| only_restricting(self.drafts(rules, None).into_iter().filter(wanted).collect());
        self.join(self.policy.layers().iter().map(|layer| own(&layer.policies)).collect())
    }

    /// What to do with a command that no rule names, in a format whose default is to run it.
    pub(super) fn baseline(&self) -> Option<DraftRule> {
        let asks = matches!(self.chosen_profile()?, Profile::Guided | Profile::Isolated);
        Some(DraftRule::new(Shell, "*", if asks { Effect::Ask } else { Effect::Deny }))
    }

    fn join(&mut self, lists: Vec<Vec<DraftRule>>) -> Vec<DraftRule> {
        lists
            .into_iter()
            .filter(|list| !list.is_empty())
            .fold(Vec::new(), |all, list| pruned(strictest(all, list, &mut self.report)))
    }

    fn drafts(&self, rules: &[Rule], agent: Option<&str>) -> Vec<DraftRule> {
        let owners =
            [None].into_iter().chain([self.policy.agent(), agent].into_iter().flatten().map(Some));
        let applying = owners
            .flat_map(|owner| rules.iter().filter(move |rule| rule.agent.as_deref() == owner));
        applying
            .map(DraftRule::from)
            .flat_map(|rule| if rule.is_bare() { vec![rule] } else { by_action(rule) })
            .collect()
    }
}

/// A rule for `*` once for each action.
pub fn by_action(rule: DraftRule) -> Vec<DraftRule> {
    let kinds = ActionKind::VARIANTS
        .iter()
        .filter(|kind| rule.action.map_or(!kind.is_policy(), |own| own == **kind));
    kinds
        .map(|kind| DraftRule { action: Some(*kind), ..rule.clone() })
        .filter(|rule| rule.fault().is_none())
        .collect()
}

pub fn is_for_tools(rule: &DraftRule) -> bool {
    !rule.action.is_some_and(ActionKind::is_policy)
}

/// Whether it only leaves to the profile what no agent has rules for.
pub fn is_neutral(rule: &DraftRule) -> bool {
    matches!(rule.action, Some(Network | ActionKind::Host)) && rule.is_bare() && !rule.restricts()
}

fn as_page(rule: &DraftRule) -> Option<DraftRule> {
    let address = rule.resource.strip_prefix("GET ").unwrap_or(&rule.resource);
    let bears_on_pages = rule.action == Some(Network)
        && !address.contains(' ')
        && (rule.restricts() || !rule.is_bare());
    bears_on_pages.then(|| DraftRule {
        action: Some(Webfetch),
        resource: address.into(),
        ..rule.clone()
    })
}
