//! The variables and files by which programs in a sandbox find the proxy and trust it.

use std::path::Path;

use toprope_core::egress::Egress;

use crate::target::Target;
use crate::tls::{CA_VARIABLES, java};
use crate::{Credential, Source, Trust};

/// The proxy's port on the sandbox's loopback: below the ephemeral range, and no known service's.
pub const PROXY_PORT: u16 = 19_283;
/// Where [`Inside::files`] must appear.
pub const INSIDE_FOLDER: &str = "/run/toprope/proxy";

const PROXY_VARIABLES: [&str; 9] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
    // These outrank a company proxy in a project's own settings, which is out of reach.
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
];

/// A proxy on `port` whose files are in `folder`.
#[derive(Clone)]
pub struct Inside {
    pub port: u16,
    pub folder: String,
    /// Whether to set Java's build tools up too, which takes a moment.
    pub java: bool,
}

impl Inside {
    /// Those that replace the user's.
    pub fn variables(&self, credentials: &[Credential]) -> Vec<(String, String)> {
        let Self { port, folder, .. } = self;
        let mut variables = Vec::new();
        let mut set = |names: &[&str], value: &str| {
            variables.extend(names.iter().map(|&name| (name.to_owned(), value.to_owned())));
        };
        set(&PROXY_VARIABLES, &format!("http://127.0.0.1:{port}"));
        // Servers that run inside must be reached directly. Named host services have ports here too.
        set(&["NO_PROXY", "no_proxy"], "localhost,127.0.0.1,::1,0.0.0.0");
        set(&CA_VARIABLES, &format!("{folder}/roots.pem"));
        set(&["NODE_EXTRA_CA_CERTS"], &format!("{folder}/node-roots.pem"));
        set(&["NODE_USE_ENV_PROXY"], "1");
        for credential in credentials.iter().filter(|it| !matches!(it.source, Source::Registry(_)))
        {
            set(&[&credential.variable], &credential.placeholder);
        }
        variables
    }

    /// Variables that hold options, to which these are added.
    pub fn options(&self, home: &Path) -> Vec<(&'static str, String)> {
        let Self { port, folder, java } = self;
        let mut options = vec![("NODE_OPTIONS", format!("--require={folder}/fetch.cjs"))];
        if *java {
            let mut properties = format!(
                "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 \
                 -Dhttps.proxyPort={port} -Djavax.net.ssl.trustStore={folder}/roots.jks"
            );
            // Java takes the home folder from the account, and the settings are under HOME.
            let home = home.to_str().filter(|home| !home.contains(char::is_whitespace));
            properties.extend(home.map(|home| format!(" -Duser.home={home}")));
            // JAVA_TOOL_OPTIONS would reach every JVM, but each would say so on stderr.
            options.extend(["MAVEN_OPTS", "JAVA_OPTS"].map(|name| (name, properties.clone())));
        }
        options
    }

    /// Each file's name and content. `authority` is the session's certificate.
    pub fn files(&self, authority: &str, trust: &Trust) -> Vec<(&'static str, Vec<u8>)> {
        let roots = trust.bundle(authority);
        let store = self.java.then(|| ("roots.jks", java::key_store(&roots)));
        let files = [
            ("roots.pem", roots),
            ("node-roots.pem", trust.node_bundle(authority)),
            ("fetch.cjs", include_bytes!("fetch.cjs").to_vec()),
        ];
        files.into_iter().chain(store).collect()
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
