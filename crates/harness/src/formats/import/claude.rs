//! Claude Code's settings. Any deny wins, then any ask, then any allow.

use serde_json::Value;
use toprope_core::ActionKind::{
    Edit, Glob, Grep, Mcp, Network, Read, Shell, Skill, Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::pattern::wildcard_matches;
use toprope_core::{ActionKind, Effect, Profile};
use toprope_policy::DraftRule;

use super::{Document, Finding, FormatError, Importer, Place, with_any_arguments};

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

const MODES: [(&str, Profile); 7] = [
    ("default", Profile::Guided),
    ("manual", Profile::Guided),
    ("acceptEdits", Profile::Guided),
    ("auto", Profile::Guided),
    ("plan", Profile::Observer),
    ("dontAsk", Profile::Guided),
    ("bypassPermissions", Profile::Isolated),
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
    pub(super) fn claude(&mut self, document: &Document) -> Result<(), FormatError> {
        if !document.value.is_null() && serde_json::from_str::<Value>(&document.text).is_err() {
            let why = "Claude Code takes no comments or trailing commas, and so ignores this file";
            self.report.add(Finding::Note, document.path.display().to_string(), why);
        }
        let permissions = document.table(&document.value, "permissions")?;
        let own_folder = self.host.folder("CLAUDE_CONFIG_DIR", ".claude");
        let is_users = self.host.cwd.join(&document.path).parent() == Some(&own_folder);
        for effect in [Effect::Allow, Effect::Ask, Effect::Deny] {
            for written in document.strings(permissions, effect.into())? {
                self.claude_rule(written.trim(), effect, if is_users { "~/.claude" } else { "" });
            }
        }
        if let Some(mode) = permissions.get("defaultMode") {
            if mode == "dontAsk" {
                self.never_asks(format!("defaultMode = {mode}"));
            }
            self.choose_mode("defaultMode", mode, &MODES);
        }
        if permissions["disableBypassPermissionsMode"] == "disable" {
            let place = Place {
                is_policy: true,
                ..Place::by_effect("disableBypassPermissionsMode", Effect::Deny)
            };
            self.add(&place, DraftRule::new(ActionKind::ProfileUse, "isolated", Effect::Deny));
            self.draft.profile = self.draft.profile.filter(|profile| *profile != Profile::Isolated);
        }
        document
            .strings(permissions, "additionalDirectories")?
            .into_iter()
            .for_each(|path| self.open_for_writing(path));
        self.other_keys(&document.value, "", "permissions sandbox");
        self.other_keys(
            permissions,
            "permissions.",
            "allow ask deny defaultMode additionalDirectories disableBypassPermissionsMode",
        );
        self.claude_sandbox(document)
    }

    fn claude_sandbox(&mut self, document: &Document) -> Result<(), FormatError> {
        let sandbox = document.table(&document.value, "sandbox")?;
        let (files, network) =
            (document.table(sandbox, "filesystem")?, document.table(sandbox, "network")?);
        let lists = [
            (files, "denyRead", Read, Effect::Deny),
            (files, "denyWrite", Edit, Effect::Deny),
            (network, "allowedDomains", Network, Effect::Allow),
            (network, "deniedDomains", Network, Effect::Deny),
        ];
        for (table, key, action, effect) in lists {
            for item in document.strings(table, key)? {
                // Here one slash is the system's root.
                let resource = if item.starts_with('/') && !item.starts_with("//") {
                    format!("/{item}")
                } else {
                    item.into()
                };
                self.add(
                    &Place::by_effect(format!("{key} {item}"), effect),
                    DraftRule::new(action, resource, effect),
                );
            }
        }
        document
            .strings(files, "allowWrite")?
            .into_iter()
            .for_each(|path| self.open_for_writing(path));
        self.draft
            .sandbox_read
            .extend(document.strings(files, "allowRead")?.into_iter().map(String::from));
        self.other_keys(sandbox, "sandbox.", "filesystem network");
        self.other_keys(files, "sandbox.filesystem.", "denyRead denyWrite allowRead allowWrite");
        self.other_keys(network, "sandbox.network.", "allowedDomains deniedDomains");
        Ok(())
    }

    /// `root` is where a path that starts with one slash starts.
    fn claude_rule(&mut self, written: &str, effect: Effect, root: &str) {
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
