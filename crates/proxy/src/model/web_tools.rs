//! Tools that the provider runs on its own side, where no hook or proxy sees what they reach.

use serde_json::{Map, Value};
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
    let is_closed = |tool: &Value| kinds(tool).any(|kind| !rules.opens_web_tool(kind, false));
    let changed = (request.len() < fields) | restrict_conversation(request, is_closed);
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

/// OpenAI's input items can hold lists of tools, and Anthropic's blocks one each.
fn restrict_conversation(
    request: &mut Map<String, Value>,
    is_closed: impl Fn(&Value) -> bool,
) -> bool {
    let mut changed = false;
    for (turns, list, tool) in [("input", "tools", ""), ("messages", "content", "/tool/definition")]
    {
        let turns = request.get_mut(turns).and_then(Value::as_array_mut).into_iter().flatten();
        for list in turns.filter_map(|turn| turn.get_mut(list)?.as_array_mut()) {
            let length = list.len();
            list.retain(|item| !item.pointer(tool).is_some_and(&is_closed));
            changed |= list.len() < length;
        }
    }
    changed
}

/// Anthropic and OpenAI name a tool in `type`, and Gemini by a key.
fn kinds(tool: &Value) -> impl Iterator<Item = ActionKind> {
    let keys = tool.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    // OpenAI's hosted shell and interpreter reach the hosts that the request lists.
    let is_online = ["container", "environment"]
        .iter()
        .any(|place| tool[place]["network_policy"]["type"] == "allowlist");
    let named = tool["type"].as_str().into_iter().chain(keys).filter_map(kind_of_name);
    named.chain(is_online.then_some(ActionKind::Webfetch))
}

fn kind_of_name(name: &str) -> Option<ActionKind> {
    let name = name.replace('_', "").to_ascii_lowercase();
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if begins(&[
        "websearch",
        "googlesearch",
        "enterprisewebsearch",
        "exaaisearch",
        "parallelaisearch",
    ]) {
        Some(ActionKind::Websearch)
    } else {
        // A remote MCP server is a URL that the provider calls.
        begins(&["webfetch", "urlcontext", "mcp"]).then_some(ActionKind::Webfetch)
    }
}
