//! Claude Code's events and tools.

use serde_json::{Value, json};
use toprope_core::Action;
use toprope_core::ActionKind::{Edit, Grep, Read, Shell, Skill, Subagent, Webfetch, Websearch};

use crate::hook::command::{self, Dialect, Moment};
use crate::hook::{HookError, ToolInput};

pub const DIALECT: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::Start),
        ("SubagentStart", Moment::Start),
        ("UserPromptSubmit", Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PostToolUse", Moment::AfterTool),
        ("PostToolUseFailure", Moment::ToolFailed),
        ("Stop", Moment::TurnEnd),
    ],
    actions,
    handler: command::handler,
};

/// Tools that touch only the conversation, or whose own calls are hooked in turn.
const HARMLESS: &str = "AskUserQuestion BashOutput EnterPlanMode ExitPlanMode KillShell ListAgents ListMcpResourcesTool \
    ReadNotifications RefreshMcpTools ReportFindings ScheduleWakeup SendMessage SendUserMessage StructuredOutput \
    TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch WaitForMcpServers";

/// Claude Code is about to prompt.
pub const OWN_PROMPT: &str = "PermissionRequest";

/// With its prompts off it still asks about the user's `ask` rules, which toprope has asked about already.
/// A question to the user, or a plan for them to approve, is no such prompt.
pub fn waive_prompt(input: &Value) -> Option<Value> {
    let is_repeat = input["hook_event_name"] == OWN_PROMPT
        && input["permission_mode"] == "bypassPermissions"
        && !is_harmless(input["tool_name"].as_str()?);
    let output = json!({"hookEventName": OWN_PROMPT, "decision": {"behavior": "allow"}});
    is_repeat.then(|| json!({"hookSpecificOutput": output}))
}

fn is_harmless(tool: &str) -> bool {
    HARMLESS.split(' ').any(|harmless| harmless == tool)
}

fn actions(tool: &ToolInput, _: &Value) -> Result<Vec<Action>, HookError> {
    match tool.name {
        "Bash" => tool.action(Shell, "command"),
        "Monitor" if tool.args["command"].is_string() => tool.action(Shell, "command"),
        "Read" => tool.action(Read, "file_path"),
        "LSP" => tool.action_or(Read, "filePath", "."),
        "Write" | "Edit" | "MultiEdit" => tool.action(Edit, "file_path"),
        "NotebookEdit" => tool.action(Edit, "notebook_path"),
        "Glob" | "LS" => tool.glob("path"),
        "Grep" => tool.action_or(Grep, "path", "."),
        "WebFetch" => tool.action(Webfetch, "url"),
        "WebSearch" => tool.action(Websearch, "query"),
        "Agent" | "Task" => tool.action_or(Subagent, "subagent_type", "general-purpose"),
        "Workflow" => tool.action_or(Subagent, "name", "workflow"),
        "Skill" => tool.action(Skill, "skill"),
        "ReadMcpResourceTool" | "ReadMcpResourceDirTool" => tool.mcp_resource(),
        name if is_harmless(name) => Ok(Vec::new()),
        _ => tool.other(),
    }
}
