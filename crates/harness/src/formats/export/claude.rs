//! Claude Code's settings.

use serde_json::json;
use toprope_core::ActionKind::{
    Edit, Glob, Grep, Mcp, Network, Read, Shell, Skill, Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::{Effect, Profile};
use toprope_policy::DraftRule;

use super::super::globs::{choices, split_anchor};
use super::flatten::{by_action, is_for_tools};
use super::{Exporter, Finding, cite};
use crate::settings::{extend, set};

impl Exporter<'_> {
    pub(super) fn claude(&mut self) -> String {
        let mut rules: Vec<_> =
            self.tool_rules(None, true).into_iter().flat_map(by_action).collect();
        rules = super::super::order::pruned(rules);
        // Claude Code asks about these by itself, and a rule that said so would outrank every allowance.
        let has_allowance = |rule: &DraftRule| {
            rules.iter().any(|other| other.action == rule.action && !other.restricts())
        };
        let (implied, rules): (Vec<_>, Vec<_>) = rules.iter().cloned().partition(|rule| {
            rule.is_bare()
                && rule.effect == Effect::Ask
                && matches!(rule.action, Some(Shell | Edit | Webfetch | Mcp))
                && has_allowance(rule)
        });
        for rule in &implied {
            self.report.add(
                Finding::Looser,
                cite(rule),
                "left to Claude Code's own prompts, which skip commands that only read",
            );
        }
        self.report_exceptions(&rules);
        let mut settings = json!({"permissions": {}});
        for rule in &rules {
            if rule.action == Some(Network) {
                self.claude_network(rule, &mut settings);
            } else if let Some(written) = self.claude_rule(rule) {
                extend(&mut settings, &["permissions", rule.effect.into()], written);
            }
        }
        if let Some(profile) = self.chosen_profile() {
            let mode = match profile {
                Profile::Observer => "plan",
                Profile::Bounded => "dontAsk",
                _ if implied.iter().any(|rule| rule.action == Some(Edit)) => "default",
                Profile::Guided | Profile::Isolated => "acceptEdits",
            };
            set(&mut settings, &["permissions", "defaultMode"], mode);
        }
        self.policies(|rule| !is_for_tools(rule)).iter().for_each(|rule| self.cannot_say(rule));
        self.omit_agents();
        format!("{settings:#}\n")
    }

    fn claude_network(&mut self, rule: &DraftRule, settings: &mut serde_json::Value) {
        if rule.effect == Effect::Ask || rule.resource.contains([' ', '/', ':']) || rule.is_bare() {
            return self.cannot_say(rule);
        }
        if rule.restricts() {
            self.report.add(
                Finding::Looser,
                cite(rule),
                "it binds commands only if `sandbox.enabled` is set",
            );
        }
        let list = if rule.restricts() { "deniedDomains" } else { "allowedDomains" };
        extend(settings, &["sandbox", "network", list], [rule.resource.as_str()]);
    }

    fn claude_rule(&mut self, rule: &DraftRule) -> Option<Vec<String>> {
        let resource = rule.resource.as_str();
        let call = |tool: &str, argument: &str| {
            if rule.is_bare() { tool.into() } else { format!("{tool}({argument})") }
        };
        let written = match rule.action? {
            Shell if resource.contains(['?', '|', ';', '&']) => None,
            Shell => Some(vec![call(
                "Bash",
                &resource
                    .strip_suffix(":*")
                    .map_or_else(|| resource.into(), |start| format!("{start}:**")),
            )]),
            // Without a path, a name stands for that one tool.
            Edit if rule.is_bare() => {
                Some(["Edit", "Write", "NotebookEdit"].map(String::from).into())
            }
            action @ (Read | Edit) => {
                let tool = if action == Read { "Read" } else { "Edit" };
                if action == Read && rule.effect == Effect::Deny {
                    self.report.add(
                        Finding::Stricter,
                        cite(rule),
                        "Claude Code also refuses to edit what it may not read",
                    );
                }
                Some(
                    choices(resource)
                        .iter()
                        .map(|choice| call(tool, &path_pattern(choice)))
                        .collect(),
                )
            }
            Glob if rule.is_bare() => Some(vec!["Glob".into()]),
            Grep if rule.is_bare() => Some(vec!["Grep".into()]),
            Websearch if rule.is_bare() => Some(vec!["WebSearch".into()]),
            Webfetch => {
                self.whole_host(rule).map(|host| vec![call("WebFetch", &format!("domain:{host}"))])
            }
            Subagent => Some(vec![call("Agent", resource)]),
            Skill => Some(vec![call("Skill", resource)]),
            Mcp if rule.restricts() || !resource.split(':').next()?.contains('*') => {
                Some(vec![format!("mcp__{}", resource.replacen(':', "__", 1))])
            }
            Tool if !resource.contains('*') => Some(vec![resource.into()]),
            _ => None,
        };
        if written.is_none() {
            self.cannot_say(rule);
        }
        written
    }

    /// The host of a `webfetch` rule, unless the whole host is more than the rule allows.
    fn whole_host<'r>(&mut self, rule: &'r DraftRule) -> Option<&'r str> {
        let address = rule.resource.rsplit("://").next()?;
        let (authority, path) = address.split_once('/').unwrap_or((address, "*"));
        let host = authority.split(':').next()?;
        if path != "*" || host != authority {
            if !rule.restricts() || host.chars().all(|c| c == '*') {
                return None;
            }
            self.widened(rule, "Claude Code matches a page by its host alone");
        }
        Some(host)
    }
}

/// In Claude Code a name with no slash, or one folder's name, matches at any depth unless a slash comes first.
fn path_pattern(pattern: &str) -> String {
    match split_anchor(pattern) {
        (_, "") => "/**".into(),
        (false, body)
            if pattern.starts_with(['.', '/'])
                && !body.starts_with(['/', '~'])
                && !body.trim_end_matches("/**").contains('/')
                && body != pattern =>
        {
            format!("/{body}")
        }
        _ => pattern.into(),
    }
}
