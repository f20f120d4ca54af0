//! OpenCode's configuration, V1 and V2.

use serde_json::{Value, json};
use toprope_core::ActionKind::{
    Edit, ExternalDirectory, Glob, Grep, IntegrationUse, Mcp, ProviderUse, Read, Shell, Skill,
    Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::Effect;
use toprope_policy::DraftRule;

use super::super::globs::Flat;
use super::super::order::pruned;
use super::flatten::{is_for_tools, is_neutral};
use super::{Exporter, Finding, cite};
use crate::Harness;
use crate::settings::{entry, extend, remove, set};

impl Exporter<'_> {
    pub(super) fn opencode(&mut self) -> String {
        let is_v2 = self.harness == Harness::Opencode2;
        let (agents, key) = if is_v2 { ("agents", "permissions") } else { ("agent", "permission") };
        let mut config = json!({"$schema": "https://opencode.ai/config.json"});
        let general = self.tool_rules(None, !is_v2);
        config[key] =
            self.permissions(&pruned(self.baseline().into_iter().chain(general.clone()).collect()));
        for name in self.agent_names() {
            // An agent's rules come after the general ones, so it needs only those from the first difference on.
            let has_policies = self
                .policy
                .files()
                .filter_map(|file| file.agents.get(&name))
                .any(|own| !own.policies.is_empty());
            let own = self.tool_rules(Some(&name), !is_v2 || has_policies);
            let mut shared = general.iter();
            let start =
                own.iter().take_while(|rule| shared.any(|general| general == *rule)).count();
            let overridden = own[start..].iter().any(|rule| !rule.restricts());
            if overridden && !general.is_empty() {
                self.report.add(
                    Finding::Looser,
                    format!("agents.{name}"),
                    "in OpenCode a subagent does not inherit its parent's limits",
                );
            }
            let rules = self.permissions(&own[start..]);
            set(&mut config, &[agents, &name, key], rules);
        }
        if is_v2 {
            self.policies_v2(&mut config)
        } else {
            self.providers_v1(&mut config)
        }
        format!("{config:#}\n")
    }

    fn permissions(&mut self, rules: &[DraftRule]) -> Value {
        let mut rules = rules.to_vec();
        // A tool's name with wildcards can match a built-in action too, whose own rules must then win.
        rules.sort_by_key(|rule| (rule.action.is_some(), !matches!(rule.action, Some(Mcp | Tool))));
        let is_v2 = self.harness == Harness::Opencode2;
        let mut written = if is_v2 { json!([]) } else { json!({}) };
        let mut spelled: Vec<_> = rules
            .iter()
            .filter_map(|rule| Some((self.opencode_rule(rule)?, rule.effect)))
            .collect();
        spelled.dedup();
        for ((action, resources), effect) in spelled {
            for resource in resources {
                if is_v2 {
                    extend(
                        &mut written,
                        &[],
                        [json!({"action": action, "resource": resource, "effect": effect})],
                    );
                } else {
                    let patterns = entry(&mut written, &[&action]);
                    remove(patterns, &resource);
                    set(patterns, &[&resource], effect.to_string());
                }
            }
        }
        // Some of V1's actions take only this short form.
        for patterns in written.as_object_mut().into_iter().flat_map(|table| table.values_mut()) {
            if patterns.as_object().is_some_and(|table| table.len() == 1 && table.contains_key("*"))
            {
                *patterns = patterns["*"].take();
            }
        }
        written
    }

    fn opencode_rule(&mut self, rule: &DraftRule) -> Option<(String, Vec<String>)> {
        let (is_v1, all) = (self.harness == Harness::Opencode, vec!["*".to_owned()]);
        let Flat { mut patterns, wider } = Flat::of(rule);
        let written = match rule.action {
            None => Some(("*".into(), all)),
            Some(Shell) if rule.resource.contains(['|', ';', '&']) => None,
            Some(Shell) => {
                Some((if is_v1 { "bash" } else { "shell" }.into(), vec![rule.resource.clone()]))
            }
            Some(Subagent) if is_v1 => Some(("task".into(), patterns)),
            Some(Mcp) if rule.is_bare() && rule.restricts() => {
                self.widened(rule, "OpenCode tells MCP tools only by the `_` in their names");
                Some(("*_*".into(), all))
            }
            Some(Mcp | Tool) if !rule.is_bare() => {
                patterns.first().map(|name| (name.replacen(':', "_", 1), all))
            }
            Some(Glob | Grep) if !rule.is_bare() => None,
            Some(Webfetch | Websearch) if is_v1 && !rule.is_bare() => None,
            Some(Read | Edit)
                if is_v1 && patterns.iter().any(|pattern| pattern.starts_with(['/', '~'])) =>
            {
                // V1 compares with the path from the project, which leaves it by `..`.
                self.report.add(
                    Finding::of_omitting(rule.restricts()),
                    cite(rule),
                    "V1 matches paths from the project, so this holds only in part",
                );
                patterns.iter_mut().for_each(|pattern| {
                    *pattern = format!("..*{}", pattern.trim_start_matches('~'))
                });
                return rule.restricts().then(|| (rule.action_name().into(), patterns));
            }
            Some(
                Read | Edit | Glob | Grep | ExternalDirectory | Webfetch | Websearch | Subagent
                | Skill,
            ) => Some((rule.action_name().into(), patterns)),
            Some(_) => None,
        };
        match &written {
            None if is_neutral(rule) => {}
            None => self.cannot_say(rule),
            Some(_) if wider => self.widened(rule, "in OpenCode `*` also matches `/`"),
            Some(_) => {}
        }
        written
    }

    fn policies_v2(&mut self, config: &mut Value) {
        for rule in self.policies(|_| true) {
            let (action, resources) = match rule.action {
                Some(kind @ (ProviderUse | IntegrationUse)) => {
                    (kind.into(), vec![rule.resource.clone()])
                }
                _ => match self.opencode_rule(&rule) {
                    Some((tool, resources)) => (
                        "tool.use",
                        resources.iter().map(|resource| format!("{tool}:{resource}")).collect(),
                    ),
                    None => continue,
                },
            };
            let policy =
                |resource| json!({"action": action, "resource": resource, "effect": rule.effect});
            extend(config, &["policies"], resources.into_iter().map(policy));
        }
    }

    fn providers_v1(&mut self, config: &mut Value) {
        for rule in self.policies(|rule| !is_for_tools(rule)) {
            let (is_provider, is_name) =
                (rule.action == Some(ProviderUse), !rule.resource.contains(['*', '?']));
            match rule.effect {
                Effect::Deny if is_provider && rule.is_bare() => {
                    config["enabled_providers"] = json!([])
                }
                Effect::Deny if is_provider && is_name => {
                    extend(config, &["disabled_providers"], [rule.resource])
                }
                Effect::Allow
                    if is_provider && is_name && config.get("enabled_providers").is_some() =>
                {
                    extend(config, &["enabled_providers"], [rule.resource]);
                }
                _ => self.cannot_say(&rule),
            }
        }
    }
}
