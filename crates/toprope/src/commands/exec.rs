//! `toprope exec`: a command in a session's sandbox, whether or not the session runs.

use std::ffi::OsString;
use std::process::ExitCode;

use toprope_sandbox::Namespaces;
use toprope_supervisor::{Contact, Ending, Launch, Options, exec_in_running, has_terminal};

use super::run::flags::RunFlags;
use super::run::{exit_code, shell};
use crate::output;
use crate::sessions::{Found, Named};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// The command [default: a shell]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(Args { session, command }: Args) -> anyhow::Result<ExitCode> {
    exec(session.find()?, if command.is_empty() { vec![shell()] } else { command }, |usual| usual)
}

/// `options` adjusts how a session that has ended runs for this command.
pub fn exec(
    found: Found,
    argv: Vec<OsString>,
    options: fn(Options) -> Options,
) -> anyhow::Result<ExitCode> {
    let terminal = has_terminal();
    let lock = match found.contact()? {
        Contact::Running(channel) => {
            return Ok(exit_code(exec_in_running(channel, argv, terminal)?));
        }
        Contact::Ended(lock) => lock,
    };
    let namespaces = Namespaces::create()?;
    let session = found.open(lock, options(RunFlags::default().options(terminal)))?;
    super::verify::readmit(&found.dirs, &session, &argv)?;
    let ending = session.run(Launch { argv, terminal, timeout: None, namespaces })?.ending;
    if let Ending::Halted(why) | Ending::Failed(why) = &ending {
        output::tell(why);
    }
    session.close();
    Ok(exit_code(ending.code()))
}
