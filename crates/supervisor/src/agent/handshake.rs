//! Making sure that an agent's hooks are in place before its model can call a tool.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use toprope_core::Refusal;
use toprope_harness::Harness;

use crate::{Error, Session};

const UNHOOKED: &str = "no hook reports this agent's tool calls, so rules for its own file tools, web tools and \
    subagents are not applied, and it gets no briefing. The sandbox, the exec gate, the proxy and the watcher hold it";

#[derive(Default)]
pub(super) struct Handshake {
    /// The agent that is the session's command.
    expected: OnceLock<Harness>,
    heard: AtomicBool,
    warned: AtomicBool,
}

impl Handshake {
    pub fn expect(&self, harness: Harness) {
        self.expected.get_or_init(|| harness);
    }

    pub fn complete(&self) {
        self.heard.store(true, Ordering::Relaxed);
    }
}

impl Session {
    /// For a model request that offers tools. Every supported agent has run a hook by then.
    pub(crate) fn require_handshake(&self) -> Result<(), Refusal> {
        let Handshake { expected, heard, warned } = &self.agent.handshake;
        if heard.load(Ordering::Relaxed) {
            return Ok(());
        }
        let Some(harness) = expected.get() else {
            if !warned.swap(true, Ordering::Relaxed) {
                self.tell_user(UNHOOKED);
            }
            return Ok(());
        };
        let why = format!("{} started without toprope's hooks", harness.title());
        self.fail(&Error::Refused(format!(
            "{why}, so it was stopped before its first tool call\nhelp: leave out any flag or setting that turns \
             hooks or plugins off, or install the version that docs/agents.md lists"
        )));
        Err(Refusal { rule: "handshake".into(), why })
    }
}
