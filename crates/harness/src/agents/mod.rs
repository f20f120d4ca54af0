//! The supported agents, each behind one trait.

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::ffi::OsString;

use serde_json::Value;
use toprope_core::protocol::HookReply;

use crate::args::Args;
use crate::install::HookPlace;
use crate::launch::Plan;
use crate::{Error, Hook, HookError, Host};

toprope_core::words! {
    pub enum Harness {
        Claude,
        Codex,
        Opencode,
        Opencode2,
        Gemini,
    }
}

/// What a resumed agent is told when no one is there to type.
const GO_ON: &str = "Continue from where you stopped.";

pub(crate) trait Agent {
    fn parse_hook(&self, input: &Value) -> Result<Option<Hook>, HookError>;

    fn render_reply(&self, hook: &Hook, reply: HookReply) -> Option<Value>;

    /// The answer to a hook that announces the agent's own permission prompt.
    fn waive_prompt(&self, _input: &Value) -> Option<Value> {
        None
    }

    fn hook_place(&self, host: &Host) -> HookPlace;

    /// The user's own MCP servers, by name.
    fn mcp_servers(&self, host: &Host) -> Result<Value, Error>;

    /// Sets the agent up through files and variables, so that it holds however the agent is started.
    fn prepare(&self, plan: &mut Plan) -> Result<(), Error>;

    /// The arguments that take up `conversation` again, given those that began it.
    fn resume(&self, args: Args, conversation: &str, terminal: bool) -> Vec<String>;
}

impl Harness {
    /// One for each set of settings files. The two OpenCodes share theirs.
    pub const WITH_OWN_FILES: [Self; 4] = [Self::Claude, Self::Codex, Self::Opencode, Self::Gemini];

    pub(crate) fn agent(self) -> &'static dyn Agent {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
            Self::Opencode => &opencode::OpenCode(Self::Opencode),
            Self::Opencode2 => &opencode::OpenCode(Self::Opencode2),
            Self::Gemini => &gemini::Gemini,
        }
    }

    /// The product's name.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Opencode | Self::Opencode2 => "OpenCode",
            Self::Gemini => "Gemini CLI",
        }
    }

    pub(crate) fn program(self) -> &'static str {
        if self == Self::Opencode2 { Self::Opencode } else { self }.into()
    }

    /// The command that takes up `conversation` again. `argv[at]` is the agent in the command that began it.
    /// It runs without a screen if that command did, or if there is no terminal.
    pub fn resume(
        self,
        argv: &[OsString],
        at: usize,
        conversation: &str,
        terminal: bool,
    ) -> Vec<OsString> {
        let (program, args) = argv.split_at(at + 1);
        let args = self.agent().resume(Args(args), conversation, terminal);
        program.iter().cloned().chain(args.into_iter().map(OsString::from)).collect()
    }
}

fn join(head: &[&str], flags: Vec<String>, tail: &[&str]) -> Vec<String> {
    let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect::<Vec<_>>();
    [owned(head), flags, owned(tail)].concat()
}
