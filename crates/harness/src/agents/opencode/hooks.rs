//! OpenCode's events and tools, as `plugin.js` passes them on.

use serde_json::{Value, json};
use toprope_core::Action;
use toprope_core::ActionKind::{Edit, Grep, Read, Shell, Skill, Subagent, Webfetch, Websearch};
use toprope_core::protocol::{HookEvent, HookReply};

use crate::Harness;
use crate::hook::{Hook, HookError, ToolInput, command_output, needs_approval, required, text};

/// Tools that touch only the conversation, or whose own calls are hooked in turn.
const HARMLESS: &str = "batch execute goal invalid list_mcp_resource_templates list_mcp_resources opencode_list_mcp_resources \
    opencode_models opencode_session_rename plan_enter plan_exit question todoread todowrite";

/// The plugin's source, which runs `program hook HARNESS`.
pub fn plugin(harness: Harness, program: &str) -> String {
    let entry = if harness == Harness::Opencode {
        "export const Toprope = v1(hook);"
    } else {
        "export default v2(hook);"
    };
    let command = json!([program, "hook", harness]);
    format!(
        "{}\nconst hook = connect({command});\n{entry}\n",
        include_str!("plugin.js").replace("export function", "function")
    )
}

pub fn parse(harness: Harness, input: &Value) -> Result<Option<Hook>, HookError> {
    let event = match input["event"].as_str() {
        Some("start") => HookEvent::Start,
        Some("prompt") => HookEvent::Prompt {
            text: text(input, "text").unwrap_or_default(),
            conversation: text(input, "sessionID"),
        },
        Some("idle") => HookEvent::TurnEnd,
        _ => tool_event(harness, input)?,
    };
    Ok(Some(Hook { event, name: String::new() }))
}

/// V2 has one event. V1 has `input` and `output`, and moves the arguments from one to the other after the call.
fn tool_event(harness: Harness, event: &Value) -> Result<HookEvent, HookError> {
    let (input, output) = (&event["input"], &event["output"]);
    let (name, id, args, outcome) = if event["tool"].is_string() {
        (
            required(event, "tool")?,
            text(event, "id"),
            input,
            event.get("status").map(|_| &event["result"]),
        )
    } else if let Some(args) = input.get("args") {
        (required(input, "tool")?, text(input, "callID"), args, Some(output))
    } else {
        (required(input, "tool")?, text(input, "callID"), &output["args"], None)
    };
    let mut tool = ToolInput::new(name, args, text(event, "cwd"));
    if matches!(name, "bash" | "shell") {
        tool = tool.working_in("workdir");
    }
    let actions = actions(harness, &tool, event["servers"].as_array())?;
    let call = tool.into_call(id, actions, text(event, "agent"));
    Ok(match outcome {
        None => HookEvent::BeforeTool(call),
        Some(outcome) => {
            let exited_badly = outcome["metadata"]["exit"].as_i64().is_some_and(|code| code != 0);
            let output = command_output(&call, [&outcome["output"], &event["error"]]);
            HookEvent::AfterTool {
                call,
                output,
                failed: exited_badly || event["status"] == "error",
            }
        }
    })
}

fn actions(
    harness: Harness,
    tool: &ToolInput,
    servers: Option<&Vec<Value>>,
) -> Result<Vec<Action>, HookError> {
    let by_version = |v1, v2| if harness == Harness::Opencode { v1 } else { v2 };
    let path = by_version("filePath", "path");
    match tool.name {
        "bash" | "shell" => tool.action(Shell, "command"),
        "tui_write_terminal" => tool.action(Shell, "text"),
        "read" => tool.action(Read, path),
        "write" | "edit" | "multiedit" => tool.action(Edit, path),
        "apply_patch" | "patch" => tool.patch("patchText"),
        "lsp" => tool.action_or(
            if is_query(required(tool.args, "operation")?) { Read } else { Edit },
            path,
            ".",
        ),
        "glob" | "list" => tool.glob("path"),
        "grep" => tool.action_or(Grep, "path", "."),
        "webfetch" => tool.action(Webfetch, "url"),
        "websearch" | "codesearch" => tool.action(Websearch, "query"),
        "task" | "subagent" => {
            tool.action_or(Subagent, by_version("subagent_type", "agent"), "general")
        }
        "skill" => tool.action(Skill, by_version("name", "id")),
        "read_mcp_resource" | "opencode_read_mcp_resource" => tool.mcp_resource(),
        name if HARMLESS.split(' ').any(|harmless| harmless == name) => Ok(Vec::new()),
        name => split_mcp(name, servers)
            .map_or_else(|| tool.other(), |(server, name)| ToolInput::mcp(server, name)),
    }
}

/// Any other operation of a language server counts as an edit.
fn is_query(operation: &str) -> bool {
    let queries = [
        "diagnostics",
        "documentSymbol",
        "findReferences",
        "hover",
        "prepareCallHierarchy",
        "workspaceSymbol",
    ];
    queries.contains(&operation) || operation.starts_with("goTo") || operation.ends_with("Calls")
}

/// An MCP tool is named `SERVER_TOOL`, and either part may hold `_`. The longest server that fits is meant.
fn split_mcp<'a>(name: &'a str, servers: Option<&'a Vec<Value>>) -> Option<(&'a str, &'a str)> {
    let Some(servers) = servers else { return name.split_once('_') };
    let in_tool_name =
        |server: &str| server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_") + "_";
    let fitting = servers
        .iter()
        .filter_map(Value::as_str)
        .filter_map(|server| Some((server, name.strip_prefix(&in_tool_name(server))?)));
    fitting.max_by_key(|(server, _)| server.len())
}

pub fn render(reply: HookReply) -> Option<Value> {
    Some(match reply {
        HookReply::Silence => return None,
        HookReply::Ask(why) => json!({"decision": "deny", "reason": needs_approval(&why)}),
        HookReply::Deny(why) => json!({"decision": "deny", "reason": why}),
        HookReply::Tell(text) => json!({"context": text}),
    })
}
