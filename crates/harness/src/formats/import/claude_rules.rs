//! One rule of Claude Code's, such as `Bash(git push:*)`.

use toprope_core::ActionKind::{
    Edit, Glob, Grep, Mcp, Read, Shell, Skill, Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::pattern::wildcard_matches;
use toprope_core::{ActionKind, Effect};
use toprope_policy::DraftRule;

use super::{Finding, Importer, Place, with_any_arguments};

const TOOLS: [(&str, ActionKind); 13] = [
    ("Bash", Shell),
    ("Read", Read),
    ("Edit", Edit),
    ("Write", Edit),
    ("MultiEdit", Edit),
    ("NotebookEdit", Edit),
    ("Glob", Glob),
    ("Grep", Grep),
    ("WebFetch", Webfetch),
    ("WebSearch", Websearch),
    ("Agent", Subagent),
    ("Task", Subagent),
    ("Skill", Skill),
];

/// Input fields that a rule can put a condition on, as in `Agent(model:opus)`.
const PARAMETERS: [&str; 6] = [
    "dangerouslyDisableSandbox",
    "description",
    "isolation",
    "model",
    "run_in_background",
    "timeout",
];

impl Importer<'_> {
    /// `root` is where a path that starts with one slash starts.
    pub(super) fn claude_rule(&mut self, written: &str, effect: Effect, root: &str) {
        let place = Place::by_effect(written, effect);
        let called = written.strip_suffix(')').and_then(|call| call.split_once('('));
        let (tool, argument) = called.unwrap_or((written, ""));
        let argument = argument.replace("\\(", "(").replace("\\)", ")");
        let argument = if matches!(argument.as_str(), "" | "domain:*") { "*" } else { &argument };
        let rule = |action, resource: &str| DraftRule::new(action, resource, effect);

        if let Some((name, action)) = TOOLS
            .iter()
            .find(|(name, _)| *name != tool && name.eq_ignore_ascii_case(tool.trim_end()))
        {
            return self.dead(
                written,
                &format!("the tool is named exactly `{name}`"),
                [rule(Some(*action), &argument.replace(":*", " *"))],
            );
        }
        if tool.contains([' ', '(']) {
            let (tool, argument) = written.split_once([' ', '(']).unwrap_or_default();
            let meant = action_of(tool).map(|action| rule(Some(action), argument));
            return self.dead(
                written,
                "it is not written as `Tool(pattern)`, so it names no tool",
                meant,
            );
        }
        if let Some(name) =
            tool.strip_prefix("mcp__").filter(|name| *name != "*" || effect != Effect::Allow)
        {
            if argument != "*" && effect == Effect::Allow {
                return self.dead(
                    written,
                    "only deny and ask take a condition on a parameter",
                    None,
                );
            } else if argument != "*" {
                self.report.add(
                    Finding::Stricter,
                    written,
                    "the condition is left out, so the rule is for every call of the tool",
                );
            }
            let resource = match name.split_once("__") {
                Some((server, tool)) => format!("{server}:{tool}"),
                None if name.ends_with('*') => name.into(),
                None => format!("{name}:*"),
            };
            return self.add(&place, rule(Some(Mcp), &resource));
        }
        match action_of(tool) {
            _ if tool.contains('*') && effect == Effect::Allow => {
                self.dead(written, "only deny and ask take a wildcard in a tool's name", None)
            }
            _ if tool == "*" => self.add(&place, rule(None, "*")),
            None if argument != "*" => {
                self.omit(written, effect, "toprope judges this tool by its name alone")
            }
            None => {
                let built_in = TOOLS.iter().filter(|(name, _)| wildcard_matches(tool, name));
                built_in.for_each(|(_, action)| self.add(&place, rule(Some(*action), "*")));
                self.add(&place, rule(Some(Tool), tool));
            }
            Some(action) if argument == "*" => self.add(&place, rule(Some(action), "*")),
            Some(_)
                if argument
                    .split_once(':')
                    .is_some_and(|(field, _)| PARAMETERS.contains(&field))
                    && tool != "Skill"
                    && !argument.ends_with(":*") =>
            {
                self.omit(written, effect, "a rule cannot put a condition on a tool's parameter");
            }
            Some(Shell) => match argument
                .strip_suffix(":*")
                .map_or_else(|| argument.into(), with_any_arguments)
            {
                pattern if pattern.contains(":* ") && !argument.ends_with(":*") => {
                    self.dead(
                        written,
                        "`:*` is special only at the end",
                        [rule(Some(Shell), &pattern.replace(":* ", " * "))],
                    );
                }
                pattern => match pattern.strip_prefix("command:") {
                    Some(meant) => self.dead(
                        written,
                        "a tool's main field cannot be matched by name",
                        [rule(Some(Shell), meant)],
                    ),
                    None => self.add(&place, rule(Some(Shell), &pattern)),
                },
            },
            Some(action) if matches!(tool, "Read" | "Edit") => {
                if ["/Users/", "/home/", "/etc/", "/tmp/", "/var/"]
                    .iter()
                    .any(|start| argument.starts_with(start))
                {
                    self.report.add(
                        Finding::Narrow,
                        written,
                        "in Claude Code one slash is not the system's root; two are",
                    );
                }
                let pattern = path_pattern(argument, effect, root);
                self.add(&place, rule(Some(action), &pattern));
                if action == Read && effect == Effect::Deny {
                    self.add(&place, rule(Some(Edit), &pattern));
                }
            }
            Some(action) if action.takes_path() => {
                let meant = rule(
                    Some(if action == Edit { Edit } else { Read }),
                    &path_pattern(argument, effect, root),
                );
                self.dead(written, "only `Read` and `Edit` take a path", [meant]);
            }
            Some(Webfetch) => match argument.strip_prefix("domain:") {
                Some(host) => self.add(&place, rule(Some(Webfetch), &host.to_lowercase())),
                None => self.dead(
                    written,
                    "`WebFetch` takes only `domain:HOST`",
                    [rule(Some(Webfetch), argument)],
                ),
            },
            Some(Skill) => {
                let name = argument
                    .strip_suffix(" *")
                    .map_or_else(|| argument.replace(":*", "*"), String::from);
                self.add(&place, rule(Some(Skill), &name));
            }
            Some(action) => self.add(&place, rule(Some(action), argument)),
        }
    }
}

fn action_of(tool: &str) -> Option<ActionKind> {
    TOOLS.iter().find(|(name, _)| *name == tool).map(|(_, action)| *action)
}

fn path_pattern(written: &str, effect: Effect, root: &str) -> String {
    let path = written.strip_prefix("./").unwrap_or(written).replace('{', "\\{");
    match path.strip_suffix("/**") {
        _ if path.starts_with('/') && !path.starts_with("//") => format!("{root}{path}"),
        // As a restriction, one folder's name matches at any depth.
        Some(folder)
            if effect != Effect::Allow
                && !folder.contains('/')
                && !matches!(folder, "~" | "**" | "..") =>
        {
            format!("**/{path}")
        }
        _ => path,
    }
}
