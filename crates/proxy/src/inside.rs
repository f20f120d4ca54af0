//! The variables and files by which programs in a sandbox find the proxy and trust it.

use toprope_core::egress::Egress;

use crate::target::Target;
use crate::tls::CA_VARIABLES;
use crate::{Authority, Credential, Trust};

/// The proxy's port on the sandbox's loopback: below the ephemeral range, and no known service's.
pub const PROXY_PORT: u16 = 19_283;
/// Where [`Inside::files`] must appear.
pub const INSIDE_FOLDER: &str = "/run/toprope/proxy";

pub struct Inside {
    pub variables: Vec<(String, String)>,
    /// Each file's name and content.
    pub files: [(&'static str, Vec<u8>); 3],
}

impl Inside {
    /// For a proxy on `port` whose files are in `folder`.
    pub fn new(
        port: u16,
        folder: &str,
        authority: &Authority,
        trust: &Trust,
        credentials: &[Credential],
    ) -> Self {
        let mut variables = Vec::new();
        let mut set = |names: &[&str], value: &str| {
            variables.extend(names.iter().map(|&name| (name.to_owned(), value.to_owned())));
        };
        let url = format!("http://127.0.0.1:{port}");
        set(&["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], &url);
        // These outrank a company proxy in the package manager's own file, which is out of reach.
        set(&["npm_config_proxy", "npm_config_https_proxy", "YARN_HTTPS_PROXY", "PIP_PROXY"], &url);
        // Servers that run inside must be reached directly. Named host services have ports here too.
        set(&["NO_PROXY", "no_proxy"], "localhost,127.0.0.1,::1,0.0.0.0");
        set(&CA_VARIABLES, &format!("{folder}/roots.pem"));
        set(&["NODE_EXTRA_CA_CERTS"], &format!("{folder}/node-roots.pem"));
        set(&["NODE_OPTIONS"], &format!("--require={folder}/fetch.cjs"));
        set(&["NODE_USE_ENV_PROXY"], "1");
        for credential in credentials {
            set(&[&credential.variable], &credential.placeholder);
        }
        let pem = authority.pem();
        let files = [
            ("roots.pem", trust.bundle(&pem)),
            ("node-roots.pem", trust.node_bundle(&pem)),
            ("fetch.cjs", include_bytes!("fetch.cjs").to_vec()),
        ];
        Self { variables, files }
    }
}

/// The ports of model endpoints on the host's loopback. Each needs a listener inside.
pub fn model_ports(egress: &Egress) -> impl Iterator<Item = u16> {
    let targets = egress.models.iter().filter_map(|model| Target::of_url(&model.base));
    targets.filter(Target::is_localhost).map(|target| target.port)
}

/// The port in a `network` resource, such as `GET localhost:8080/*`, that names the host's loopback.
pub fn loopback_port(resource: &str) -> Option<u16> {
    let address = resource.trim().rsplit(' ').next()?.split('/').next()?;
    let (host, port) = address.rsplit_once(':')?;
    let target = Target::new(host, port.parse().ok().filter(|&port| port != 0)?)?;
    target.is_localhost().then_some(target.port)
}
