//! Gemini CLI's events, tools and replies.

use serde_json::{Value, json};
use toprope_core::Action;
use toprope_core::ActionKind::{Edit, Grep, Read, Shell, Skill, Subagent, Webfetch, Websearch};
use toprope_core::protocol::{HookEvent, HookReply};

use crate::hook::command::{self, Dialect, Moment};
use crate::hook::{
    HOOK_TIMEOUT, Hook, HookError, MCP_RESOURCE, ToolInput, needs_approval, required,
};

pub const DIALECT: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::Start),
        ("BeforeAgent", Moment::Prompt),
        ("BeforeTool", Moment::BeforeTool),
        ("AfterTool", Moment::AfterTool),
        ("AfterAgent", Moment::TurnEnd),
    ],
    actions,
    handler,
};

/// Tools that touch only the conversation.
const HARMLESS: &str = "ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs \
    list_background_processes list_mcp_resources read_background_output tracker_add_dependency tracker_create_task \
    tracker_get_task tracker_list_tasks tracker_update_task tracker_visualize update_topic write_todos";

fn actions(tool: &ToolInput, input: &Value) -> Result<Vec<Action>, HookError> {
    if let Some(server) = input["mcp_context"]["server_name"].as_str() {
        return ToolInput::mcp(server, required(&input["mcp_context"], "tool_name")?);
    }
    match tool.name {
        "run_shell_command" => tool.action(Shell, "command"),
        "read_file" => tool.action(Read, "file_path"),
        "read_many_files" => {
            let patterns = tool.args["include"].as_array().ok_or(HookError::Missing("include"))?;
            Ok(patterns.iter().filter_map(Value::as_str).map(|path| tool.on(Read, path)).collect())
        }
        "write_file" | "replace" => tool.action(Edit, "file_path"),
        "glob" | "list_directory" => tool.glob("dir_path"),
        "grep_search" | "search_file_content" => tool.action_or(Grep, "dir_path", "."),
        "web_fetch" if tool.args["url"].is_string() => tool.action(Webfetch, "url"),
        "web_fetch" => {
            // The addresses stand in a prompt.
            let prompt = required(tool.args, "prompt")?;
            let urls = prompt.split_whitespace().filter(|word| word.contains("://"));
            let fetches: Vec<_> = urls.map(|url| tool.on(Webfetch, url)).collect();
            if fetches.is_empty() { tool.action(Webfetch, "prompt") } else { Ok(fetches) }
        }
        "google_web_search" => tool.action(Websearch, "query"),
        "invoke_agent" => tool.action(Subagent, "agent_name"),
        "read_mcp_resource" => {
            let uri = required(tool.args, "uri")?;
            ToolInput::mcp(uri.split(':').next().unwrap_or(uri), MCP_RESOURCE)
        }
        "activate_skill" => tool.action(Skill, "name"),
        name if HARMLESS.split(' ').any(|harmless| harmless == name) => Ok(Vec::new()),
        _ => tool.other(),
    }
}

/// Gemini CLI blocks a call only on exit code 2 with a message.
fn handler(command: &str, must_block: bool) -> Value {
    let guard = if must_block { " || { echo \"toprope's hook failed\" >&2; exit 2; }" } else { "" };
    json!({"type": "command", "name": "toprope", "command": format!("{command}{guard}"), "timeout": HOOK_TIMEOUT.as_secs() * 1000})
}

pub fn render(hook: &Hook, reply: HookReply) -> Option<Value> {
    let deny = |reason| json!({"decision": "deny", "reason": reason});
    Some(match (reply, &hook.event) {
        (HookReply::Silence, _) => return None,
        // Without a terminal, Gemini CLI would wait for an answer forever.
        (HookReply::Ask(why), _) => deny(needs_approval(&why)),
        (HookReply::Deny(text), _) | (HookReply::Tell(text), HookEvent::TurnEnd) => deny(text),
        (HookReply::Tell(text), _) => command::context(hook, &text),
    })
}
