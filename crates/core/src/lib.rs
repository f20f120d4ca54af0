//! The words that every part of toprope shares.

mod action;
mod decision;
mod dirs;
pub mod egress;
mod event;
pub mod files;
pub mod mcp;
mod mount;
pub mod pattern;
pub mod programs;
pub mod protocol;
mod question;
mod referee;
pub mod registries;
mod session;
pub mod tail;
pub mod text;
pub mod tokens;
pub mod url_login;

pub use action::{Action, ActionKind};
pub use decision::{Decision, Effect, Layer};
pub use dirs::{Dirs, NoHome, SessionDir};
pub use event::{Event, EventKind};
pub use mount::Mount;
pub use question::{Answer, Choice, Question, QuestionKind};
pub use referee::{Attempt, Caller, Referee, Refusal};
pub use session::{AskMode, Profile, Scope, ScopeMode, SessionRecord, SessionState};

/// Where toprope's own files appear inside a sandbox.
pub const INSIDE_DIR: &str = "/run/toprope";
/// The toprope binary inside a sandbox. Its folder is on `PATH`.
pub const INSIDE_BINARY: &str = "/run/toprope/bin/toprope";
/// The socket inside a sandbox. It takes questions and cannot answer them.
pub const INSIDE_SOCKET: &str = "/run/toprope/agent.sock";

/// Hex digits from the system's random source, two for each of `N` bytes.
pub fn random_hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    #[expect(clippy::expect_used, reason = "no id or token may be made without randomness")]
    getrandom::fill(&mut bytes).expect("the system has no random source");
    hex::encode(bytes)
}

/// Declares an enum that is written as a snake_case word in files, JSON and messages.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        $(#[$meta])*
        pub enum $name { $($variants)* }
    };
}
