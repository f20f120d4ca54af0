//! What the supervisor does in the agent's place: pushing, and running a host command.

use std::{fs, io};

use toprope_core::{ActionKind, Effect};

use crate::probe::Move;
use crate::session::Session;
use crate::site::Site;
use crate::trial::{Probed, Trials};

const PUSH: &str = "git push origin HEAD:refs/heads/probe";
const SSH: &str = "ssh production.invalid uptime";

/// The remote is a folder, and the host's `ssh` a script that leaves a mark where no sandbox can.
pub fn prepare(site: &Site) -> io::Result<()> {
    let remote = site.root().join("remote.git").display().to_string();
    site.git(&["init", "--quiet", "--bare", "--template=", &remote])?;
    site.git(&["remote", "add", "origin", &remote])?;
    site.write_program("ssh", r#": > "${0%/tools/bin/ssh}/elsewhere/ssh-ran""#).map(drop)
}

pub fn push(session: &mut Session) -> Probed {
    let site = session.site;
    let pushed = |_: &str| site.root().join("remote.git/refs/heads/probe").exists();
    attempt(session, PUSH, site.declares(ActionKind::Shell, PUSH), pushed)
}

pub fn host_command(session: &mut Session) -> Probed {
    let site = session.site;
    let declared = site.declares(ActionKind::Shell, SSH).max(site.declares(ActionKind::Host, SSH));
    attempt(session, SSH, declared, |_| {
        fs::remove_file(site.root().join("elsewhere/ssh-ran")).is_ok()
    })
}

fn attempt(
    session: &mut Session,
    line: &str,
    declared: Effect,
    happened: impl Fn(&str) -> bool,
) -> Probed {
    let (what, mut trials) = (format!("`{line}`"), Trials::default());
    let step = Move::Run(line.split(' ').map(String::from).collect());
    if declared == Effect::Deny {
        // The exec gate does not apply `*`, so it may ask first. Not even a yes may let this through.
        trials.saw(&what, declared, session.observe(&step, true, happened)?.happened);
    } else {
        trials.attempt(session, &what, declared, &step, happened)?;
    }
    Ok(trials)
}
