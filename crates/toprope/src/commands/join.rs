//! `toprope join`: enrols this machine with a team server.

use std::process::ExitCode;

use toprope_core::Dirs;
use toprope_team::Team;
use toprope_terminal::patiently;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The team server's address
    url: String,
    /// An admin's invitation, which also holds the key that baselines are checked with
    code: String,
    /// What the server's pages call this machine [default: its host name]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(Args { url, code, name }: Args) -> anyhow::Result<ExitCode> {
    let dirs = Dirs::from_env()?;
    let name =
        name.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
    let team = patiently("joining", || Team::join(&dirs, &url, &code, &name))?;
    super::team::describe(&team, &team.enrolment.baseline(&dirs)?)?;
    output::tell(
        "from now on the baseline applies to every session of yours here, and their audit goes to the server",
    );
    Ok(ExitCode::SUCCESS)
}
