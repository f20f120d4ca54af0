//! OpenCode's configuration, V1 and V2. The last match wins, and `*` crosses `/`.

use serde_json::Value;
use toprope_core::ActionKind::{
    Edit, ExternalDirectory, Glob, Grep, IntegrationUse, Mcp, ProviderUse, Read, Shell, Skill,
    Subagent, Tool, Webfetch, Websearch,
};
use toprope_core::pattern::wildcard_matches;
use toprope_core::{ActionKind, Effect};
use toprope_policy::DraftRule;

use super::super::globs::path_from_flat;
use super::{Document, Finding, FormatError, Importer, Place};
use crate::settings::entries;

const EFFECTS: [(&str, Effect); 3] =
    [("allow", Effect::Allow), ("ask", Effect::Ask), ("deny", Effect::Deny)];

const ACTIONS: [(&str, ActionKind); 10] = [
    ("shell", Shell),
    ("read", Read),
    ("edit", Edit),
    ("glob", Glob),
    ("grep", Grep),
    ("webfetch", Webfetch),
    ("websearch", Websearch),
    ("subagent", Subagent),
    ("skill", Skill),
    ("external_directory", ExternalDirectory),
];

const OLDER_NAMES: [(&str, &str); 2] = [("bash", "shell"), ("task", "subagent")];
const EDITING_TOOLS: [&str; 4] = ["write", "patch", "apply_patch", "multiedit"];
/// These are kept by name, so that they survive an export.
const UNJUDGED: [&str; 8] =
    ["codesearch", "doom_loop", "execute", "list", "lsp", "question", "todoread", "todowrite"];

/// One table of rules: the file's own, or an agent's.
struct Scope<'a> {
    document: &'a Document,
    is_v2: bool,
    agent: Option<&'a str>,
}

impl Scope<'_> {
    fn place(&self, action: &str, resource: &str, is_policy: bool) -> Place {
        let of_agent = self.agent.map(|name| format!(" (agent {name})")).unwrap_or_default();
        Place {
            written: format!("{action} {resource}{of_agent}"),
            rank: 0,
            agent: self.agent.map(String::from),
            is_policy,
        }
    }

    fn fields<'v>(
        &self,
        rule: &'v Value,
        list: &str,
    ) -> Result<(&'v str, &'v str, Effect), FormatError> {
        let Some((action, resource)) = rule["action"].as_str().zip(rule["resource"].as_str())
        else {
            let word = rule["resource"].as_str().unwrap_or(list);
            return Err(self.document.mistake(
                word,
                format!("a rule of `{list}` is incomplete: {rule}"),
                "give it `action`, `resource` and `effect`",
            ));
        };
        Ok((action, resource, self.document.word(&rule["effect"], "effect", &EFFECTS)?))
    }
}

