//! Tools that the provider runs on its own side, where no hook or proxy sees what they reach.

use serde_json::Value;
use toprope_core::{ActionKind, Refusal};

use crate::judge::Judge;

/// Takes the closed ones out of a request, and says whether there were any.
pub fn restrict(judge: &Judge<'_>, request: &mut Value) -> Result<bool, Refusal> {
    let rules = &judge.config.rules;
    // With a Google login the request is wrapped.
    let request = if request["request"].is_object() { &mut request["request"] } else { request };
    let Some(request) = request.as_object_mut() else { return Ok(false) };
    let fields = request.len();
    request.retain(|key, _| kind_of_name(key).is_none_or(|kind| rules.opens_web_tool(kind, false)));
    let changed = request.len() < fields;
    let Some(Value::Array(tools)) = request.get_mut("tools") else { return Ok(changed) };
    let alone = tools.iter().all(|tool| kinds(tool).next().is_some());
    let closed = |tool: &Value| kinds(tool).find(|&kind| !rules.opens_web_tool(kind, alone));
    match tools.iter().find_map(closed) {
        None => Ok(changed),
        Some(kind) if alone => Err(Refusal {
            rule: kind.to_string(),
            why: format!(
                "the policy limits `{kind}`, and the provider's own tool cannot be held to that"
            ),
        }),
        Some(_) => {
            tools.retain(|tool| closed(tool).is_none());
            Ok(true)
        }
    }
}

/// Anthropic and OpenAI name a tool in `type`, and Gemini by a key.
fn kinds(tool: &Value) -> impl Iterator<Item = ActionKind> {
    let keys = tool.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    tool["type"].as_str().into_iter().chain(keys).filter_map(kind_of_name)
}

fn kind_of_name(name: &str) -> Option<ActionKind> {
    let name = name.replace('_', "").to_ascii_lowercase();
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if begins(&["websearch", "googlesearch"]) {
        Some(ActionKind::Websearch)
    } else {
        // A remote MCP server is a URL that the provider calls.
        begins(&["webfetch", "urlcontext", "mcp"]).then_some(ActionKind::Webfetch)
    }
}
