//! An MCP server as a policy, or an agent's own settings, describe it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The server of the tools that toprope itself gives an agent.
pub const OWN_SERVER: &str = "toprope";

/// The command by which an agent reaches a server through the gateway, over stdio.
pub fn relay_command(server: &str) -> [&str; 3] {
    [crate::INSIDE_BINARY, "mcp", server]
}

/// An MCP server that the gateway runs. `command`, `url`, `env` and `headers` may hold `${VARIABLE}`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with `command` or `url`")]
pub struct McpServer {
    /// The words of a command that speaks MCP on stdio.
    pub command: Option<Vec<String>>,
    /// Variables for `command`.
    pub env: BTreeMap<String, String>,
    /// Whether `command` runs inside the sandbox. By default it does if it names the project's files.
    pub sandbox: Option<bool>,
    /// A Streamable HTTP endpoint.
    pub url: Option<String>,
    /// Headers for `url`.
    pub headers: BTreeMap<String, String>,
    /// How long the server may stay silent on a request. The default is 120.
    pub timeout_seconds: Option<NonZeroU32>,
    /// The only tools that are shown and callable.
    pub tools: Vec<String>,
    /// Limits on a tool's arguments, by its name.
    pub bounds: BTreeMap<String, Bound>,
    #[serde(skip)]
    later_bounds: Vec<(String, Bound)>,
}

/// What a tool may be called with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `allow`")]
pub struct Bound {
    /// Each permitted argument: a value or pattern, a list of alternatives, or a table of fields.
    pub allow: Map<String, Value>,
    /// The dotted paths in `allow` that a call may leave out.
    #[serde(default)]
    pub optional: Vec<String>,
    pub readback: Option<Readback>,
}

/// A read before and after a write. A value `$arguments.PATH` or `$before.PATH` stands for what is there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `tool` and `expect`")]
pub struct Readback {
    /// The tool that reads the state. It need not be in the catalog.
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// The fields of the state that the write sets, and their new values.
    pub expect: Map<String, Value>,
    /// Patterns for the dotted paths of the state that may change freely.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// The call that a person is offered after any other change.
    pub recover: Option<Recovery>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `tool`")]
pub struct Recovery {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

impl McpServer {
    pub fn stdio(command: Vec<String>, env: BTreeMap<String, String>) -> Self {
        Self { command: Some(command), env, ..Self::default() }
    }

    pub fn http(url: String, headers: BTreeMap<String, String>) -> Self {
        Self { url: Some(url), headers, ..Self::default() }
    }

    /// Every layer's bound on a tool. A call must pass them all.
    pub fn bounds_on<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Bound> {
        let later = self.later_bounds.iter().filter(move |(name, _)| name == tool);
        self.bounds.get(tool).into_iter().chain(later.map(|(_, bound)| bound))
    }

    /// Applies a later layer's table of the same name, which can only take away.
    pub fn narrow(&mut self, later: &Self) {
        self.tools.retain(|tool| later.tools.contains(tool));
        for (tool, bound) in &later.bounds {
            let own = self.bounds.get(tool).and_then(|own| own.readback.as_ref());
            // A readback makes calls of its own, which the earlier layer never allowed.
            if bound.readback.is_some() && bound.readback.as_ref() != own {
                self.tools.retain(|listed| listed != tool);
            }
            self.later_bounds.push((tool.clone(), bound.clone()));
        }
    }

    /// Finds what the types alone let through.
    pub fn validate(&self, name: &str) -> Result<(), &'static str> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        let is_web =
            |url: &str| ["http://", "https://", "${"].iter().any(|start| url.starts_with(start));
        let fault = match (&self.command, &self.url) {
            _ if name == OWN_SERVER => "the name `toprope` is taken\nhelp: give the server another",
            _ if name.is_empty() || name.contains("__") || !name.chars().all(is_plain) => {
                "agents cannot use this server name\nhelp: keep to letters, digits, `-` and single `_`"
            }
            (Some(_), Some(_)) | (None, None) => {
                "an MCP server needs either `command` or `url`\nhelp: give exactly one of them"
            }
            (Some(words), _) if words.is_empty() => "`command` is empty\nhelp: list its words",
            (Some(_), _) if !self.headers.is_empty() => {
                "`headers` go with `url`\nhelp: pass values to a command in `env`"
            }
            (_, Some(url)) if !is_web(url) => {
                "`url` is not a web address\nhelp: start it with `https://` or `http://`"
            }
            (_, Some(_)) if !self.env.is_empty() || self.sandbox.is_some() => {
                "`env` and `sandbox` go with `command`\nhelp: pass values to a URL in `headers`"
            }
            _ if self.tools.iter().any(|tool| tool.contains('*')) => {
                "`tools` takes names, not patterns\nhelp: list each tool that the agent may call"
            }
            _ if self.bounds.keys().any(|tool| !self.tools.contains(tool)) => {
                "`bounds` names a tool that is not in `tools`\nhelp: spell it as `tools` does"
            }
            _ => return self.bounds.values().try_for_each(Bound::validate),
        };
        Err(fault)
    }
}

impl Bound {
    fn validate(&self) -> Result<(), &'static str> {
        if !self.optional.iter().all(|path| self.permits(path)) {
            return Err(
                "`optional` names an argument that is not in `allow`\nhelp: write its dotted path",
            );
        }
        let Some(readback) = &self.readback else { return Ok(()) };
        let recovery = readback.recover.iter().flat_map(|recover| recover.arguments.values());
        let later = readback.expect.values().chain(recovery);
        if readback.arguments.values().all(|value| self.can_fill(value, false))
            && later.into_iter().all(|value| self.can_fill(value, true))
        {
            return Ok(());
        }
        Err("a `$` value of the readback refers to nothing\n\
             help: write `$arguments.PATH` with a path in `allow`, or in `expect` and `recover` also `$before.PATH`")
    }

    fn can_fill(&self, template: &Value, knows_before: bool) -> bool {
        match (template, reference(template)) {
            (Value::Array(items), _) => items.iter().all(|item| self.can_fill(item, knows_before)),
            (Value::Object(fields), _) => {
                fields.values().all(|field| self.can_fill(field, knows_before))
            }
            (_, None) => true,
            (_, Some(path)) => match path.split_once('.').unwrap_or((path, "")) {
                ("arguments", rest) => rest.is_empty() || self.permits(rest),
                (root, _) => root == "before" && knows_before,
            },
        }
    }

    /// Whether a call may hold something at a dotted path.
    fn permits(&self, path: &str) -> bool {
        let mut fields = &self.allow;
        for name in path.split('.').filter(|name| name.parse::<usize>().is_err()) {
            match fields.get(name) {
                Some(Value::Object(inner)) => fields = inner,
                other => return other.is_some(),
            }
        }
        true
    }
}

/// The dotted path that a value such as `$arguments.id` refers to.
pub fn reference(template: &Value) -> Option<&str> {
    template.as_str()?.strip_prefix('$').filter(|path| path.starts_with(char::is_alphabetic))
}
