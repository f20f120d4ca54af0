//! What an agent needs of the network, as its harness describes it to the proxy.

use std::fmt::Debug;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use jiff::Timestamp;
use secrecy::SecretString;
use url::Url;

#[derive(Debug, Clone, Default)]
pub struct Egress {
    pub models: Vec<ModelEndpoint>,
    /// `host` or `host/path` patterns, such as telemetry, that the agent works without. Where the
    /// policy would ask, they are refused without a question. A model endpoint's paths come first.
    pub optional: Vec<String>,
}

/// A model API. It is open without a `network` rule, unless `provider.use` denies it.
#[derive(Debug, Clone)]
pub struct ModelEndpoint {
    /// The resource of `provider.use`, such as `anthropic`.
    pub provider: String,
    /// The host's own URL for it. One on loopback gets the same port inside the sandbox.
    pub base: Url,
    /// Patterns for what follows `base`, such as `/v1/messages` or `/v1beta/models*`. Only these
    /// paths are open and get the credential; `network` rules judge the rest of the host.
    pub paths: Vec<String>,
    pub credential: Option<ModelCredential>,
}

#[derive(Debug, Clone)]
pub enum ModelCredential {
    Key { placeholder: String, secret: SecretString },
    Login(Arc<Login>),
}

/// A subscription login. The agent holds `placeholders`, and gets them again when it refreshes.
#[derive(Debug)]
pub struct Login {
    pub placeholders: Placeholders,
    /// Where the agent posts its OAuth refresh, as JSON or as a form.
    pub refresh_url: Url,
    pub store: Box<dyn TokenStore>,
}

#[derive(Debug, Clone)]
pub struct Placeholders {
    pub access: String,
    pub refresh: String,
    /// Stands in for an `id_token` in the reply to a refresh.
    pub id: Option<String>,
}

/// The host's own copy of a login, which the agent's CLI outside the sandbox shares.
pub trait TokenStore: Debug + Send + Sync {
    /// Keeps other refreshes out until the result is dropped.
    fn lock(&self) -> io::Result<Box<dyn Send>>;

    fn read(&self) -> io::Result<Tokens>;

    /// Saves these durably, and keeps every other field of the store, as well as any that is `None` here.
    fn write(&self, tokens: &Tokens) -> io::Result<()>;
}

#[derive(Debug, Clone)]
pub struct Tokens {
    pub access: SecretString,
    pub refresh: Option<SecretString>,
    pub id: Option<SecretString>,
    /// When `access` expires.
    pub expires: Option<Timestamp>,
}

/// A new stand-in for a secret. `prefix` is for programs that check a token's shape.
pub fn placeholder(prefix: &str) -> String {
    format!("{prefix}toprope-placeholder-{}", crate::random_hex::<12>())
}

/// Whether an address is on this machine or its own networks, and so opens only to a rule that names it.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let special =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _]);
            special || v4.is_loopback() || v4.is_private() || v4.is_link_local()
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
                is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_ranges_are_known_in_every_spelling() {
        let private = "127.8.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.9 100.64.0.1 :: ::1 \
                       fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for address in private.split_whitespace() {
            assert!(is_private(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.9", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7109"] {
            assert!(!is_private(address.parse().unwrap()), "{address}");
        }
    }
}
