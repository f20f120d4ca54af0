//! What a hook reports and is told, in the same words for every agent.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Action;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    /// A conversation begins, or begins anew with an empty context.
    Start,
    Prompt {
        text: String,
        /// The id by which the agent's CLI resumes this conversation.
        conversation: Option<String>,
    },
    BeforeTool(ToolCall),
    AfterTool {
        call: ToolCall,
        failed: bool,
        /// The end of what a command wrote.
        output: String,
    },
    /// The agent is about to hand back to the user.
    TurnEnd,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The same before and after the call.
    pub id: String,
    /// The agent's own name for the tool.
    pub tool: String,
    /// Empty for a tool that touches nothing but the conversation.
    pub actions: Vec<Action>,
    pub cwd: Option<PathBuf>,
    pub subagent: Option<String>,
    /// Why the agent says that it makes the call.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookReply {
    Silence,
    Deny(String),
    /// Leaves the question to the agent's own prompt. A session asks by itself instead.
    Ask(String),
    /// Text for the agent to read. At the end of a turn it makes the agent go on.
    Tell(String),
}
