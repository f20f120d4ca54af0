//! Turning each agent's hook input into neutral events, and neutral replies into its output.

pub(crate) mod command;
mod tool;

use std::time::Duration;

use serde_json::Value;
use toprope_core::ActionKind;
use toprope_core::protocol::{HookEvent, HookReply, ToolCall};
use toprope_core::tail::Tail;

pub(crate) use tool::{MCP_RESOURCE, ToolInput};

use crate::Harness;

/// How long an agent waits for a hook, or for a tool that toprope adds.
pub const HOOK_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, thiserror::Error)]
pub enum HookError {
    #[error("the hook's input is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("the hook's input has no text under `{0}`")]
    Missing(&'static str),
    #[error("the patch names no file")]
    EmptyPatch,
}

/// One call of a hook.
#[derive(Debug)]
pub struct Hook {
    pub event: HookEvent,
    /// The agent's own name for the event, which some replies must repeat.
    pub(crate) name: String,
}

impl Harness {
    /// Gives `None` for an event that toprope has no use for.
    pub fn parse_hook(self, input: &[u8]) -> Result<Option<Hook>, HookError> {
        self.agent().parse_hook(&serde_json::from_slice(input)?)
    }

    /// What a session's hook prints so that the agent does not ask about a call a second time.
    pub fn waive_prompt(self, input: &[u8]) -> Option<String> {
        Some(self.agent().waive_prompt(&serde_json::from_slice(input).ok()?)?.to_string())
    }

    /// What the hook prints, if anything.
    pub fn render_reply(self, hook: &Hook, reply: HookReply) -> Option<String> {
        self.agent().render_reply(hook, reply).map(|output| output.to_string())
    }
}

pub(crate) fn text(input: &Value, key: &str) -> Option<String> {
    input[key].as_str().filter(|text| !text.is_empty()).map(String::from)
}

pub(crate) fn required<'a>(input: &'a Value, key: &'static str) -> Result<&'a str, HookError> {
    input[key].as_str().ok_or(HookError::Missing(key))
}

/// The end of the texts in a shell call's outcome, whose shape differs from agent to agent.
pub(crate) fn command_output(call: &ToolCall, outcome: [&Value; 2]) -> String {
    let mut tail = Tail::default();
    if call.actions.first().is_some_and(|action| action.kind == ActionKind::Shell) {
        let fields = outcome.iter().filter_map(|part| part.as_object()).flat_map(|it| it.values());
        for text in fields.chain(outcome).filter_map(Value::as_str) {
            tail.add(text.as_bytes());
            tail.add(b"\n");
        }
    }
    tail.text()
}

/// For an agent that cannot put a hook's question to its user.
pub(crate) fn needs_approval(why: &str) -> String {
    format!(
        "{why} A person must approve this, and they cannot be asked from here. Do not look for another route: \
         tell the user which step you propose, and leave it to them."
    )
}
