//! Gemini CLI's policy files.

use serde_json::{Value, json};
use toprope_core::ActionKind::{
    Edit, Glob, Grep, Mcp, Read, Shell, Skill, Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::{ActionKind, Effect};
use toprope_policy::DraftRule;

use super::super::globs::Flat;
use super::super::order::pruned;
use super::flatten::{is_for_tools, is_neutral};
use super::{Exporter, FormatError};

/// Above the rules that Gemini CLI makes from `settings.json`, and below its exclusion of MCP servers.
const PRIORITIES: std::ops::Range<usize> = 401..900;

/// Each action's tools, and the argument that is its resource.
const TOOLS: [(ActionKind, &[&str], &str); 9] = [
    (Shell, &["run_shell_command"], "command"),
    (Read, &["read_file"], "file_path"),
    (Edit, &["write_file", "replace"], "file_path"),
    (Glob, &["glob", "list_directory"], "dir_path"),
    (Grep, &["grep_search"], "dir_path"),
    (Webfetch, &["web_fetch"], ""),
    (Websearch, &["google_web_search"], "query"),
    (Subagent, &["invoke_agent"], "agent_name"),
    (Skill, &["activate_skill"], "name"),
];

impl Exporter<'_> {
    pub(super) fn gemini(&mut self) -> Result<String, FormatError> {
        // Gemini CLI asks about commands by itself.
        let baseline = self.baseline().filter(|rule| rule.effect == Effect::Deny);
        let general = pruned(baseline.into_iter().chain(self.tool_rules(None, true)).collect());
        let mut rules: Vec<_> = general.iter().map(|rule| (None, rule.clone())).collect();
        for name in self.agent_names() {
            let own = self.tool_rules(Some(&name), true);
            let own =
                pruned(super::super::order::strictest(general.clone(), own, &mut self.report));
            let mut shared = general.iter();
            let differing =
                own.into_iter().skip_while(|rule| shared.any(|general| general == rule));
            rules.extend(differing.map(|rule| (Some(name.clone()), rule)));
        }
        self.policies(|rule| !is_for_tools(rule)).iter().for_each(|rule| self.cannot_say(rule));

        let (mut tables, mut priorities, mut last) = (Vec::new(), PRIORITIES, None);
        for (agent, rule) in rules {
            let Some(mut table) = self.gemini_match(&rule) else {
                if !is_neutral(&rule) {
                    self.cannot_say(&rule);
                }
                continue;
            };
            let priority = match last {
                Some((effect, priority)) if effect == rule.effect => priority,
                _ => priorities.next().ok_or(FormatError::TooManyPriorities)?,
            };
            last = Some((rule.effect, priority));
            table["decision"] =
                if rule.effect == Effect::Ask { "ask_user" } else { rule.effect.into() }.into();
            table["priority"] = priority.into();
            let optional = [
                ("subagent", agent),
                ("denyMessage", rule.reason.filter(|_| rule.effect == Effect::Deny)),
            ];
            optional
                .into_iter()
                .filter(|(_, text)| text.is_some())
                .for_each(|(key, text)| table[key] = text.into());
            tables.push(table);
        }
        Ok(format!(
            "# Exported by toprope.\n{}",
            toml::to_string(&json!({"rule": tables})).unwrap_or_default()
        ))
    }

    /// The fields that say which calls a rule is for.
    fn gemini_match(&mut self, rule: &DraftRule) -> Option<Value> {
        let resource = rule.resource.as_str();
        let is_literal = |text: &str| !text.contains(['*', '?']);
        let (kind, tools, key) = match rule.action {
            None => return Some(json!({"toolName": "*"})),
            Some(Tool) => return is_literal(resource).then(|| json!({"toolName": resource})),
            Some(Mcp) => {
                let (server, tool) = resource.split_once(':').unwrap_or((resource, "*"));
                let is_plain = |name: &str| name == "*" || is_literal(name);
                return (is_plain(server) && is_plain(tool))
                    .then(|| json!({"toolName": tool, "mcpName": server}));
            }
            Some(kind) => TOOLS.iter().find(|(action, ..)| *action == kind)?,
        };
        let mut table =
            json!({"toolName": if let [tool] = tools { json!(tool) } else { json!(tools) }});
        // A command may hold quotes, which a restriction must see past.
        let any = if *kind == Shell && rule.restricts() { ".*" } else { "[^\"]*" };
        let flat = Flat::of(rule);
        let either = |trim: fn(&str) -> &str| {
            format!(
                "({})",
                flat.patterns
                    .iter()
                    .map(|pattern| regex(trim(pattern), any))
                    .collect::<Vec<_>>()
                    .join("|")
            )
        };
        let (field, value) = match (kind, resource.strip_suffix(" *")) {
            _ if rule.is_bare() => return Some(table),
            (Shell, _) if resource.contains(['|', ';', '&']) && !rule.restricts() => return None,
            (Shell, Some(prefix)) if is_literal(prefix) => ("commandPrefix", prefix.into()),
            (Shell, _) => ("commandRegex", either(|pattern| pattern) + "\""),
            // The addresses stand in a prompt, where an allowed one could be beside any other.
            (Webfetch, _) if !rule.restricts() => return None,
            (Webfetch, _) => ("argsPattern", either(|pattern| pattern)),
            // A path may be given from the project or from the system's root.
            _ if kind.takes_path() && rule.restricts() => {
                if flat.patterns.iter().all(|pattern| !pattern.starts_with('*')) {
                    self.widened(rule, "the path is matched in any folder");
                }
                (
                    "argsPattern",
                    format!(
                        "\"{key}\":\"(|[^\"]*/){}\"",
                        either(|pattern| pattern.trim_start_matches(['~', '/']))
                    ),
                )
            }
            _ => ("argsPattern", format!("\"{key}\":\"{}\"", either(|pattern| pattern))),
        };
        if flat.wider || (kind.takes_path() && !rule.restricts()) {
            self.widened(
                rule,
                "a path is matched as text, in which a wildcard also matches `/` and `..`",
            );
        }
        table[field] = value.into();
        Some(table)
    }
}

/// Flat wildcards as a regular expression over JSON text.
fn regex(pattern: &str, any: &str) -> String {
    let encoded = json!(pattern).to_string();
    let spelled = encoded[1..encoded.len() - 1].chars().map(|character| match character {
        '*' => any.into(),
        '?' => ".".into(),
        _ if "\\.+()[]{}|^$".contains(character) => format!("\\{character}"),
        _ => character.to_string(),
    });
    spelled.collect()
}
