//! Sending a request to its server, on a connection that is kept for the next.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use http::header::{
    CONNECTION, COOKIE, EXPECT, HOST, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TRANSFER_ENCODING,
    UPGRADE,
};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, Version};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;

use crate::Shared;
use crate::body::{self, Body};
use crate::failure::Failure;
use crate::route::{Route, within};
use crate::stream::Stream;

const MAX_POOLS: usize = 64;
const MAX_IDLE_CONNECTIONS: usize = 16;

/// A pool for each route, so that a request can only reach the addresses that were checked for it.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<(Route, bool), Client<Connector, Body>>>);

/// Sends a request that has a whole URL.
pub async fn send(
    shared: &Arc<Shared>,
    route: &Route,
    mut request: Request<Body>,
) -> Result<Response<Body>, Failure> {
    let http2 = request.version() == Version::HTTP_2;
    *request.version_mut() = Version::HTTP_11;
    let upgrades = request.headers().contains_key(UPGRADE);
    let patience = shared.config.patience * if body::is_empty(request.body()) { 1 } else { 10 };
    let headers = request.headers_mut();
    remove_hop_headers(headers, upgrades);
    headers.remove(HOST);
    headers.remove(EXPECT);
    headers.extend(route.proxy_authorization().map(|value| (PROXY_AUTHORIZATION, value)));
    if http2 {
        join_cookies(headers);
    }
    let sent = pool(shared, route, http2).request(request);
    let failed =
        |error: &(dyn std::error::Error + 'static)| Failure::upstream(&route.target, error);
    let reply = within(patience, async { Ok(sent.await) }).await.map_err(|error| failed(&error))?;
    let mut response = reply.map_err(|error| failed(&error))?;
    let upgraded = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    remove_hop_headers(response.headers_mut(), upgraded);
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(body::streamed))
}

fn pool(shared: &Arc<Shared>, route: &Route, http2: bool) -> Client<Connector, Body> {
    let mut pools = shared.clients.0.lock();
    if pools.len() > MAX_POOLS {
        pools.clear();
    }
    let build = || {
        Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .http1_preserve_header_case(true)
            .http2_only(http2 && !route.tls)
            .build(Connector { shared: Arc::downgrade(shared), route: route.clone(), http2 })
    };
    pools.entry((route.clone(), http2)).or_insert_with(build).clone()
}

fn remove_hop_headers(headers: &mut HeaderMap, keep_upgrade: bool) {
    for name in [CONNECTION, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TRANSFER_ENCODING] {
        headers.remove(name);
    }
    headers.remove("keep-alive");
    headers.remove("proxy-connection");
    if keep_upgrade {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    } else {
        headers.remove(UPGRADE);
    }
}

/// HTTP/2 splits the cookie header, and the server may speak only HTTP/1.1.
fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if let (2.., Ok(joined)) = (cookies.len(), HeaderValue::from_bytes(&cookies.join(&b"; "[..]))) {
        headers.insert(COOKIE, joined);
    }
}

#[derive(Clone)]
pub struct Connector {
    shared: Weak<Shared>,
    route: Route,
    http2: bool,
}

impl tower_service::Service<http::Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        let Self { shared, route, http2 } = self.clone();
        Box::pin(async move {
            let shared = shared.upgrade().ok_or_else(|| io::Error::other(Failure::Stopped))?;
            route.connect_http(&shared.config, http2).await.map(TokioIo::new)
        })
    }
}
