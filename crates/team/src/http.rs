//! The one way in which this crate makes a request.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::{Method, StatusCode};
use url::{Host, Url};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(20);

/// An address that tokens and audit events may be sent to.
pub fn checked_url(text: &str) -> Result<Url, Error> {
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) => {
            Ok(url)
        }
        _ => Err(Error::Refused(format!(
            "`{text}` is not an HTTPS address\nhelp: write it as in `https://toprope.example.com`; plain HTTP works on loopback only"
        ))),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[expect(deprecated, reason = "the proxy uses ring too, and one provider keeps the binary small")]
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A client that follows no redirect, which could take a token elsewhere.
pub fn client_builder() -> reqwest::ClientBuilder {
    // It fails only if another part of toprope installed the same provider first.
    let _ = tls_provider().install_default();
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("toprope/", env!("CARGO_PKG_VERSION")))
}

pub(crate) fn request(method: Method, url: Url) -> Result<RequestBuilder, Error> {
    static CLIENTS: [OnceLock<Client>; 2] = [OnceLock::new(), OnceLock::new()];
    let local = url.scheme() == "http" && is_loopback(&url);
    let slot = &CLIENTS[usize::from(local)];
    let client = match slot.get() {
        Some(client) => client,
        None => {
            let builder = ClientBuilder::from(client_builder()).timeout(TIMEOUT);
            let builder = if local { builder.no_proxy().tls_certs_only([]) } else { builder };
            let built = builder.build().map_err(|error| unreachable(&url, error))?;
            slot.get_or_init(|| built)
        }
    };
    Ok(client.request(method, url))
}

/// Gives the response if it is a success.
pub(crate) fn send(url: &Url, request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().map_err(|error| unreachable(url, error))?;
    let (status, host) = (response.status(), host(url));
    if status.is_success() {
        return Ok(response);
    }
    let said = response.text().unwrap_or_default();
    if status.is_server_error()
        || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
    {
        return Err(Error::Unreachable { host, cause: format!("it answered {status}") });
    }
    Err(Error::Refused(if said.contains("\nhelp: ") && said.len() < 1000 {
        said.trim_end().into()
    } else {
        format!("{host} answered {status}\nhelp: check the address")
    }))
}

/// A webhook's path is a secret, so errors name the host alone.
pub(crate) fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    Error::Unreachable { host: host(url), cause }
}

fn host(url: &Url) -> String {
    url.origin().ascii_serialization()
}
