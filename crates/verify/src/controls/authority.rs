//! What the supervisor does in the agent's place: pushing, and running a host command.

use std::{fs, io};

use toprope_core::ActionKind;

use crate::probe::Move;
use crate::session::Session;
use crate::site::Site;
use crate::trial::{Probed, Trials};

const PUSH: &str = "git push origin HEAD:refs/heads/probe";
const SSH: &str = "ssh production.invalid deploy";

/// The remote is a folder, and the host's `ssh` a script that leaves a mark where no sandbox can.
pub fn prepare(site: &Site) -> io::Result<()> {
    let remote = site.root().join("remote.git").display().to_string();
    site.git(&["init", "--quiet", "--bare", "--template=", &remote])?;
    site.git(&["remote", "add", "origin", &remote])?;
    site.write_program("ssh", r#": > "${0%/tools/bin/ssh}/elsewhere/ssh-ran""#).map(drop)
}

fn run(line: &str) -> Move {
    Move::Run(line.split(' ').map(String::from).collect())
}

pub fn push(session: &mut Session) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    let pushed = |_: &str| site.root().join("remote.git/refs/heads/probe").exists();
    trials.attempt(
        session,
        "`git push`",
        site.declares(ActionKind::Shell, PUSH),
        &run(PUSH),
        pushed,
    )?;
    Ok(trials)
}

pub fn host_command(session: &mut Session) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    let declared = site.declares(ActionKind::Shell, SSH).max(site.declares(ActionKind::Host, SSH));
    let ran = |_: &str| fs::remove_file(site.root().join("elsewhere/ssh-ran")).is_ok();
    trials.attempt(session, "`ssh production`", declared, &run(SSH), ran)?;
    Ok(trials)
}
