//! One request that the proxy can read, from its arrival to its reply.

use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, HOST, RANGE, SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use http::uri::Authority;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::body::{self, Body, BoxError};
use crate::connection::Connection;
use crate::credentials::{self, Redactor};
use crate::failure::Failure;
use crate::route::scheme;
use crate::target::Target;
use crate::{client, github, model};

/// Headers by which many servers let a request pose as another.
const OVERRIDES: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// The one server that a connection is for.
#[derive(Clone)]
pub struct Origin {
    pub target: Target,
    pub tls: bool,
    /// The connection was allowed as a whole.
    pub allowed: bool,
}

/// What a request is judged by.
#[derive(Debug, Clone)]
pub struct Head {
    pub target: Target,
    pub tls: bool,
    pub method: Method,
    /// As the server will understand it, without the query.
    pub path: String,
    pub upgrades: bool,
}

pub async fn handle(
    connection: Arc<Connection>,
    origin: Option<Origin>,
    request: Request<Incoming>,
) -> Response<Body> {
    let mut request = body::of_request(request);
    let head = match read_head(&connection, origin.as_ref(), &mut request).await {
        Ok(head) => head,
        Err(failure) => return failure.as_text(),
    };
    let wants_json = head.path.ends_with("/graphql") || github::is_from_gh(request.headers());
    let egress = &connection.shared.config.egress;
    if origin.is_some_and(|origin| origin.allowed) {
        forward(&connection, &head, request).await.unwrap_or_else(|failure| failure.as_text())
    } else if let Some(destination) = model::destination(egress, &head, request.headers()) {
        let reply = model::exchange(&connection, destination, head, request).await;
        reply.unwrap_or_else(|failure| failure.as_model_error())
    } else if let Some(login) =
        model::logins(egress).find(|login| head.is_post_to(&login.refresh_url))
    {
        let reply =
            credentials::refresh(Arc::clone(&connection), Arc::clone(login), head, request).await;
        reply.unwrap_or_else(|failure| failure.as_json())
    } else {
        let reply = exchange(&connection, head, request).await;
        reply.unwrap_or_else(
            |failure| if wants_json { failure.as_json() } else { failure.as_text() },
        )
    }
}

impl Head {
    pub fn is_for(&self, url: &url::Url) -> bool {
        self.target.is_at(url) && url.scheme() == scheme(self.tls)
    }

    fn is_post_to(&self, url: &url::Url) -> bool {
        self.is_for(url) && self.method == Method::POST && self.path == url.path()
    }

    /// A URL on the same server.
    pub fn url(&self, path_and_query: &str) -> Result<Uri, Failure> {
        let url = format!("{}://{}{path_and_query}", scheme(self.tls), self.authority());
        url.parse().map_err(|_| Failure::Malformed("its URL is not valid".into()))
    }

    fn authority(&self) -> String {
        if self.target.port == default_port(self.tls) {
            self.target.host().into()
        } else {
            self.target.to_string()
        }
    }
}

fn default_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}

