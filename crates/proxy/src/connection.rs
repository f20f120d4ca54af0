//! One connection from the sandbox: where it wants to go, and whether it is tunnelled or read.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio_rustls::LazyConfigAcceptor;
use toprope_core::Caller;

use crate::Shared;
use crate::body::{self, Body, BoxError};
use crate::failure::Failure;
use crate::judge::{Handling, Judge};
use crate::request::{self, Origin};
use crate::route::Route;
use crate::stream::Stream;
use crate::target::Target;
use crate::tls::HANDSHAKE_BYTE;
use crate::tunnel::{self, Opening};

pub struct Connection {
    pub shared: Arc<Shared>,
    caller: Caller,
    /// The addresses that were last checked, which serve this connection's further requests.
    route: Mutex<Option<Route>>,
    _slot: OwnedSemaphorePermit,
}

impl Connection {
    pub fn new(shared: Arc<Shared>, source_port: u16, slot: OwnedSemaphorePermit) -> Arc<Self> {
        let caller = Caller::Connection(source_port);
        Arc::new(Self { shared, caller, route: Mutex::default(), _slot: slot })
    }

    pub async fn judge<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Judge<'_>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let caller = self.caller.clone();
        self.shared.blocking(move |shared| job(&Judge { config: &shared.config, caller })).await
    }

    /// The way to a target that has been allowed.
    pub async fn route(&self, target: &Target, tls: bool) -> Result<Route, Failure> {
        if let Some(route) = self.route.lock().clone().filter(|route| route.leads_to(target, tls)) {
            return Ok(route);
        }
        let route = Route::find(target, tls, &self.shared.config.company_proxy).await?;
        let route = self.judge(|judge| judge.addresses(route)).await?;
        *self.route.lock() = Some(route.clone());
        Ok(route)
    }

    /// Serves a client that knows that it talks to a proxy.
    pub async fn serve_proxy(self: Arc<Self>, socket: TcpStream) -> hyper::Result<()> {
        let service = service_fn(|request: Request<Incoming>| {
            let connection = Arc::clone(&self);
            async move {
                Ok::<_, Infallible>(if request.method() == Method::CONNECT {
                    let reply = connection.connect(request).await;
                    reply.unwrap_or_else(|failure| failure.as_connect_reply())
                } else {
                    request::handle(connection, None, request).await
                })
            }
        });
        let mut server = http1::Builder::new();
        server.preserve_header_case(true).auto_date_header(false);
        server.serve_connection(TokioIo::new(socket), service).with_upgrades().await
    }

    /// Serves a client that takes this port for the host's service.
    pub async fn serve_service(
        self: Arc<Self>,
        socket: TcpStream,
        target: Target,
    ) -> Result<(), BoxError> {
        match self.open(&target).await? {
            (Handling::Tunnel, Some(link)) => Ok(tunnel::relay(socket, &[], link).await?),
            (handling, _) => self.read(socket, BytesMut::new(), target, handling).await,
        }
    }

    /// Judges and connects a tunnel at once. A connection that is read is judged by its requests.
    async fn open(&self, target: &Target) -> Result<(Handling, Option<Stream>), Failure> {
        let judged = target.clone();
        let handling = self.judge(move |judge| judge.connection(&judged)).await?;
        let link = match handling {
            Handling::Tunnel => Some(self.link(target).await?),
            Handling::Read => None,
        };
        Ok((handling, link))
    }

    async fn link(&self, target: &Target) -> Result<Stream, Failure> {
        let route = self.route(target, true).await?;
        let link = route.connect(&self.shared.config).await;
        link.map_err(|error| Failure::upstream(target, &error))
    }

    async fn connect(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Failure> {
        let target = request.uri().authority().and_then(|name| Target::of_authority(name, 443));
        let target = target.ok_or_else(|| Failure::Malformed("it names no valid host".into()))?;
        let (handling, link) = self.open(&target).await?;
        tokio::spawn(async move {
            let upgraded = hyper::upgrade::on(request).await?;
            let parts = upgraded.downcast::<TokioIo<TcpStream>>().map_err(|_| "not a socket")?;
            let (socket, head) = (parts.io.into_inner(), BytesMut::from(parts.read_buf));
            match link {
                Some(link) => self.tunnel(socket, head, target, link).await,
                None => self.read(socket, head, target, handling).await,
            }
        });
        Ok(Response::new(body::whole("")))
    }

    async fn tunnel(
        self: Arc<Self>,
        mut socket: TcpStream,
        mut head: BytesMut,
        target: Target,
        mut link: Stream,
    ) -> Result<(), BoxError> {
        match tunnel::opening(&mut socket, &mut head, &mut link).await? {
            // Plain requests show their Host, so they are held to it.
            Opening::Http => {
                drop(link);
                return self.read(socket, head, target, Handling::Tunnel).await;
            }
            Opening::Tls { server_name } => self.check_server_name(&target, server_name).await?,
            Opening::Other => {}
        }
        Ok(tunnel::relay(socket, &head, link).await?)
    }

    async fn check_server_name(
        &self,
        target: &Target,
        name: Option<String>,
    ) -> Result<(), Failure> {
        let Some(name) = name else { return Ok(()) };
        if Target::new(&name, target.port).is_some_and(|named| named.same_as(target)) {
            return Ok(());
        }
        let target = target.clone();
        self.judge(move |judge| Err(judge.mismatch(&target, &name))).await
    }

    async fn read(
        self: Arc<Self>,
        mut socket: TcpStream,
        mut head: BytesMut,
        target: Target,
        handling: Handling,
    ) -> Result<(), BoxError> {
        if head.is_empty() {
            socket.read_buf(&mut head).await?;
        }
        let first = *head.first().ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?;
        let tls = first == HANDSHAKE_BYTE;
        // No HTTP server takes this for a request. It is how PostgreSQL and Redis clients begin.
        if matches!(first, 0 | b'*') {
            let judged = target.clone();
            self.judge(move |judge| judge.tunnel(&judged)).await?;
            return Ok(tunnel::relay(socket, &head, self.link(&target).await?).await?);
        }
        let mut stream = Stream::rewound(head.freeze(), socket);
        if tls {
            let start = LazyConfigAcceptor::new(Default::default(), stream).await?;
            let name = start.client_hello().server_name().map(str::to_owned);
            self.check_server_name(&target, name).await?;
            let config = self.shared.config.authority.server(&target)?;
            stream = Stream::new(start.into_stream(config).await?);
        }
        let origin = Origin { target, tls, allowed: handling == Handling::Tunnel };
        let service = service_fn(move |request| {
            let reply = request::handle(Arc::clone(&self), Some(origin.clone()), request);
            async { Ok::<_, Infallible>(reply.await) }
        });
        let mut server = auto::Builder::new(TokioExecutor::new());
        server.http1().preserve_header_case(true).auto_date_header(false);
        server.serve_connection_with_upgrades(TokioIo::new(stream), service).await
    }
}
