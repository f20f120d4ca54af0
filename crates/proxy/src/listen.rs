//! Taking connections from the sandbox's listeners. Nothing starts before the first one.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Resource, getrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, spawn_blocking};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::stream::Stream;
use crate::target::Target;
use crate::{Config, Shared, tunnel};

const MAX_CONNECTIONS: u64 = 1024;
const MAX_ADMITTING: usize = 8;
/// Two sockets, and as many again left for the rest of the supervisor.
const DESCRIPTORS_PER_CONNECTION: u64 = 4;

/// Serves until it is stopped or dropped.
pub struct Proxy {
    shared: Arc<Shared>,
    slots: Arc<Semaphore>,
    state: Arc<Mutex<State>>,
}

/// The host's port is closed when this is dropped. Connections that it has taken go on.
pub struct Published(AbortHandle);

impl Drop for Published {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[derive(Default)]
struct State {
    runtime: Option<Runtime>,
    listeners: Vec<TcpListener>,
    stopped: bool,
}

impl Proxy {
    pub fn new(config: Config) -> Self {
        crate::credentials::conceal_known(&config);
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let slots = (descriptors / DESCRIPTORS_PER_CONNECTION).min(MAX_CONNECTIONS);
        let shared = Shared {
            config,
            clients: Default::default(),
            secrets: Default::default(),
            refreshing: Default::default(),
            admitting: Semaphore::new(MAX_ADMITTING),
        };
        let slots = Arc::new(Semaphore::new(slots as usize));
        Self { shared: Arc::new(shared), slots, state: Arc::default() }
    }

    /// Serves the port that the proxy variables name.
    pub fn serve(&self, listener: TcpListener) -> io::Result<()> {
        self.listen(listener, None)
    }

    /// Serves a listener that stands for `port` on the host's loopback. Rules judge each connection.
    pub fn serve_loopback(&self, listener: TcpListener, port: u16) -> io::Result<()> {
        self.listen(listener, Some(Target::localhost(port)))
    }

    /// Relays a listener of the host's to a server inside, which `connect` reaches.
    pub fn publish(
        &self,
        listener: TcpListener,
        connect: impl Fn() -> io::Result<TcpStream> + Send + Sync + 'static,
    ) -> io::Result<Published> {
        listener.set_nonblocking(true)?;
        let mut state = self.state.lock();
        let runtime = state.runtime().ok_or_else(|| io::Error::other(Failure::Stopped))?;
        let connect = Arc::new(connect);
        let accepting = accept(listener, self.slots.clone(), move |socket, _, slot| {
            let connect = connect.clone();
            tokio::spawn(async move {
                let _slot = slot;
                let inside = spawn_blocking(move || connect()).await??;
                inside.set_nonblocking(true)?;
                inside.set_nodelay(true)?;
                tunnel::relay(socket, &[], Stream::new(tokio::net::TcpStream::from_std(inside)?))
                    .await
            });
        });
        Ok(Published(runtime.spawn(accepting).abort_handle()))
    }

    fn listen(&self, listener: TcpListener, service: Option<Target>) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        self.state.lock().listeners.push(listener.try_clone()?);
        let (shared, slots, state) = (self.shared.clone(), self.slots.clone(), self.state.clone());
        // Should this fail, the shutdown makes the port refuse connections rather than hang.
        thread::Builder::new().name("proxy".into()).spawn(move || {
            let _ = rustix::io::retry_on_intr(|| {
                poll(&mut [PollFd::new(&listener, PollFlags::IN)], None)
            });
            let serve = move |socket, source_port, slot| {
                let connection = Connection::new(shared.clone(), source_port, slot);
                match service.clone() {
                    Some(target) => drop(tokio::spawn(connection.serve_service(socket, target))),
                    None => drop(tokio::spawn(connection.serve_proxy(socket))),
                }
            };
            let mut state = state.lock();
            match state.runtime() {
                Some(runtime) => drop(runtime.spawn(accept(listener, slots, serve))),
                None => drop(shutdown(&listener, Shutdown::Read)),
            }
        })?;
        Ok(())
    }

    /// Closes every connection. A refresh in flight reaches the host's store, and model requests
    /// in flight are charged, before this returns.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopped = true;
        for listener in state.listeners.drain(..) {
            let _ = shutdown(&listener, Shutdown::Read);
        }
        if let Some(runtime) = state.runtime.take() {
            let _no_refresh = self.shared.refreshing.blocking_lock();
            // Only a job that waits for a person or a program takes this long.
            runtime.shutdown_timeout(Duration::from_millis(500));
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop();
    }
}

impl State {
    fn runtime(&mut self) -> Option<&Runtime> {
        if self.runtime.is_none() && !self.stopped {
            let mut builder = Builder::new_multi_thread();
            // One relays over a gigabyte a second. A second would add a wake-up to most steps.
            builder.worker_threads(1).thread_name("proxy").enable_all();
            self.runtime = builder.build().ok();
        }
        self.runtime.as_ref()
    }
}

async fn accept(
    listener: TcpListener,
    slots: Arc<Semaphore>,
    serve: impl Fn(tokio::net::TcpStream, u16, OwnedSemaphorePermit),
) -> io::Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            // Out of descriptors, most likely, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let slot = slots.clone().acquire_owned().await.map_err(io::Error::other)?;
        let _ = socket.set_nodelay(true);
        serve(socket, peer.port(), slot);
    }
}
