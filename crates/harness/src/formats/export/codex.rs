//! Codex's `.rules`, for commands, and its `config.toml`, for paths and hosts.

use serde_json::{Value, json};
use toprope_core::ActionKind::{Edit, Network, Read, Shell, Websearch};
use toprope_core::{Effect, Profile};
use toprope_policy::DraftRule;

use super::super::globs::{choices, split_anchor};
use super::super::order::pruned;
use super::flatten::{by_action, is_for_tools};
use super::{Exporter, Finding, cite};
use crate::settings::{entry, set};

const PROFILE: &str = "toprope";

impl Exporter<'_> {
    /// The rules for commands, and the others.
    fn codex_lists(&mut self) -> (Vec<DraftRule>, Vec<DraftRule>) {
        self.policies(|rule| !is_for_tools(rule)).iter().for_each(|rule| self.cannot_say(rule));
        self.omit_agents();
        let rules = pruned(self.tool_rules(None, true).into_iter().flat_map(by_action).collect());
        rules.into_iter().partition(|rule| rule.action == Some(Shell))
    }

    pub(super) fn codex_rules(&mut self) -> String {
        let (commands, others) = self.codex_lists();
        others.iter().for_each(|rule| {
            self.omit(
                rule,
                "a rules file holds only commands; `export codex --config` gives paths and hosts",
            )
        });
        let named: Vec<_> = commands.iter().filter(|rule| !rule.is_bare()).cloned().collect();
        self.report_exceptions(&named);
        let lines = commands.iter().filter_map(|rule| self.prefix_rule(rule));
        format!("# Exported by toprope.\n{}", lines.collect::<String>())
    }

    fn prefix_rule(&mut self, rule: &DraftRule) -> Option<String> {
        if !rule.restricts() {
            self.omit(rule, "Codex would run an allowed command outside its sandbox");
            return None;
        }
        let prefix = rule.resource.trim_end_matches('*');
        let words: Vec<_> = prefix.split_whitespace().collect();
        let literal =
            words.iter().take_while(|word| !word.contains(['*', '?', '|', ';', '&', '>'])).count();
        let mut decision = if rule.effect == Effect::Deny { "forbidden" } else { "prompt" };
        if literal == 0 {
            self.omit(rule, "a Codex rule starts with a program's name");
            return None;
        } else if literal < words.len() {
            decision = "prompt";
            let finding =
                if rule.effect == Effect::Deny { Finding::Looser } else { Finding::Stricter };
            self.report.add(finding, cite(rule), "Codex has no wildcards, so it asks about all that starts with the words before the first");
        } else if prefix == rule.resource {
            self.widened(rule, "a Codex rule also matches with further arguments");
        } else if !prefix.ends_with(' ') {
            self.report.add(
                Finding::Looser,
                cite(rule),
                "Codex matches whole words, so a longer last word escapes",
            );
        }
        let pattern: Vec<_> = words[..literal].iter().map(|word| json!(word).to_string()).collect();
        let justification = rule
            .reason
            .iter()
            .filter(|reason| !reason.trim().is_empty())
            .map(|reason| format!(", justification = {}", json!(reason)));
        Some(format!(
            "prefix_rule(pattern = [{}], decision = \"{decision}\"{})\n",
            pattern.join(", "),
            justification.collect::<String>()
        ))
    }

    pub(super) fn codex_config(&mut self) -> String {
        let (commands, others) = self.codex_lists();
        commands.iter().for_each(|rule| {
            self.omit(rule, "commands go in a rules file, which `export codex` gives")
        });
        let profile = self.policy.profile();
        let asks = matches!(profile, Profile::Guided | Profile::Isolated);
        let base = if profile == Profile::Observer { ":read-only" } else { ":workspace" };
        let mut config = json!({"approval_policy": if asks { "on-request" } else { "never" }, "default_permissions": PROFILE});
        let mut own = json!({"extends": base});
        let (paths, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|rule| matches!(rule.action, Some(Read | Edit)));
        self.report_exceptions(&paths);
        paths.iter().for_each(|rule| self.codex_path(rule, &mut own));
        for rule in others {
            match rule.action {
                Some(Network)
                    if rule.effect != Effect::Ask
                        && !rule.is_bare()
                        && !rule.resource.contains([' ', '/', ':']) =>
                {
                    set(&mut own, &["network", "domains", &rule.resource], rule.effect.to_string());
                    set(&mut own, &["network", "enabled"], true);
                    set(&mut config, &["features", "network_proxy"], true);
                }
                Some(Websearch) if rule.restricts() && rule.is_bare() => {
                    set(&mut config, &["web_search"], "disabled")
                }
                _ => self.cannot_say(&rule),
            }
        }
        set(&mut config, &["permissions", PROFILE], own);
        format!("# Exported by toprope.\n{}", toml::to_string(&config).unwrap_or_default())
    }

    fn codex_path(&mut self, rule: &DraftRule, profile: &mut Value) {
        for choice in choices(&rule.resource) {
            let (floats, body) = split_anchor(if rule.is_bare() { "." } else { &choice });
            let body = body.trim_end_matches("/**").trim_end_matches('/');
            let path = if floats {
                format!("**/{body}")
            } else if body.is_empty() {
                ".".into()
            } else {
                body.into()
            };
            let (is_read, is_glob) = (rule.action == Some(Read), path.contains(['*', '?', '[']));
            if !rule.restricts() {
                return self.omit(rule, "Codex's base profile decides what is open");
            } else if !is_read && is_glob {
                self.report.add(
                    Finding::Looser,
                    cite(rule),
                    "Codex cannot make a glob read-only, so only a top-level file of that name is",
                );
                if body.contains(['*', '?', '[']) {
                    continue;
                }
            } else if is_glob {
                self.report.add(
                    Finding::Looser,
                    cite(rule),
                    "on Linux, Codex denies only the files that match when it starts",
                );
            }
            if rule.effect == Effect::Ask {
                self.report.add(
                    Finding::Stricter,
                    cite(rule),
                    "Codex cannot ask about a path, so it is denied",
                );
            }
            let path = if is_read || !is_glob { path.as_str() } else { body };
            let keys: &[&str] = if path.starts_with(['/', '~']) {
                &["filesystem", path]
            } else {
                &["filesystem", ":workspace_roots", path]
            };
            let access = entry(profile, keys);
            if *access != "deny" {
                *access = if is_read { "deny" } else { "read" }.into();
            }
        }
    }
}
