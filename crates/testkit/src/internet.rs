//! Public names in a loopback-only network: a company's proxy, and its CA, in front of local servers.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;

use crate::Rig;

/// `staff:proxy-password`, as Basic authentication has it.
const PROXY_LOGIN: &str = "c3RhZmY6cHJveHktcGFzc3dvcmQ=";
const CA_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

pub struct Internet {
    runtime: Runtime,
    port: u16,
    authority: CertifiedIssuer<'static, KeyPair>,
    sites: Arc<Sites>,
}

#[derive(Default)]
struct Sites {
    by_name: Mutex<HashMap<String, (u16, TlsAcceptor)>>,
    asked_for: Mutex<Vec<String>>,
}

impl Rig {
    /// Starts an [`Internet`], and gives this machine its proxy and its CA.
    pub fn internet(&self) -> Internet {
        let internet = Internet::start();
        let file = self.write(self.root().join("company-ca.pem"), internet.ca_pem());
        CA_VARIABLES.iter().for_each(|name| self.set_env(name, &file));
        for name in ["HTTPS_PROXY", "https_proxy", "http_proxy"] {
            self.set_env(name, internet.proxy_url());
        }
        self.set_env("NO_PROXY", "localhost,127.0.0.1");
        internet
    }
}

impl Internet {
    pub fn start() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Test Company CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let sites = Arc::<Sites>::default();
        let served = sites.clone();
        let port = listen(&runtime, move |socket| served.clone().serve(socket));
        Self { runtime, port, authority, sites }
    }

    pub fn ca_pem(&self) -> String {
        self.authority.pem()
    }

    /// With the user and password that it demands.
    pub fn proxy_url(&self) -> String {
        format!("http://staff:proxy-password@127.0.0.1:{}", self.port)
    }

    /// Makes the plain server on a loopback `port` known as `name`: with TLS on 443, else without.
    pub fn host(&self, name: &str, port: u16) {
        self.sites.by_name.lock().insert(name.into(), (port, self.acceptor(&[name])));
    }

    /// Puts TLS for `localhost` in front of the plain server on `port`, and gives the new port.
    pub fn tls_port(&self, port: u16) -> u16 {
        let acceptor = self.acceptor(&["localhost", "127.0.0.1"]);
        listen(&self.runtime, move |socket| {
            let accepted = acceptor.accept(socket);
            async move { relay(accepted.await?, &[], port).await }
        })
    }

    /// The `host:port` or URL of each request that came to the proxy, known or not.
    pub fn asked_for(&self) -> Vec<String> {
        self.sites.asked_for.lock().clone()
    }

    #[expect(deprecated, reason = "it is the provider that toprope is built with")]
    fn acceptor(&self, names: &[&str]) -> TlsAcceptor {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let (mut params, key) =
            (CertificateParams::new(names).unwrap(), KeyPair::generate().unwrap());
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.authority).unwrap().into()];
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .unwrap();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Arc::new(config).into()
    }
}

impl Sites {
    async fn serve(self: Arc<Self>, socket: TcpStream) -> io::Result<()> {
        let (mut socket, mut head) = (BufReader::new(socket), String::new());
        while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).await? > 0 {}
        let target = head.split(' ').nth(1).unwrap_or_default();
        self.asked_for.lock().push(target.into());
        if !head.contains(PROXY_LOGIN) {
            let demand =
                b"HTTP/1.1 407 Who are you\r\nProxy-Authenticate: Basic realm=\"test\"\r\n\
                           Content-Length: 0\r\nConnection: close\r\n\r\n";
            return socket.write_all(demand).await;
        }
        let name = target.trim_start_matches("http://").split([':', '/']).next();
        let site = self.by_name.lock().get(name.unwrap_or_default()).cloned();
        let Some((port, acceptor)) = site else {
            return socket
                .write_all(b"HTTP/1.1 502 No such host\r\nContent-Length: 0\r\n\r\n")
                .await;
        };
        if !head.starts_with("CONNECT ") {
            return relay(socket, head.as_bytes(), port).await;
        }
        socket.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?;
        if target.ends_with(":443") {
            relay(acceptor.accept(socket).await?, &[], port).await
        } else {
            relay(socket, &[], port).await
        }
    }
}

fn listen<F>(runtime: &Runtime, serve: impl Fn(TcpStream) -> F + Send + 'static) -> u16
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let _ = socket.set_nodelay(true);
            tokio::spawn(serve(socket));
        }
    });
    port
}

async fn relay(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    head: &[u8],
    port: u16,
) -> io::Result<()> {
    const BUFFER_BYTES: usize = 64 << 10;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    server.set_nodelay(true)?;
    server.write_all(head).await?;
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES)
        .await
        .map(drop)
}
