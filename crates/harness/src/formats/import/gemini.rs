//! Gemini CLI's policy files. The highest priority wins, and among equals the first rule.

use serde_json::Value;
use toprope_core::ActionKind::{
    Edit, Glob, Grep, Mcp, Read, Shell, Skill, Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::{ActionKind, Effect};
use toprope_policy::DraftRule;

use super::super::globs::path_from_flat;
use super::regex::Wildcards;
use super::{Document, Finding, FormatError, Importer, MAX_RULES, Place, with_any_arguments};

pub const SHELL_TOOL: &str = "run_shell_command";

/// Each tool's action, and the argument that is its resource.
const TOOLS: [(&str, ActionKind, &str); 14] = [
    (SHELL_TOOL, Shell, "command"),
    ("ShellTool", Shell, "command"),
    ("read_file", Read, "file_path"),
    ("read_many_files", Read, "include"),
    ("write_file", Edit, "file_path"),
    ("replace", Edit, "file_path"),
    ("glob", Glob, "dir_path"),
    ("list_directory", Glob, "dir_path"),
    ("grep_search", Grep, "dir_path"),
    ("search_file_content", Grep, "dir_path"),
    ("web_fetch", Webfetch, "prompt"),
    ("google_web_search", Websearch, "query"),
    ("invoke_agent", Subagent, "agent_name"),
    ("activate_skill", Skill, "name"),
];

const DECISIONS: [(&str, Effect); 3] =
    [("allow", Effect::Allow), ("ask_user", Effect::Ask), ("deny", Effect::Deny)];
const KEYS: &str = "toolName mcpName decision priority commandPrefix commandRegex argsPattern subagent modes interactive \
    toolAnnotations denyMessage deny_message";

impl Importer<'_> {
    pub(super) fn gemini_policy(&mut self, document: &Document) -> Result<(), FormatError> {
        self.ranks_agents = true;
        for (index, rule) in document.list(&document.value, "rule")?.iter().enumerate() {
            self.gemini_rule(document, index + 1, rule)?;
            self.other_keys(rule, "rule.", KEYS);
            if self.rules.len() > MAX_RULES {
                return Err(FormatError::TooManyRules);
            }
        }
        self.other_keys(&document.value, "", "rule");
        Ok(())
    }

    /// Where a rule of this priority stands: before the earlier rules that share it.
    pub(super) fn gemini_place(&self, written: String, priority: i64) -> Place {
        Place {
            written,
            rank: priority * 10 * MAX_RULES as i64 - self.rules.len() as i64,
            ..Place::default()
        }
    }

    fn gemini_rule(
        &mut self,
        document: &Document,
        number: usize,
        rule: &Value,
    ) -> Result<(), FormatError> {
        let (mut tools, prefixes) =
            (document.strings(rule, "toolName")?, document.strings(rule, "commandPrefix")?);
        let (command_regex, args_regex) =
            (rule["commandRegex"].as_str(), rule["argsPattern"].as_str());
        let written = format!(
            "rule {number}: {} {}",
            tools.join(", "),
            command_regex.or(args_regex).unwrap_or_default()
        );
        let written = written.trim_end();
        let priority = rule["priority"].as_i64().filter(|priority| (0..1000).contains(priority));
        if priority.is_none() || tools.is_empty() || rule["decision"] == "ask" {
            let why = "Gemini CLI skips the whole file, since each rule needs `toolName`, a `priority` of 0 to 999, and `ask_user` for `ask`";
            self.report.add(Finding::of_widening(rule["decision"] != "allow"), written, why);
        }
        let effect = if rule["decision"] == "ask" {
            Effect::Ask
        } else {
            document.word(&rule["decision"], "decision", &DECISIONS)?
        };
        if !self.gemini_conditions(document, rule, written, effect)? {
            return Ok(());
        }
        let is_for_commands = command_regex.is_some() || !prefixes.is_empty();
        if tools.is_empty() && !is_for_commands && rule.get("mcpName").is_none() {
            return Err(document.mistake(
                "rule",
                format!("rule {number} has no `toolName`"),
                "name its tools, or write `*` for all",
            ));
        } else if tools.is_empty() {
            tools.push(if is_for_commands { SHELL_TOOL } else { "*" });
        }
        let place = self.gemini_place(written.into(), priority.unwrap_or(0));
        let place = Place { agent: rule["subagent"].as_str().map(String::from), ..place };
        let reason =
            rule["denyMessage"].as_str().or(rule["deny_message"].as_str()).map(String::from);
        for tool in tools {
            let (whole, key) = whole_tool(tool, rule["mcpName"].as_str(), effect);
            let made = |resource: &String| {
                let resource = if whole.action.is_some_and(ActionKind::takes_path) {
                    path_pattern(resource)
                } else {
                    resource.clone()
                };
                DraftRule { resource, reason: reason.clone(), ..whole.clone() }
            };
            let on_command = command_regex
                .filter(|_| key == "command")
                .map(|regex| format!("\"command\":\"(?:{regex})"));
            match on_command
                .as_deref()
                .or(command_regex)
                .or(args_regex)
                .map(|regex| Wildcards::of(regex, key))
            {
                found if is_for_commands && key != "command" => {
                    let meant = found
                        .flatten()
                        .filter(|_| !key.is_empty())
                        .map(|found| [found.patterns, found.anchored].concat());
                    self.dead(
                        written,
                        "only `run_shell_command` has a command to match",
                        meant.iter().flatten().map(made),
                    );
                }
                None if is_for_commands => {
                    for prefix in &prefixes {
                        let place =
                            Place { written: format!("{written} {prefix}"), ..place.clone() };
                        match prefix.strip_suffix(['*', ' ']) {
                            Some(meant) => self.dead(
                                &place.written,
                                "a prefix is literal, and must end a word",
                                [made(&with_any_arguments(meant))],
                            ),
                            None => self
                                .add(&place, made(&with_any_arguments(&prefix.replace('*', "?")))),
                        }
                    }
                }
                None => self.add(&place, DraftRule { reason: reason.clone(), ..whole.clone() }),
                Some(None) => {
                    self.omit(written, effect, "the regular expression cannot be read as wildcards")
                }
                Some(Some(found)) if (found.wider || key.is_empty()) && effect == Effect::Allow => {
                    self.omit(
                        written,
                        effect,
                        "wildcards would allow more than the regular expression does",
                    );
                }
                Some(Some(_)) if key.is_empty() => {
                    self.report.add(
                        Finding::Stricter,
                        written,
                        "the condition is left out, so the rule is for every call of the tool",
                    );
                    self.add(&place, DraftRule { reason: reason.clone(), ..whole.clone() });
                }
                Some(Some(found)) => {
                    if found.patterns.is_empty() {
                        self.dead(
                            written,
                            "`^` and `$` refer to the JSON text of all arguments",
                            found.anchored.iter().map(made),
                        );
                    } else if found.wider {
                        self.report.add(
                            Finding::Stricter,
                            written,
                            "wildcards match more than the regular expression does",
                        );
                    }
                    found.patterns.iter().for_each(|pattern| self.add(&place, made(pattern)));
                }
            }
        }
        Ok(())
    }

    /// Whether to take a rule, given the conditions that a policy cannot say.
    fn gemini_conditions(
        &mut self,
        document: &Document,
        rule: &Value,
        written: &str,
        effect: Effect,
    ) -> Result<bool, FormatError> {
        let (modes, restricts) = (document.strings(rule, "modes")?, effect != Effect::Allow);
        let in_some_modes = !modes.is_empty() && !modes.contains(&"default");
        if modes == ["plan"] || (in_some_modes && !restricts) {
            self.report.add(Finding::LeftOut, written, "it is not for the default approval mode");
            return Ok(false);
        }
        if rule.get("toolAnnotations").is_some() {
            self.omit(written, effect, "a rule cannot match a tool's annotations");
            return Ok(false);
        }
        if in_some_modes || rule.get("interactive").is_some() {
            self.report.add(
                Finding::of_widening(restricts),
                written,
                "`modes` and `interactive` are left out, so the rule always applies",
            );
        }
        Ok(true)
    }
}

/// The rule for every call of a tool, and the argument that is its resource, if one is.
pub fn whole_tool(tool: &str, server: Option<&str>, effect: Effect) -> (DraftRule, &'static str) {
    if let Some((_, action, key)) =
        TOOLS.iter().find(|(name, ..)| *name == tool && server.is_none())
    {
        return (DraftRule::new(*action, "*", effect), key);
    }
    let rule = match (server, tool.strip_prefix("mcp_")) {
        (Some("*"), _) if tool == "*" => DraftRule::new(Mcp, "*", effect),
        (Some(server), _) => DraftRule::new(Mcp, format!("{server}:{tool}"), effect),
        (None, Some(name)) => DraftRule::new(Mcp, name.replacen('_', ":", 1), effect),
        (None, None) if tool == "*" => DraftRule::new(None, "*", effect),
        (None, None) => DraftRule::new(Tool, tool, effect),
    };
    (rule, "")
}

/// The model gives a path as absolute or as relative, so a folder above the project may be what `*/` matched.
fn path_pattern(flat: &str) -> String {
    match flat.strip_prefix("*/") {
        Some(rest) => format!("**/{}", path_from_flat(rest).trim_start_matches("./")),
        None => path_from_flat(flat),
    }
}
