//! The MCP catalog, bounded writes and readback.
//!
//! The gateway is a server to the agent and a client to the real server. Nothing is passed on as it
//! came: each request is built anew from what was judged, so the two sides may be of different eras.

pub mod bounds;
mod catalog;
mod front;
mod gate;
pub mod launch;
mod readback;
mod upstream;
mod wire;

use std::io;
use std::os::fd::OwnedFd;

use toprope_core::{Answer, Question, Referee};

pub use front::{Call, Greeting, Service, serve};
pub use gate::{Gate, Setup};
pub use wire::{RpcError, text_result};

/// What the gateway needs from a session, besides its decisions.
pub trait Warden: Referee {
    /// Asks while the work goes on. An error says why there is no answer.
    fn ask(&self, question: Question) -> Result<Answer, String>;

    /// Gives `None` if the session ends instead.
    fn pause_and_ask(&self, question: Question) -> Option<Answer>;

    fn wait_while_paused(&self);

    /// Says something to the user.
    fn tell(&self, text: &str);

    /// Starts a server in the sandbox, on these three streams.
    fn spawn_inside(
        &self,
        argv: &[String],
        variables: &[(String, String)],
        streams: [OwnedFd; 3],
    ) -> io::Result<()>;
}
