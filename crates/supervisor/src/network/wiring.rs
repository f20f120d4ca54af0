//! One sandbox's proxy, with the variables and files that lead its programs there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, fs, io};

use parking_lot::Mutex;
use toprope_core::egress::placeholder;
use toprope_core::text::count;
use toprope_core::{Layer, Mount, Referee};
use toprope_proxy::{
    Authority, CompanyProxy, Config, Credential, INSIDE_FOLDER, Inside, PROXY_PORT,
    PackageSettings, Proxy, Source, Trust, model_ports,
};
use toprope_sandbox::Sandbox;

use crate::confine::Plan;
use crate::{Error, Session};

const PATIENCE: Duration = Duration::from_secs(60);
/// What Chromium fetches by itself whenever a test starts it.
const BROWSER_ERRANDS: &str = "clients2.google.com android.clients.google.com update.googleapis.com \
    redirector.gvt1.com accounts.google.com mtalk.google.com";

pub(crate) struct Wiring {
    pub(super) proxy: Proxy,
    /// The ports of the host's loopback that have a listener inside, or will once it is served.
    pub(super) services: Mutex<BTreeSet<u16>>,
    pub(super) notices: Vec<String>,
    /// Holds the files by which programs trust the proxy.
    folder: PathBuf,
    writing: Mutex<Option<JoinHandle<io::Result<()>>>>,
}

impl Wiring {
    pub(super) fn plan(
        session: &Session,
        plan: &mut Plan,
        referee: Arc<dyn Referee>,
        parent_folder: &Path,
    ) -> Result<Self, Error> {
        let home = &session.dirs.home;
        let mut packages = PackageSettings::read(home, env::vars_os(), session.registries());
        let java = env::var_os("JAVA_HOME").is_some() || which::which("java").is_ok();
        if java {
            packages.point_maven_at(PROXY_PORT, home);
        }
        let PackageSettings { mut files, variables, logins, mut certificates, withheld } = packages;
        let credentials = [bound_credentials(session), logins].concat();
        let inside = Inside { port: PROXY_PORT, folder: INSIDE_FOLDER.into(), java };
        let folder = parent_folder.join("proxy");
        fs::create_dir_all(&folder).map_err(Error::state(&folder))?;
        plan.mounts.push(Mount::read_only(&folder, INSIDE_FOLDER));
        // The profile hides these files for the secrets in them, which the copies lack.
        let policy = session.policy();
        files.retain(|(path, _)| {
            policy.hides(path, false).is_none_or(|it| it.layer == Layer::Profile)
        });
        plan.mounts.extend(files.into_iter().map(|(path, text)| Mount::file(path, text)));
        for (name, value) in [variables, inside.variables(&credentials)].concat() {
            plan.variables.insert(name.into(), value.into());
        }
        for (name, options) in inside.options(home) {
            let value = plan.variables.entry(name.into()).or_default();
            value.push(if value.is_empty() { options } else { format!(" {options}") });
        }

        certificates
            .extend(session.workspace.config()?.get("http", "sslcainfo").map(PathBuf::from));
        let (authority, trust) = (Authority::new()?, Arc::new(Trust::from_env(certificates)));
        // The system's roots are large, so they are copied while the sandbox is being set up.
        let (pem, roots, target) = (authority.pem(), trust.clone(), folder.clone());
        let writing = thread::Builder::new().spawn(move || {
            let mut files = inside.files(&pem, &roots).into_iter();
            files.try_for_each(|(name, content)| fs::write(target.join(name), content))
        })?;
        let mut egress = plan.egress.clone();
        egress.optional.extend(BROWSER_ERRANDS.split(' ').map(String::from));
        let left_out = count(withheld, "package manager setting");
        let notice = format!("left out {left_out} with what looks like a token in the value");
        Ok(Self {
            services: Mutex::new(
                model_ports(&plan.egress).chain(session.named_services()).collect(),
            ),
            proxy: Proxy::new(Config {
                referee,
                rules: session.handle(),
                budget: session.handle(),
                egress,
                credentials,
                authority,
                trust,
                company_proxy: CompanyProxy::from_env(),
                patience: PATIENCE,
            }),
            notices: Vec::from_iter((withheld > 0).then_some(notice)),
            folder,
            writing: Mutex::new(Some(writing)),
        })
    }

    pub fn serve(&self, session: &Session, sandbox: &Sandbox) -> Result<(), Error> {
        self.proxy.serve(sandbox.listen_tcp(PROXY_PORT)?)?;
        self.services.lock().retain(|&port| {
            let served = self.serve_service(session, sandbox, port);
            served.map_err(|error| session.tell_user(&error.to_string())).is_ok()
        });
        match self.writing.lock().take().map(JoinHandle::join) {
            Some(Ok(written)) => written.map_err(Error::state(&self.folder)),
            _ => Ok(()),
        }
    }

    pub(super) fn stop(&self) {
        self.proxy.stop();
        // Each run makes these anew, so all that they could cost is space.
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn bound_credentials(session: &Session) -> Vec<Credential> {
    let mut bound = Vec::<Credential>::new();
    for written in session.policy().credentials() {
        // Tables for one variable share its placeholder, and each keeps its hosts and source.
        let namesake = bound.iter().find(|other| other.variable == written.env);
        let in_home = |argv| Source::Command { argv, folder: session.dirs.home.clone() };
        bound.push(Credential {
            variable: written.env.clone(),
            placeholder: namesake.map_or_else(|| placeholder(""), |it| it.placeholder.clone()),
            source: written.command.clone().map_or(Source::Variable, in_home),
            hosts: written.hosts.clone(),
        });
    }
    bound
}
