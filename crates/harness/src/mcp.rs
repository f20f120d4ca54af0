//! The MCP servers that the user had given an agent, for the gateway to run in its place.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use toprope_core::mcp::{McpServer, relay_command};

use crate::hook::text;
use crate::settings::{self, entries, string_entries, strings};
use crate::{Error, Harness, Host};

/// How long an agent waits for a server to start, which may take a download or a question.
pub(crate) const SERVER_START: Duration = Duration::from_secs(600);

impl Harness {
    /// The enabled servers in the user's settings. They may hold secrets, so the session's copy leaves them out.
    /// A repository's own servers are not among them: the agent starts those inside the sandbox.
    pub fn user_servers(self, host: &Host) -> Result<Vec<(String, McpServer)>, Error> {
        let table = self.agent().mcp_servers(host)?;
        let enabled = entries(&table)
            .filter(|(_, server)| server["enabled"] != false && server["disabled"] != true);
        Ok(enabled
            .filter_map(|(name, server)| Some((name.clone(), read_server(server)?)))
            .collect())
    }
}

/// The five formats differ only in what they call each field.
fn read_server(server: &Value) -> Option<McpServer> {
    let table = |keys: [&str; 2]| -> BTreeMap<_, _> {
        keys.iter()
            .flat_map(|key| string_entries(&server[key]))
            .map(|(name, value)| (name, respell(&value)))
            .collect()
    };
    let reference = |variable: &str| format!("${{{variable}}}");
    let mut found = if let Some(url) = text(server, "httpUrl").or_else(|| text(server, "url")) {
        let mut headers = table(["headers", "http_headers"]);
        headers.extend(
            string_entries(&server["env_http_headers"])
                .map(|(name, variable)| (name, reference(&variable))),
        );
        headers.extend(
            text(server, "bearer_token_env_var").map(|variable| {
                ("Authorization".into(), format!("Bearer {}", reference(&variable)))
            }),
        );
        McpServer::http(respell(&url), headers)
    } else {
        let words = server["command"]
            .as_str()
            .into_iter()
            .chain(strings(&server["command"]))
            .chain(strings(&server["args"]));
        let mut env = table(["env", "environment"]);
        env.extend(
            strings(&server["env_vars"]).map(|name| (name.into(), reference(&format!("{name}:-")))),
        );
        McpServer::stdio(
            Some(words.map(respell).collect::<Vec<_>>()).filter(|words| !words.is_empty())?,
            env,
        )
    };
    found.tools = strings(&server["enabled_tools"])
        .chain(strings(&server["includeTools"]))
        .map(String::from)
        .collect();
    Some(found)
}

/// Writes OpenCode's `{env:NAME}` and Gemini CLI's `$NAME` as `${NAME}`.
fn respell(text: &str) -> String {
    match text.rsplit_once('$') {
        Some((head, name))
            if !name.is_empty()
                && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) =>
        {
            format!("{head}${{{name}}}")
        }
        _ => text.replace("{env:", "${"),
    }
}

/// The settings by which an agent reaches `server` through the gateway, with `more` that are the agent's own.
pub(crate) fn relay_entry(server: &str, more: Value) -> Value {
    let [program, args @ ..] = relay_command(server);
    let mut entry = json!({"command": program, "args": args});
    settings::merge(&mut entry, more);
    entry
}