impl Importer<'_> {
    pub(super) fn opencode(&mut self, document: &Document, is_v2: bool) -> Result<(), FormatError> {
        let (config, general) = (&document.value, Scope { document, is_v2, agent: None });
        self.opencode_rules(&general, config)?;
        for key in ["mode", "agent", "agents"] {
            for (name, agent) in entries(document.table(config, key)?) {
                self.opencode_rules(&Scope { agent: Some(name), ..general }, agent)?;
                self.other_keys(agent, &format!("{key}.*."), "tools permission permissions");
            }
        }
        let provider = |name, effect| {
            (general.place("provider", name, true), DraftRule::new(ProviderUse, name, effect))
        };
        let enabled = document
            .strings(config, "enabled_providers")?
            .into_iter()
            .map(|name| provider(name, Effect::Allow));
        let disabled = document
            .strings(config, "disabled_providers")?
            .into_iter()
            .map(|name| provider(name, Effect::Deny));
        let others = config.get("enabled_providers").map(|_| provider("*", Effect::Deny));
        others
            .into_iter()
            .chain(enabled)
            .chain(disabled)
            .for_each(|(place, rule)| self.add(&place, rule));
        for rule in [
            document.list(&config["experimental"], "policies")?,
            document.list(config, "policies")?,
        ]
        .into_iter()
        .flatten()
        {
            self.opencode_policy(&general, rule)?;
        }
        let known = "tools permission permissions mode agent agents enabled_providers disabled_providers policies experimental";
        self.other_keys(config, "", known);
        self.other_keys(&config["experimental"], "experimental.", "policies");
        Ok(())
    }

    fn opencode_rules(&mut self, scope: &Scope, table: &Value) -> Result<(), FormatError> {
        let document = scope.document;
        for (tool, enabled) in entries(document.table(table, "tools")?) {
            let tool =
                if EDITING_TOOLS.contains(&tool.as_str()) { "edit" } else { newer_name(tool) };
            self.opencode_rule(
                scope,
                tool,
                "*",
                if enabled == false { Effect::Deny } else { Effect::Allow },
                false,
            );
        }
        for (key, patterns) in by_pattern(&table["permission"]) {
            let tool =
                if scope.is_v2 && EDITING_TOOLS.contains(&key) { "edit" } else { newer_name(key) };
            for (pattern, effect) in by_pattern(patterns) {
                self.opencode_rule(
                    scope,
                    tool,
                    pattern,
                    document.word(effect, key, &EFFECTS)?,
                    false,
                );
            }
        }
        for rule in document.list(table, "permissions")? {
            let (action, resource, effect) = scope.fields(rule, "permissions")?;
            self.other_keys(rule, "permissions[].", "action resource effect");
            self.opencode_rule(scope, action, resource, effect, false);
        }
        Ok(())
    }

    fn opencode_policy(&mut self, scope: &Scope, rule: &Value) -> Result<(), FormatError> {
        let (action, resource, effect) = scope.fields(rule, "policies")?;
        let place = scope.place(action, resource, true);
        match action {
            _ if effect == Effect::Ask => self.dead(&place.written, "a policy cannot ask", None),
            "tool.use" | "permission" => {
                let (tool, resource) = resource.split_once(':').unwrap_or((resource, "*"));
                self.opencode_rule(scope, tool, resource, effect, true);
            }
            "mcp.use" | "skill.use" | "plugin.use" => {
                self.add(
                    &place,
                    DraftRule::new(IntegrationUse, action.replace(".use", ":") + resource, effect),
                );
            }
            "provider.use" | "model.use" | "integration.use" => {
                self.add(&place, DraftRule::new(action.parse().ok(), resource, effect))
            }
            _ => self.omit(&place.written, effect, "toprope has no such policy action"),
        }
        Ok(())
    }

    fn opencode_rule(
        &mut self,
        scope: &Scope,
        action: &str,
        resource: &str,
        effect: Effect,
        is_policy: bool,
    ) {
        let place = scope.place(action, resource, is_policy);
        let is_bare = resource.chars().all(|c| c == '*');
        if action == "*" && is_bare {
            return self.add(&place, DraftRule::new(None, "*", effect));
        }
        let meant = if EDITING_TOOLS.contains(&action) { "edit" } else { newer_name(action) };
        let kinds = ACTIONS.iter().filter(|(name, _)| wildcard_matches(meant, name));
        for (_, kind) in kinds.clone() {
            let mut rule = DraftRule::new(*kind, if is_bare { "*" } else { resource }, effect);
            let from_home = resource
                .strip_prefix("$HOME")
                .map_or_else(|| resource.into(), |rest| format!("~{rest}"));
            if kind.takes_path() {
                rule.resource = path_from_flat(&from_home);
            }
            match kind {
                _ if meant != action => self.dead(
                    &place.written,
                    &format!("no tool checks this action; it is called `{meant}`"),
                    [rule],
                ),
                Glob | Grep if !is_bare => self.omit(
                    &place.written,
                    effect,
                    "OpenCode matches what is searched for, and toprope where",
                ),
                Read | Edit if !scope.is_v2 && from_home.starts_with(['/', '~']) => {
                    self.dead(
                        &place.written,
                        "V1 compares `read` and `edit` with a relative path",
                        [rule],
                    );
                }
                _ => {
                    if kind.takes_path() && rule.restricts() && resource.starts_with("**/") {
                        self.report.add(
                            Finding::Narrow,
                            &place.written,
                            "in OpenCode `**/` needs a folder, so the top-level file escapes",
                        );
                    }
                    self.add(&place, rule);
                }
            }
        }
        if kinds.count() == 0 || action.contains('*') {
            self.opencode_tool(scope, &place, action, is_bare, effect);
        }
    }

    /// An MCP tool is named `SERVER_TOOL`; any other is a plugin's or OpenCode's own.
    fn opencode_tool(
        &mut self,
        scope: &Scope,
        place: &Place,
        name: &str,
        is_bare: bool,
        effect: Effect,
    ) {
        if !is_bare {
            return self.omit(
                &place.written,
                effect,
                "toprope judges other tools by their name alone",
            );
        }
        let mcp = &scope.document.value["mcp"];
        let servers = entries(mcp.get("servers").unwrap_or(mcp)).map(|(server, _)| server.as_str());
        let listed = servers
            .filter_map(|server| Some((server, name.strip_prefix(server)?.strip_prefix('_')?)))
            .max();
        if UNJUDGED.contains(&name) {
            if effect != Effect::Allow {
                self.report.add(
                    Finding::Note,
                    &place.written,
                    "kept for `export`; toprope does not judge this by name",
                );
            }
        } else if let Some((server, tool)) = listed.or(name.split_once('_')) {
            self.add(place, DraftRule::new(Mcp, format!("{server}:{tool}"), effect));
        } else if name.ends_with('*') {
            self.add(place, DraftRule::new(Mcp, name, effect));
        }
        if listed.is_none() {
            self.add(place, DraftRule::new(Tool, name, effect));
        }
    }
}

fn newer_name(tool: &str) -> &str {
    OLDER_NAMES.iter().find(|(older, _)| *older == tool).map_or(tool, |(_, newer)| newer)
}

/// A table's entries. Anything else stands for `{"*": it}`.
fn by_pattern(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let whole = (!value.is_object() && !value.is_null()).then_some(("*", value));
    entries(value).map(|(key, value)| (key.as_str(), value)).chain(whole)
}
