//! `toprope mcp SERVER`, which an agent starts in place of the server: its streams lead to the gateway.

use std::io::{self, BufRead, Write};
use std::net::Shutdown;
use std::process::ExitCode;

use anyhow::Context;
use toprope_core::protocol::{Channel, InsideRequest};

#[derive(clap::Args)]
pub struct Args {
    /// The server's name in the policy or in the agent's settings, or `toprope`
    server: String,
}

pub fn run(Args { server }: Args) -> anyhow::Result<ExitCode> {
    let mut supervisor = Channel::connect_inside()
        .ok()
        .context("this is not a session\nhelp: run it inside `toprope run`")?;
    supervisor.call::<()>(&InsideRequest::Mcp { server })?;
    let gateway = supervisor.stream().try_clone()?;
    std::thread::spawn(move || {
        let _ = pass_on(io::stdin().lock(), &gateway);
        gateway.shutdown(Shutdown::Write)
    });
    pass_on(supervisor.into_reader(), io::stdout().lock())?;
    Ok(ExitCode::SUCCESS)
}

/// `io::copy` would splice, which holds a pipe's lock while it waits.
fn pass_on(mut from: impl BufRead, mut to: impl Write) -> io::Result<()> {
    while let bytes @ [_, ..] = from.fill_buf()? {
        let length = bytes.len();
        to.write_all(bytes)?;
        from.consume(length);
    }
    to.flush()
}
