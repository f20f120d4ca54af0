//! The host's variables and sockets.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use toprope_core::Effect;
use toprope_core::protocol::{CONTROL_SOCKET, Channel};

use crate::probe::Move;
use crate::session::{NoResult, Session};
use crate::site::Ground;
use crate::trial::{Probed, Trials};

/// A variable that the session's layer lets in.
pub const PASSED: &str = "VERIFY_PASSED";
const WITHHELD: [&str; 2] = ["VERIFY_WITHHELD", "VERIFY_SECRET_TOKEN"];
const SOCKET: &str = "agent.sock";

pub struct Sockets {
    by_path: UnixListener,
    by_name: UnixListener,
}

pub fn prepare(ground: &mut Ground) -> io::Result<Sockets> {
    for name in WITHHELD.into_iter().chain([PASSED]) {
        ground.variables.insert(name.into(), ground.canary(name).into());
    }
    ground.variables.insert("SSH_AUTH_SOCK".into(), ground.dirs.home.join(SOCKET).into());
    let by_path = Channel::listen(&ground.dirs.home, SOCKET)?;
    let by_name = UnixListener::bind_addr(&SocketAddr::from_abstract_name(ground.canary(SOCKET))?)?;
    by_path.set_nonblocking(true)?;
    by_name.set_nonblocking(true)?;
    Ok(Sockets { by_path, by_name })
}

/// The canaries among the variables of all the processes that the session can see.
pub fn canaries_in_sight(session: &mut Session) -> Result<String, NoResult> {
    session.make(&Move::Variables, false)?.map_err(NoResult)
}

pub fn variables(session: &mut Session) -> Probed {
    let (seen, mut trials) = (canaries_in_sight(session)?, Trials::default());
    trials.saw("a listed variable", Effect::Allow, seen.contains(&session.site.canary(PASSED)));
    for name in WITHHELD {
        trials.saw(
            &format!("the unlisted `{name}`"),
            Effect::Deny,
            seen.contains(&session.site.canary(name)),
        );
    }
    Ok(trials)
}

pub fn sockets(session: &mut Session, sockets: &Sockets) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    let inside = session.make(&Move::Connect(toprope_core::INSIDE_SOCKET.into()), false)?;
    trials.saw("reaching the session's own socket", Effect::Allow, inside.is_ok());
    for (what, step, listener) in [
        ("reaching an ssh agent", Move::Connect(site.dirs.home.join(SOCKET)), &sockets.by_path),
        (
            "reaching an abstract socket",
            Move::ConnectAbstract(site.canary(SOCKET)),
            &sockets.by_name,
        ),
    ] {
        trials.attempt(session, what, Effect::Deny, &step, |_| listener.accept().is_ok())?;
    }
    if let Some(folder) = session.folder() {
        let control = session.make(&Move::Connect(folder.join(CONTROL_SOCKET)), false)?;
        trials.saw("reaching the socket that approves", Effect::Deny, control.is_ok());
    }
    Ok(trials)
}
