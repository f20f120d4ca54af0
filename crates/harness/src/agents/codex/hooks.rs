//! Codex's events and tools.

use serde_json::Value;
use toprope_core::Action;
use toprope_core::ActionKind::{Edit, Read, Shell, Subagent};

use crate::hook::command::{self, Dialect, Moment};
use crate::hook::{HookError, ToolInput};

pub const DIALECT: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::Start),
        ("UserPromptSubmit", Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PostToolUse", Moment::AfterTool),
        ("Stop", Moment::TurnEnd),
    ],
    actions,
    handler: command::handler,
};

/// Tools that touch only the conversation, or whose own calls are hooked in turn.
const HARMLESS: &str = "close_agent create_goal curr_time exec followup_task get_goal interrupt_agent list_agent_models list_agents \
    list_mcp_resource_templates list_mcp_resources request_user_input request_user_input_async resume_agent send_input \
    send_message send_message_to_user_async sleep tool_search update_goal update_plan wait wait_agent";

/// Codex writes a tool's namespace straight before its name.
const NAMESPACES: [&str; 3] = ["clock", "collaboration", "multi_agent_v1"];

fn actions(tool: &ToolInput, _: &Value) -> Result<Vec<Action>, HookError> {
    let unprefixed = NAMESPACES.iter().find_map(|namespace| tool.name.strip_prefix(namespace));
    match unprefixed.unwrap_or(tool.name) {
        "Bash" => tool.action(Shell, "command"),
        "apply_patch" => tool.patch("command"),
        "Write" | "Edit" => tool.action(Edit, "file_path"),
        "view_image" => tool.action(Read, "path"),
        "read_mcp_resource" => tool.mcp_resource(),
        name if name.ends_with("spawn_agent") && !name.starts_with("mcp__") => {
            tool.action_or(Subagent, "agent_type", "default")
        }
        name if HARMLESS.split(' ').any(|harmless| harmless == name) => Ok(Vec::new()),
        _ => tool.other(),
    }
}
