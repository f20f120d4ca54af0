//! The way to a server: its addresses, or the company's proxy.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::time::Duration;

use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::BufReader;
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;

use crate::failure::Failure;
use crate::stream::Stream;
use crate::target::Target;
use crate::{Config, Trust, body};

/// The head start of each address over the next.
const STAGGER: Duration = Duration::from_millis(250);
/// Behind a company proxy, queries for outside names often get no answer at all.
const LOOK_UP_BEHIND_PROXY: Duration = Duration::from_secs(1);
const READ_AHEAD_BYTES: usize = 64 << 10;

/// The proxy that the user's own programs go out through, if any.
pub struct CompanyProxy(Matcher);

impl CompanyProxy {
    /// From `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case.
    pub fn from_env() -> Self {
        Self(Matcher::from_env())
    }

    pub fn at(url: Option<&str>) -> Self {
        Self(Matcher::builder().all(url.unwrap_or_default()).build_lossy())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub target: Target,
    pub tls: bool,
    /// Behind a company proxy there may be none, since only it can look names up.
    pub addresses: Vec<IpAddr>,
    via: Option<(Uri, Option<HeaderValue>)>,
}

impl Route {
    /// Looks the name up, so call it only for a target that is allowed: a query leaves the machine.
    pub async fn find(target: &Target, tls: bool, proxy: &CompanyProxy) -> Result<Self, Failure> {
        let uri = format!("{}://{target}", scheme(tls)).parse().ok();
        let via = uri.filter(|_| !target.is_loopback()).and_then(|uri| proxy.0.intercept(&uri));
        let via = via.map(|via| (via.uri().clone(), via.basic_auth().cloned()));
        let addresses = match via {
            Some(_) => within(LOOK_UP_BEHIND_PROXY, resolve(target)).await.unwrap_or_default(),
            None => resolve(target).await.map_err(|error| Failure::upstream(target, &error))?,
        };
        Ok(Self { target: target.clone(), tls, addresses, via })
    }

    pub fn leads_to(&self, target: &Target, tls: bool) -> bool {
        self.target == *target && self.tls == tls
    }

    pub fn is_direct(&self) -> bool {
        self.via.is_none()
    }

    /// What a plain request must show to the company's proxy.
    pub fn proxy_authorization(&self) -> Option<HeaderValue> {
        self.via.as_ref().filter(|_| !self.tls)?.1.clone()
    }

    /// A stream of bytes to the target.
    pub async fn connect(&self, config: &Config) -> io::Result<Stream> {
        within(config.patience, async {
            match &self.via {
                None => dial(&self.addresses, self.target.port).await.map(Stream::new),
                Some((proxy, authorization)) => {
                    let stream = dial_proxy(proxy, &config.trust).await?;
                    tunnel_through(stream, &self.target, authorization).await
                }
            }
        })
        .await
    }

    /// A stream that takes requests for the target.
    pub async fn connect_http(&self, config: &Config, http2: bool) -> io::Result<Stream> {
        if let (Some((proxy, _)), false) = (&self.via, self.tls) {
            let mut stream = within(config.patience, dial_proxy(proxy, &config.trust)).await?;
            stream.proxied = true;
            return Ok(stream);
        }
        let stream = self.connect(config).await?;
        if !self.tls {
            return Ok(stream);
        }
        within(config.patience, encrypt(stream, &self.target, &config.trust, http2)).await
    }
}

pub fn scheme(tls: bool) -> &'static str {
    if tls { "https" } else { "http" }
}

pub async fn within<T>(limit: Duration, job: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| io::Error::new(ErrorKind::TimedOut, format!("it was silent for {limit:?}"));
    timeout(limit, job).await.map_err(silent)?
}

async fn resolve(target: &Target) -> io::Result<Vec<IpAddr>> {
    if let Some(addresses) = target.known_addresses() {
        return Ok(addresses);
    }
    let found = lookup_host((target.host(), target.port)).await?;
    Ok(found.map(|address| address.ip().to_canonical()).collect())
}

/// Races the addresses, so that a dead one, or a dead IPv6 route, costs little.
async fn dial(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut failure = io::Error::new(ErrorKind::NotFound, "it has no address");
    let (mut attempts, mut waiting) = (JoinSet::new(), addresses.iter());
    loop {
        if let Some(&address) = waiting.next() {
            attempts.spawn(TcpStream::connect((address, port)));
        }
        let finished = tokio::select! {
            finished = attempts.join_next() => finished,
            () = sleep(STAGGER) => continue,
        };
        match finished.transpose()? {
            Some(Ok(socket)) => return socket.set_nodelay(true).map(|()| socket),
            Some(Err(error)) if failure.kind() != ErrorKind::ConnectionRefused => failure = error,
            Some(Err(_)) => {}
            None => return Err(failure),
        }
    }
}

async fn encrypt(
    stream: Stream,
    target: &Target,
    trust: &Trust,
    http2: bool,
) -> io::Result<Stream> {
    let name = ServerName::try_from(target.bare_host().to_owned()).map_err(io::Error::other)?;
    let config = trust.client(http2).map_err(io::Error::other)?;
    // rustls reads 4 KiB at a time.
    let stream = BufReader::with_capacity(READ_AHEAD_BYTES, stream);
    let encrypted = TlsConnector::from(config).connect(name, stream).await?;
    let http2 = encrypted.get_ref().1.alpn_protocol() == Some(b"h2");
    let mut stream = Stream::new(encrypted);
    stream.http2 = http2;
    Ok(stream)
}

async fn dial_proxy(proxy: &Uri, trust: &Trust) -> io::Result<Stream> {
    let reach = async {
        let (tls, port) = match proxy.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err(io::Error::other("only http and https proxies are supported")),
        };
        let target = proxy.authority().and_then(|name| Target::of_authority(name, port));
        let target = target.ok_or_else(|| io::Error::other("it has no valid host"))?;
        let stream = Stream::new(dial(&resolve(&target).await?, target.port).await?);
        if tls { encrypt(stream, &target, trust, false).await } else { Ok(stream) }
    };
    reach.await.map_err(|error| io::Error::other(format!("your proxy at {proxy} failed: {error}")))
}

async fn tunnel_through(
    proxy: Stream,
    target: &Target,
    authorization: &Option<HeaderValue>,
) -> io::Result<Stream> {
    let open = async {
        let (mut sender, driver) =
            hyper::client::conn::http1::handshake(TokioIo::new(proxy)).await?;
        tokio::spawn(driver.with_upgrades());
        let mut request = Request::connect(target.to_string()).header(HOST, target.to_string());
        if let Some(value) = authorization {
            request = request.header(PROXY_AUTHORIZATION, value);
        }
        let reply = sender.send_request(request.body(body::whole(""))?).await?;
        if !reply.status().is_success() {
            return Err(format!("it answered {}", reply.status()).into());
        }
        Ok::<_, body::BoxError>(Stream::new(TokioIo::new(hyper::upgrade::on(reply).await?)))
    };
    open.await.map_err(|error| io::Error::other(format!("your proxy opened no tunnel: {error}")))
}
