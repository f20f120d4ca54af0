//! Both sides of a decrypted connection.

mod authority;
pub mod java;
mod trust;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub use authority::{Authority, CertificateError};
pub use trust::{CA_VARIABLES, Trust};

/// The first byte of every TLS connection.
pub const HANDSHAKE_BYTE: u8 = 0x16;

#[expect(deprecated, reason = "the other provider needs a C toolchain, and starts more slowly")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For HTTP clients that take the process's default.
pub fn install_tls_provider() {
    // It fails only if there is one already.
    let _ = Arc::unwrap_or_clone(provider()).install_default();
}

fn protocols(http2: bool) -> Vec<Vec<u8>> {
    http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect()
}
