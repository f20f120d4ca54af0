//! The command hooks that Claude Code, Codex and Gemini CLI share, under different names.

use serde_json::{Value, json};
use toprope_core::Action;
use toprope_core::protocol::{HookEvent, HookReply};

use super::{
    HOOK_TIMEOUT, Hook, HookError, ToolInput, command_output, needs_approval, required, text,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    ToolFailed,
    TurnEnd,
}

pub(crate) struct Dialect {
    pub events: &'static [(&'static str, Moment)],
    /// The actions of a tool call. It also gets the hook's whole input.
    pub actions: fn(&ToolInput, &Value) -> Result<Vec<Action>, HookError>,
    /// The entry that runs a command as a hook, and whether its failure must block the call.
    pub handler: fn(&str, bool) -> Value,
}

impl Dialect {
    pub fn parse(&self, input: &Value) -> Result<Option<Hook>, HookError> {
        let name = required(input, "hook_event_name")?;
        let Some((_, moment)) = self.events.iter().find(|(known, _)| *known == name) else {
            // A tool call under another agent's event name must not pass unjudged.
            let is_foreign = matches!(name, "PreToolUse" | "BeforeTool");
            return if is_foreign { Err(HookError::Missing(self.before_tool())) } else { Ok(None) };
        };
        // Codex writes titles in a conversation of their own, which has no transcript.
        let is_side_talk = input.get("transcript_path").is_some_and(Value::is_null);
        let event = match moment {
            Moment::Start => HookEvent::Start,
            Moment::Prompt => HookEvent::Prompt {
                text: text(input, "prompt").unwrap_or_default(),
                conversation: text(input, "session_id").filter(|_| !is_side_talk),
            },
            Moment::TurnEnd if is_side_talk => return Ok(None),
            Moment::TurnEnd => HookEvent::TurnEnd,
            Moment::BeforeTool | Moment::AfterTool | Moment::ToolFailed => {
                let mut tool = ToolInput::new(
                    required(input, "tool_name")?,
                    &input["tool_input"],
                    text(input, "cwd"),
                );
                if tool.name == "run_shell_command" {
                    tool = tool.working_in("dir_path");
                }
                let actions = (self.actions)(&tool, input)?;
                let call =
                    tool.into_call(text(input, "tool_use_id"), actions, text(input, "agent_type"));
                if *moment == Moment::BeforeTool {
                    HookEvent::BeforeTool(call)
                } else {
                    HookEvent::AfterTool {
                        output: command_output(&call, [&input["tool_response"], &input["error"]]),
                        call,
                        failed: *moment == Moment::ToolFailed
                            || has_failed(&input["tool_response"]),
                    }
                }
            }
        };
        Ok(Some(Hook { event, name: name.into() }))
    }

    pub fn before_tool(&self) -> &'static str {
        self.events
            .iter()
            .find(|(_, moment)| *moment == Moment::BeforeTool)
            .map_or("", |(name, _)| name)
    }

    /// One group of an event's list, which runs `command` for every tool.
    pub fn group(&self, command: &str, must_block: bool) -> Value {
        json!({"hooks": [(self.handler)(command, must_block)]})
    }

    /// Adds `command` to every event of a `hooks` table, in place of any hook that `hook install` put there.
    pub fn add_to(&self, hooks: &mut Value, command: &str) {
        for (name, moment) in self.events {
            let mut groups = hooks[name].as_array().cloned().unwrap_or_default();
            groups.retain(|group| !is_ours(group));
            groups.push(self.group(command, *moment == Moment::BeforeTool));
            crate::settings::set(hooks, &[name], groups);
        }
    }
}

/// Whether a group of hooks holds nothing but toprope's.
pub(crate) fn is_ours(group: &Value) -> bool {
    let is_toprope =
        |path: &str| path.rsplit('/').next().is_some_and(|name| name.starts_with("toprope"));
    let runs_toprope = |handler: &Value| {
        let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
        matches!(&words[..], [program, verb, ..] if verb == "hook" && is_toprope(program))
    };
    matches!(group["hooks"].as_array().map(Vec::as_slice), Some([handler]) if runs_toprope(handler))
}

fn has_failed(response: &Value) -> bool {
    let exited_badly =
        response["llmContent"].as_str().is_some_and(|output| output.contains("\nExit Code: "));
    exited_badly || response["error"].is_object() || response["isError"] == true
}

/// The handler of Claude Code and Codex.
pub(crate) fn handler(command: &str, must_block: bool) -> Value {
    let mut handler =
        json!({"type": "command", "command": command, "timeout": HOOK_TIMEOUT.as_secs()});
    if must_block {
        handler["onFailure"] = "block".into();
    }
    handler
}

/// The reply of Claude Code and Codex.
pub(crate) fn render(hook: &Hook, reply: HookReply, can_ask: bool) -> Option<Value> {
    let decide = |decision, reason| {
        let output = json!({"hookEventName": hook.name, "permissionDecision": decision, "permissionDecisionReason": reason});
        json!({"hookSpecificOutput": output})
    };
    Some(match (reply, &hook.event) {
        (HookReply::Silence, _) => return None,
        (HookReply::Ask(why), _) if can_ask => decide("ask", why),
        (HookReply::Ask(why), _) => decide("deny", needs_approval(&why)),
        (HookReply::Deny(why), HookEvent::BeforeTool(_)) => decide("deny", why),
        (HookReply::Deny(text), _) | (HookReply::Tell(text), HookEvent::TurnEnd) => {
            json!({"decision": "block", "reason": text})
        }
        (HookReply::Tell(text), _) => context(hook, &text),
    })
}

pub(crate) fn context(hook: &Hook, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": text}})
}
