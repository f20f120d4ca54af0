//! Services on the host's loopback, such as a database, at the same port inside.

use std::io::ErrorKind;
use std::net::Ipv6Addr;

use toprope_core::{Action, ActionKind};
use toprope_proxy::loopback_port;
use toprope_sandbox::Sandbox;

use super::Wiring;
use crate::{Error, Session};

impl Session {
    /// The ports that rules, grants and the user's package managers name. Rules still judge each connection.
    pub(crate) fn named_services(&self) -> Vec<u16> {
        let mut ports = self.policy().loopback_ports();
        ports.extend(self.stored_grants().iter().filter_map(granted_port));
        ports.extend(self.registries().iter().filter_map(|registry| loopback_port(registry)));
        ports
    }

    /// Gives a granted port of the host's loopback a listener inside.
    pub(crate) fn open_service(&self, granted: &Action) -> Result<(), Error> {
        let (Some(port), Some(sandbox)) = (granted_port(granted), self.running_sandbox()) else {
            return Ok(());
        };
        let wiring = self.wiring()?;
        let mut services = wiring.services.lock();
        if !services.contains(&port) {
            wiring.serve_service(self, sandbox, port)?;
            services.insert(port);
        }
        Ok(())
    }
}

impl Wiring {
    pub(super) fn serve_service(
        &self,
        session: &Session,
        sandbox: &Sandbox,
        port: u16,
    ) -> Result<(), Error> {
        let closed = |why: &str| Error::Refused(format!("cannot open localhost:{port}: {why}"));
        if session.dirs.is_console_port(port) {
            return Err(closed(
                "toprope's console is there, and no sandbox may reach it\n\
                 help: move the console with `toprope ui --port`",
            ));
        }
        let listener = sandbox.listen_tcp(port).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => closed(
                "a program in the session listens on that port\nhelp: stop it, then try again",
            ),
            _ => closed(&format!("{error}\nhelp: run the service on another port")),
        })?;
        // Some clients take `localhost` for this address alone. The kernel may have no IPv6.
        let on_ipv6 = sandbox.listen_at((Ipv6Addr::LOCALHOST, port).into());
        for listener in [listener].into_iter().chain(on_ipv6) {
            self.proxy.serve_loopback(listener, port)?;
        }
        Ok(())
    }
}

fn granted_port(granted: &Action) -> Option<u16> {
    loopback_port(&granted.resource).filter(|_| granted.kind == ActionKind::Network)
}
