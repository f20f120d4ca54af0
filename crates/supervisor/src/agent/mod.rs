//! The agent in a session: its launch, its hooks and its conversation.

mod conversation;
mod guides;
mod handshake;
mod hooks;
mod kept;
mod launch;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use conversation::fork_conversation;

/// The folder of a session that holds the agents' settings and conversations.
const FOLDER: &str = "agent";

#[derive(Default)]
pub(crate) struct Agent {
    /// The agents' own folders inside the sandbox.
    scratch: OnceLock<Vec<PathBuf>>,
    calls: hooks::Calls,
    handshake: handshake::Handshake,
    kept: OnceLock<toprope_policy::Policy>,
    memory: conversation::Memory,
}
