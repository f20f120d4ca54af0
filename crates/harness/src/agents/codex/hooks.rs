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
const HARMLESS: &str = "close_agent create_goal exec followup_task get_goal interrupt_agent list_agents \
    list_mcp_resource_templates list_mcp_resources request_user_input resume_agent send_input send_message sleep \
    tool_search update_goal update_plan wait wait_agent";

fn actions(tool: &ToolInput, _: &Value) -> Result<Vec<Action>, HookError> {
    match tool.name {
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