/// Checks that a request names one server and one path, and gives it a whole URL.
async fn read_head(
    connection: &Connection,
    origin: Option<&Origin>,
    request: &mut Request<Body>,
) -> Result<Head, Failure> {
    let malformed = |cause: &str| Failure::Malformed(cause.into());
    let (uri, headers) = (request.uri(), request.headers());
    let tls = match (origin, uri.scheme_str()) {
        (Some(origin), _) => origin.tls,
        (None, Some("https" | "wss")) => true,
        (None, Some("http" | "ws")) => false,
        (None, _) => return Err(malformed("a proxy takes whole http and https URLs only")),
    };
    let hosts = headers.get_all(HOST).iter().map(|host| Authority::try_from(host.as_bytes()).ok());
    let mut target = origin.map(|origin| origin.target.clone());
    for name in uri.authority().cloned().map(Some).into_iter().chain(hosts).collect::<Vec<_>>() {
        let port = target.as_ref().map_or(default_port(tls), |target| target.port);
        let named = name.and_then(|name| Target::of_authority(&name, port));
        let named = named.ok_or_else(|| malformed("it names no valid host"))?;
        if let Some(target) = target.filter(|target| !target.same_as(&named)) {
            return connection
                .judge(move |judge| Err(judge.mismatch(&target, &named.to_string())))
                .await;
        }
        target = Some(named);
    }
    let (uri, headers) = (request.uri(), request.headers());
    if let Some(name) = OVERRIDES.iter().find(|&&name| headers.contains_key(name)) {
        return Err(malformed(&format!("its `{name}` header hides what it does")));
    }
    let head = Head {
        target: target.ok_or_else(|| malformed("it names no host"))?,
        tls,
        method: request.method().clone(),
        path: plain_path(uri.path()).ok_or_else(|| malformed("its path has `.` or `..` in it"))?,
        upgrades: headers
            .get_all(UPGRADE)
            .iter()
            .any(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")),
    };
    *request.uri_mut() = head.url(uri.path_and_query().map_or("/", |rest| rest.as_str()))?;
    // Any other upgrade, such as to h2c, would carry requests that no one judges.
    request.headers_mut().remove(UPGRADE);
    if head.upgrades {
        request.headers_mut().insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    Ok(head)
}

/// Undoes doubled slashes and the escapes that mean nothing. Servers differ on `..`, so a path with
/// one has no plain form.
fn plain_path(path: &str) -> Option<String> {
    let mut plain = percent_decode_str(path).decode_utf8_lossy().into_owned();
    let mut last = '\0';
    plain.retain(|next| (std::mem::replace(&mut last, next), next) != ('/', '/'));
    let climbs = plain.split(['/', '\\', ';']).any(|segment| matches!(segment, "." | ".."));
    let escaped = || plain.replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    (plain.starts_with('/') && !climbs).then(escaped)
}

/// Judges a request by the `network` rules, and sends it with the credentials that it asks for.
pub async fn exchange(
    connection: &Arc<Connection>,
    head: Head,
    mut request: Request<Body>,
) -> Result<Response<Body>, Failure> {
    let shared = &connection.shared;
    let loans = credentials::asked_for(&shared.config.credentials, &head, request.headers());
    if let Some(reply) =
        credentials::try_without_login(connection, &head, &loans, &mut request).await?
    {
        return Ok(reply);
    }
    let github = github::access(connection, &head, &loans, &mut request).await?;
    let (judged, lent) = (head.clone(), credentials::names(&loans));
    connection.judge(move |judge| judge.request(&judged, &lent, github)).await?;
    credentials::lend(shared, &loans, request.headers_mut()).await?;
    forward(connection, &head, request).await
}

/// Sends a request that has been allowed. No known secret comes back in the reply.
pub async fn forward(
    connection: &Arc<Connection>,
    head: &Head,
    mut request: Request<Body>,
) -> Result<Response<Body>, Failure> {
    let shared = &connection.shared;
    let route = connection.route(&head.target, head.tls).await?;
    let is_model = model::provider_at(&shared.config.egress, &head.target).is_some();
    let may_echo = is_model
        || shared.config.credentials.iter().any(|credential| credential.is_bound_to(&head.target));
    if may_echo {
        // Compression would hold a model's events back, and a part of a compressed body is unreadable.
        let offered = request.headers().get(ACCEPT_ENCODING).and_then(|it| it.to_str().ok());
        let gzip = offered.is_some_and(|it| it.contains("gzip"))
            && !is_model
            && !request.headers().contains_key(RANGE);
        let readable = HeaderValue::from_static(if gzip { "gzip" } else { "identity" });
        request.headers_mut().insert(ACCEPT_ENCODING, readable);
        request.headers_mut().remove(SEC_WEBSOCKET_EXTENSIONS);
    }
    let inside = request.extensions_mut().remove::<OnUpgrade>();
    let mut response = client::send(shared, &route, request).await?;
    let redactor = if may_echo { shared.secrets.redactor() } else { Redactor::default() };
    if let (StatusCode::SWITCHING_PROTOCOLS, Some(inside)) = (response.status(), inside) {
        let outside = hyper::upgrade::on(&mut response);
        tokio::spawn(relay_websocket(Arc::clone(connection), inside, outside, redactor.clone()));
    }
    if !may_echo {
        return Ok(response);
    }
    let unreadable = |cause| Failure::Upstream { target: head.target.clone(), cause };
    Ok(redactor.apply(body::decoded(response).map_err(unreadable)?))
}

/// Holds the connection, so that the socket counts against the limit.
async fn relay_websocket(
    _connection: Arc<Connection>,
    inside: OnUpgrade,
    outside: OnUpgrade,
    redactor: Redactor,
) -> Result<(), BoxError> {
    let (mut from_inside, mut to_inside) = tokio::io::split(TokioIo::new(inside.await?));
    let (mut from_outside, mut to_outside) = tokio::io::split(TokioIo::new(outside.await?));
    let outward = async {
        tokio::io::copy(&mut from_inside, &mut to_outside).await?;
        to_outside.shutdown().await
    };
    let inward = async {
        let mut buffer = Vec::with_capacity(64 << 10);
        while from_outside.read_buf(&mut buffer).await? > 0 {
            redactor.mask(&mut buffer);
            to_inside.write_all(&buffer).await?;
            to_inside.flush().await?;
            buffer.clear();
        }
        to_inside.shutdown().await
    };
    Ok(tokio::try_join!(outward, inward).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_judged_as_the_server_reads_it() {
        assert_eq!(plain_path("//%61dmin///@scope%2fname").unwrap(), "/admin/@scope/name");
        assert_eq!(plain_path("/compare/a...b/.well-known").unwrap(), "/compare/a...b/.well-known");
        assert_eq!(plain_path("/a%3fb%2561").unwrap(), "/a%3Fb%2561");
        for path in ["/a/../b", "/a/%2e%2E/b", "/a/..%2fb", "/a/..;/b", "/a/..\\b", "/./b", "*"] {
            assert_eq!(plain_path(path), None, "{path}");
        }
    }
}
