//! The session's certificate authority. Its key never leaves the supervisor's memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::target::Target;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_CACHED_HOSTS: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot make a certificate for the session: {0}\nhelp: check the system's clock")]
    Make(#[from] rcgen::Error),
    #[error("cannot set up TLS for the session: {0}\nhelp: check the system's clock")]
    Use(#[from] rustls::Error),
}

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self, CertificateError> {
        // Sessions can nest, and clients look an issuer up by its name.
        let name = format!("toprope session {}", toprope_core::random_hex::<4>());
        let mut params = parameters(&name, Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self { issuer, servers: Mutex::default() })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub(crate) fn server(&self, target: &Target) -> Result<Arc<ServerConfig>, CertificateError> {
        let mut servers = self.servers.lock();
        if let Some(config) = servers.get(target.host()) {
            return Ok(Arc::clone(config));
        }
        let mut names = target.names();
        // Through a proxy, npm checks an address's certificate against this name.
        names.extend((target.is_address() && !target.is_localhost()).then_some("localhost"));
        let names = names.iter().map(|name| name.trim_matches(['[', ']']).into()).collect();
        let mut params = parameters("toprope proxy", names)?;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let mut config = ServerConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = super::protocols(true);
        if servers.len() == MAX_CACHED_HOSTS {
            servers.clear();
        }
        Ok(Arc::clone(servers.entry(target.host().into()).or_insert(Arc::new(config))))
    }
}

fn parameters(name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + 365 * DAY).into();
    Ok(params)
}
