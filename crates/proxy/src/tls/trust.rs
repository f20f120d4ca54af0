//! The certificates that the user trusts, by which the proxy checks servers.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_native_certs::load_certs_from_paths;

/// Variables by which programs are given a file that replaces their roots.
pub const CA_VARIABLES: [&str; 12] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",
    "DENO_CERT",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

#[derive(Default)]
pub struct Trust {
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    /// What the user gives Node beyond its built-in roots.
    node_extra: Vec<PathBuf>,
    /// For HTTP/1.1 alone, and with HTTP/2.
    clients: OnceLock<Result<[Arc<ClientConfig>; 2], String>>,
}

impl Trust {
    /// The system's roots, and all that this process's variables name, besides `more`.
    pub fn from_env(more: Vec<PathBuf>) -> Self {
        let mut node_extra = more;
        node_extra.extend(env::var_os("NODE_EXTRA_CA_CERTS").map(PathBuf::from));
        let named = CA_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
        let mut files: Vec<_> = named.chain(node_extra.clone()).collect();
        files.extend(openssl_probe::probe().cert_file);
        files.sort();
        files.dedup();
        let folders = env::var_os("SSL_CERT_DIR").map(|list| env::split_paths(&list).collect());
        Self { files, folders: folders.unwrap_or_default(), node_extra, ..Self::default() }
    }

    pub fn of_file(file: PathBuf) -> Self {
        Self { files: vec![file], ..Self::default() }
    }

    /// `first`, then every trusted file's certificates.
    pub(crate) fn bundle(&self, first: &str) -> Vec<u8> {
        join_certificates(first, &self.files)
    }

    pub(crate) fn node_bundle(&self, first: &str) -> Vec<u8> {
        join_certificates(first, &self.node_extra)
    }

    pub(crate) fn client(&self, http2: bool) -> Result<Arc<ClientConfig>, String> {
        let [plain, both] = self.clients.get_or_init(|| self.load()).clone()?;
        Ok(if http2 { both } else { plain })
    }

    fn load(&self) -> Result<[Arc<ClientConfig>; 2], String> {
        let from_files = self.files.iter().map(|file| load_certs_from_paths(Some(file), None));
        let from_folders = self.folders.iter().map(|dir| load_certs_from_paths(None, Some(dir)));
        let mut trusted: Vec<_> = from_files.chain(from_folders).flat_map(|r| r.certs).collect();
        trusted.sort_by(|one, other| one.cmp(other));
        trusted.dedup();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), super::provider())
            .build()
            .map_err(|_| "no root certificate was found; install some, or set SSL_CERT_FILE")?;
        let config = ClientConfig::builder_with_provider(super::provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chains, trusted }))
            .with_no_client_auth();
        Ok([false, true].map(|http2| {
            let mut config = config.clone();
            config.alpn_protocols = super::protocols(http2);
            Arc::new(config)
        }))
    }
}

/// Copies certificates only, because such a file can hold a private key too.
fn join_certificates(first: &str, files: &[PathBuf]) -> Vec<u8> {
    const BEGIN: &[u8] = b"-----BEGIN CERTIFICATE-----";
    const END: &[u8] = b"-----END CERTIFICATE-----";
    let mut bundle = first.as_bytes().to_vec();
    let mut texts: Vec<_> = files.iter().filter_map(|file| fs::read(file).ok()).collect();
    // Several variables often name copies of one bundle, and every client parses all of this.
    texts.sort();
    texts.dedup();
    for text in texts {
        bundle.reserve(text.len());
        let begins = memchr::memmem::find_iter(&text, BEGIN);
        for (begin, end) in begins.zip(memchr::memmem::find_iter(&text, END)) {
            bundle.extend(text.get(begin..end + END.len()).unwrap_or_default());
            bundle.push(b'\n');
        }
    }
    bundle
}

/// The usual checks, and also a self-signed certificate that the user trusts as it is.
/// OpenSSL accepts one, and marks those that it makes as authorities, which webpki refuses.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(leaf, chain, name, ocsp, now) {
            // Dates are checked first, and have errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trusted.iter().any(|trusted| trusted == leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
