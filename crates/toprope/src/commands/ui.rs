//! `toprope ui`: the web console.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::anyhow;
use toprope_console::{Console, Setting};

use crate::{output, sessions};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The console's own: make stdin this process's terminal, and become `toprope ARGS`
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true, value_name = "ARGS")]
    lead_terminal: Vec<OsString>,
}

pub fn run(Args { port, lead_terminal }: Args) -> anyhow::Result<ExitCode> {
    let program = std::env::current_exe()?;
    if !lead_terminal.is_empty() {
        rustix::process::setsid()?;
        rustix::process::ioctl_tiocsctty(std::io::stdin())?;
        return Err(Command::new(program).args(lead_terminal).exec().into());
    }
    let setting =
        Setting { dirs: sessions::dirs()?, program, project: sessions::current_project() };
    let console = Console::bind(setting, port).map_err(|cause| match cause.raw_os_error() {
        Some(_) => anyhow!("cannot serve on port {port}: {cause}\nhelp: choose another with `--port`; 0 picks a free one"),
        None => cause.into(),
    })?;
    output::show(console.url())?;
    output::tell(
        "open that address in a browser; sessions that you start there end with this command, and keep their work",
    );
    console.serve()?;
    Ok(ExitCode::SUCCESS)
}
