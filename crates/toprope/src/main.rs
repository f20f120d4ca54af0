//! The command line.

mod commands;
#[cfg(not(target_os = "linux"))]
mod elsewhere;
mod output;
#[cfg(target_os = "linux")]
mod pager;
mod place;
#[cfg(target_os = "linux")]
mod sessions;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

/// toprope itself failed, in a command that otherwise passes on another program's exit code.
const OWN_FAILURE: u8 = 125;

/// Runs any coding agent on a rope.
#[derive(Parser)]
#[command(
    name = "toprope",
    version,
    after_help = "Start with `toprope run -- claude` in a git repository."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    toprope_sandbox::run_init_if_asked();
    #[cfg(target_os = "linux")]
    if let Some(code) = toprope_authority::shim::run_if_called() {
        return code;
    }
    if let Some(code) = commands::hook::answer_if_asked() {
        return code;
    }
    let wraps_a_program = std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "run" || word == "resume" || word == "exec");
    let failure = |usual| ExitCode::from(if wraps_a_program { OWN_FAILURE } else { usual });
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => {
            let _ = usage.print();
            return failure(2);
        }
        Err(help) => help.exit(),
    };
    match cli.command.run() {
        Ok(code) => code,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell(format_args!("{error:#}"));
            failure(1)
        }
    }
}
