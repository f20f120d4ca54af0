//! A host and port, in one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use http::uri::Authority;
use toprope_core::pattern::wildcard_matches;
use url::{Host, Url};

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    /// In lower case, with no final dot. An address is in its usual form, with brackets for IPv6.
    host: String,
    pub port: u16,
}

impl Target {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let name = match Host::parse(host).ok()? {
            Host::Domain(name) => name,
            Host::Ipv4(address) => return Some(Self::of_address(address.into(), port)),
            Host::Ipv6(address) => return Some(Self::of_address(address.into(), port)),
        };
        let name = name.strip_suffix('.').unwrap_or(&name);
        // Anything else could act as a pattern in a stored grant.
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let valid = name.split('.').all(|label| !label.is_empty() && label.bytes().all(plain));
        (valid && name.len() <= 253).then(|| Self { host: name.into(), port })
    }

    pub fn of_address(address: IpAddr, port: u16) -> Self {
        let host = match address.to_canonical() {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        };
        Self { host, port }
    }

    pub fn of_authority(authority: &Authority, default_port: u16) -> Option<Self> {
        Self::new(authority.host(), authority.port_u16().unwrap_or(default_port))
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        Self::new(url.host_str()?, url.port_or_known_default()?)
    }

    pub fn localhost(port: u16) -> Self {
        Self { host: "localhost".into(), port }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// The host as a certificate names it.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// The addresses of a host that needs no look-up.
    pub fn known_addresses(&self) -> Option<Vec<IpAddr>> {
        if self.host == "localhost" || self.host.ends_with(".localhost") {
            return Some(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        Some(vec![self.bare_host().parse().ok()?])
    }

    pub fn is_address(&self) -> bool {
        self.host == "localhost" || self.bare_host().parse::<IpAddr>().is_ok()
    }

    pub fn is_localhost(&self) -> bool {
        LOOPBACK_NAMES.contains(&self.host())
    }

    pub fn is_loopback(&self) -> bool {
        self.known_addresses().is_some_and(|addresses| addresses.iter().all(IpAddr::is_loopback))
    }

    /// Every name of this host.
    pub fn names(&self) -> Vec<&str> {
        if self.is_localhost() { LOOPBACK_NAMES.into() } else { vec![self.host()] }
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.port == other.port && self.names().contains(&other.host())
    }

    pub fn is_at(&self, url: &Url) -> bool {
        Self::of_url(url).is_some_and(|other| self.same_as(&other))
    }

    /// Whether a `host` or `host:port` pattern names it.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.to_ascii_lowercase();
        self.names().iter().any(|name| {
            wildcard_matches(&pattern, name)
                || wildcard_matches(&pattern, &format!("{name}:{}", self.port))
        })
    }

    /// The resource of a `network` action for one request.
    pub fn request(&self, method: &str, path: &str) -> String {
        match self.port {
            443 => format!("{method} {}{path}", self.host),
            _ => format!("{method} {self}{path}"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_host_becomes_one() {
        for host in ["127.1", "0x7f.0.0.1", "2130706433", "127.0.0.1.", "[::ffff:7f00:1]"] {
            assert_eq!(Target::new(host, 80).unwrap().to_string(), "127.0.0.1:80", "{host}");
        }
        assert_eq!(Target::new("API.Example.test.", 1).unwrap().host(), "api.example.test");
        for host in ["*.test", "a..test", "", "a b", "a.test.."] {
            assert_eq!(Target::new(host, 1), None, "{host}");
        }
    }
}
