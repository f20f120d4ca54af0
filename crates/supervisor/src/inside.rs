//! Serving the socket inside the sandbox. Whatever arrives here is the agent's word.

use std::io;
use std::os::unix::net::UnixListener;

use toprope_core::protocol::{Channel, InsideRequest};

use crate::Session;
use crate::control::serve_each;

/// Far above an agent's parallel tool calls and MCP servers, and a bound on the supervisor's threads.
const MAX_CONNECTIONS: usize = 128;

impl Session {
    pub(crate) fn serve_inside(&self, listener: UnixListener) {
        serve_each(self.handle(), listener, MAX_CONNECTIONS, Self::answer_inside);
    }

    fn answer_inside(&self, mut channel: Channel) -> io::Result<()> {
        match channel.receive()? {
            InsideRequest::Hook { harness, event } => {
                channel.reply(self.answer_hook(&harness, event))
            }
            InsideRequest::Mcp { server } => self.serve_mcp(&server, channel),
            InsideRequest::Shim => self.serve_shim(channel),
            InsideRequest::StepDone { summary } => channel.reply(self.step_done(summary)),
        }
    }
}
