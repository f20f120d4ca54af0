//! Hosts and requests, as rules and actions spell them.

use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;

use percent_encoding::percent_decode_str;
use toprope_core::egress::is_private;
use toprope_core::pattern::{normalize, wildcard_matches};
use url::Host;

const LOOPBACK: &str = "localhost";
const HTTPS_PORT: &str = "443";

/// `[METHOD] [scheme://]host[:port][/path]`. In a rule, each part may hold wildcards.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Address {
    pub method: Option<String>,
    /// In its one usual spelling.
    pub host: String,
    pub port: Option<String>,
    pub path: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let (method, rest) = match text.split_once(' ') {
            Some((method, rest)) if !method.contains(['/', ':', '.']) => {
                (Some(method.to_uppercase()), rest.trim_start())
            }
            _ => (None, text),
        };
        let (scheme, rest) = split_scheme(rest);
        // In a URL `?`, `#` and `\` end the host too; in a rule `?` is a wildcard.
        let ends_host = |c| c == '/' || (matches!(c, '?' | '#' | '\\') && scheme.is_some());
        let (authority, path) = rest.split_at(rest.find(ends_host).unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next().unwrap_or(authority);
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
            _ => (authority, None),
        };
        let port =
            port.map(|port| port.parse::<u16>().map_or(port.into(), |number| number.to_string()));
        Self {
            method,
            host: usual_host(host),
            port: port.or_else(|| {
                scheme.filter(|scheme| scheme.eq_ignore_ascii_case("http")).map(|_| "80".into())
            }),
            path: (!path.is_empty())
                .then(|| if path.starts_with('/') { path.into() } else { format!("/{path}") }),
        }
    }

    pub fn parse_rule(text: &str) -> Result<Self, &'static str> {
        let address = Self::parse(text);
        let is_port = |port: &String| port.parse::<u16>().is_ok() || port.contains(['*', '?']);
        if split_scheme(text.rsplit(' ').next().unwrap_or(text)).0.is_some() {
            Err(
                "a network rule takes no scheme\nhelp: write `host`, `host:port` or `METHOD host/path`",
            )
        } else if address.host.is_empty()
            || address.host.contains([' ', ','])
            || !address.port.iter().all(is_port)
        {
            Err("this is not a host\nhelp: write one `host`, `host:port` or `METHOD host/path`")
        } else if address.ip().is_some()
            && address.path.as_ref().is_some_and(|path| path[1..].parse::<u8>().is_ok())
        {
            Err("a network rule takes no address range\nhelp: use a wildcard, as in `10.0.*`")
        } else {
            Ok(address)
        }
    }

    /// Whether it tells one request from another, and not only the host.
    pub fn is_request(&self) -> bool {
        self.method.as_ref().is_some_and(|method| method != "*")
            || self.path.as_ref().is_some_and(|path| path != "/*")
    }

    pub fn names_host(&self) -> bool {
        self.host.contains(char::is_alphanumeric)
    }

    pub fn authority(&self) -> String {
        format!("{}:{}", self.host, self.port.as_deref().unwrap_or(HTTPS_PORT))
    }

    pub fn matches_host(&self, target: &Self) -> bool {
        let fits = |host| wildcard_matches(&self.host, host);
        // `10.*` means addresses, and must not match `10.example.com`.
        let numeric =
            self.names_host() && self.host.chars().all(|c| c.is_ascii_digit() || ".*?".contains(c));
        (fits(&target.host) && (!numeric || target.ip().is_some())
            || target.host == LOOPBACK && fits("127.0.0.1"))
            && self.port.as_ref().is_none_or(|port| {
                wildcard_matches(port, target.port.as_deref().unwrap_or(HTTPS_PORT))
            })
    }

    /// A server may read a path as sent or tidied. To restrict, either reading is enough; to allow, both must fit.
    pub fn matches(&self, target: &Self, generously: bool) -> bool {
        if !self.matches_host(target) {
            return false;
        }
        if !self.is_request() {
            return true;
        }
        let method_fits = match (&self.method, &target.method) {
            (Some(wanted), Some(method)) => {
                wildcard_matches(wanted, method) || (wanted == "GET" && method == "HEAD")
            }
            (wanted, _) => {
                wanted.as_ref().is_none_or(|wanted| wanted == "*") && target.path.is_some()
            }
        };
        let Some(wanted) = &self.path else { return method_fits };
        let (sent, bare) = (target.path.as_deref().unwrap_or("/"), target.bare_path());
        method_fits
            && if generously {
                let (wanted, tidy) = (tidy(wanted).to_lowercase(), tidy(bare).to_lowercase());
                [sent.to_lowercase(), format!("{tidy}/"), tidy]
                    .iter()
                    .any(|path| wildcard_matches(&wanted, path))
            } else {
                let path = if wanted.contains('?') && wanted.contains('=') { sent } else { bare };
                let (tidy_wanted, tidy_path) = (tidy(wanted), tidy(path));
                wildcard_matches(wanted, path)
                    && (wildcard_matches(&tidy_wanted, &tidy_path)
                        || wildcard_matches(&tidy_wanted, &(tidy_path + "/")))
            }
    }

    /// The path without its query.
    pub fn bare_path(&self) -> &str {
        self.path.as_deref().and_then(|path| path.split(['?', '#']).next()).unwrap_or("/")
    }

    /// Whether it is a request that only fetches. A host alone, as a person asks about it, counts as one.
    pub fn is_read(&self) -> bool {
        match self.method.as_deref() {
            Some("GET" | "HEAD" | "OPTIONS") => true,
            // Git fetches and npm audits send their question as a body.
            Some("POST") => {
                let path = tidy(self.bare_path());
                path.ends_with("/git-upload-pack") || path.contains("/-/npm/v1/security/")
            }
            Some(_) => false,
            None => self.port.is_none(),
        }
    }

    /// Whether `target` is at or below this URL.
    pub fn is_prefix_of(&self, target: &Self) -> bool {
        self.authority() == target.authority()
            && Path::new(&tidy(target.bare_path())).starts_with(self.bare_path())
    }

    pub fn is_loopback(&self) -> bool {
        self.host == LOOPBACK
    }

    pub fn is_private(&self) -> bool {
        self.is_loopback() || self.host.ends_with(".localhost") || self.ip().is_some_and(is_private)
    }

    fn ip(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok()
    }
}

pub(crate) fn split_scheme(text: &str) -> (Option<&str>, &str) {
    match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains(['/', '.', ':']) => (Some(scheme), rest),
        _ => (None, text),
    }
}

pub(crate) fn is_named_host(text: &str) -> bool {
    Address::parse_rule(text).is_ok_and(|address| address.names_host() && !address.is_request())
}

fn tidy(path: &str) -> String {
    let decoded = percent_decode_str(path).decode_utf8_lossy().replace('\\', "/");
    normalize(Path::new(&decoded)).to_string_lossy().into_owned()
}

fn usual_host(host: &str) -> String {
    let host = host.trim_end_matches('.');
    let bracketed = if host.contains(':') && !host.starts_with('[') {
        format!("[{host}]")
    } else {
        host.into()
    };
    let ip = match Host::parse(&bracketed) {
        Ok(Host::Ipv4(ip)) => IpAddr::V4(ip),
        Ok(Host::Ipv6(ip)) => ip.to_canonical(),
        Ok(Host::Domain(name)) => return name,
        Err(_) => return host.to_lowercase(),
    };
    match ip {
        IpAddr::V4(Ipv4Addr::LOCALHOST) => LOOPBACK.into(),
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) if ip.is_loopback() => LOOPBACK.into(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}
