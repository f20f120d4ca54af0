//! Publishing dev servers on the host's loopback, for as long as they listen.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use toprope_proxy::Published;
use toprope_sandbox::Sandbox;

use crate::{Error, Session};

/// Those of Next, Rails, Phoenix, Vite, Angular, Astro, Flask, Storybook, Django, Jupyter and their like.
const USUAL_PORTS: [u16; 18] = [
    1234, 1313, 3000, 3001, 3002, 4000, 4173, 4200, 4321, 5000, 5173, 5174, 5175, 6006, 8000, 8080,
    8081, 8888,
];
/// The kernel tells no one of a new listener.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A listener can hide in the count of sockets, if another closed just then.
const FULL_LOOK: Duration = Duration::from_secs(5);
/// A taken 3000 becomes 13000 and then 23000, which are easy to remember.
const NEXT_PORT: usize = 10_000;

impl Session {
    pub(super) fn publish_ports(&self, sandbox: &Arc<Sandbox>) {
        let wanted = self.policy().sandbox().ports.clone().unwrap_or_else(|| USUAL_PORTS.into());
        if wanted.is_empty() {
            return;
        }
        let (session, sandbox) = (self.handle(), sandbox.clone());
        // Nothing runs yet, so these are the proxy's listeners, which stay open.
        let own_sockets = sandbox.socket_counts();
        thread::spawn(move || {
            // Those that failed are kept too, so that each is reported once.
            let mut published = BTreeMap::new();
            let mut last_look = None;
            loop {
                thread::sleep(POLL_INTERVAL);
                let Ok(wiring) = session.wiring() else { return };
                let counts = sandbox.socket_counts();
                let is_fresh = |(old, at): (_, Instant)| old == counts && at.elapsed() < FULL_LOOK;
                if last_look.is_some_and(is_fresh) {
                    continue;
                }
                last_look = Some((counts, Instant::now()));
                let listening =
                    if counts == own_sockets { Vec::new() } else { sandbox.listening_ports() };
                let services = wiring.services.lock().clone();
                let serves = |port: &u16| listening.contains(port) && !services.contains(port);
                published.retain(|port, _| serves(port));
                for port in wanted.iter().copied().filter(serves) {
                    published.entry(port).or_insert_with(|| {
                        session.publish(&sandbox, port).map_err(|error| {
                            session.tell_user(&format!("cannot publish port {port}: {error}"));
                        })
                    });
                }
            }
        });
    }

    fn publish(&self, sandbox: &Arc<Sandbox>, port: u16) -> Result<Published, Error> {
        let mut candidates = (port..=u16::MAX).step_by(NEXT_PORT).chain([0]);
        let listener = candidates.find_map(|candidate| listen_on_host(candidate).ok());
        let listener = listener.ok_or_else(|| io::Error::from(ErrorKind::AddrInUse))?;
        let (on_host, sandbox) = (listener.local_addr()?.port(), sandbox.clone());
        let published =
            self.wiring()?.proxy.publish(listener, move || sandbox.connect_tcp(port))?;
        self.tell_user(&format!(
            "port {port} of `{}` is at http://localhost:{on_host}",
            self.name()
        ));
        Ok(published)
    }
}

fn listen_on_host(port: u16) -> io::Result<TcpListener> {
    // A browser would find the user's own server first, if it has this port on IPv6.
    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(drop) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
        _ => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
    }
}
