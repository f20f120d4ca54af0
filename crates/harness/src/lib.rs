//! What toprope knows about each agent CLI.

mod agents;
mod args;
mod briefing;
mod error;
pub mod formats;
mod hook;
mod host;
mod install;
mod launch;
mod mcp;
mod recognise;
mod settings;

pub use agents::Harness;
pub use briefing::briefing;
pub use error::Error;
pub use hook::{HOOK_TIMEOUT, Hook, HookError};
pub use host::Host;
pub use install::Installed;
pub use launch::{Launch, Setting, fork, is_secret, prepare};
pub use recognise::{Found, first_on_path, recognise};
