//! A proxy with a stand-in for the supervisor, and a shell that is pointed at it.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use toprope_core::egress::Egress;
use toprope_core::pattern::wildcard_matches;
use toprope_core::{ActionKind, Attempt, Decision, Effect, Event, Layer, Referee, Refusal};
use toprope_proxy::{
    Authority, Budget, CompanyProxy, Config, Credential, Inside, ModelCall, Proxy, Repository,
    Reservation, Rules, Trust, Usage,
};
use toprope_testkit::{Internet, Outcome, Rig, Run, Running, assert_loopback_only};

/// Allows the `network` resources that fit a pattern, and every model but `banned`.
#[derive(Default)]
pub struct Supervisor {
    allowed: Vec<String>,
    pub refused: Mutex<Vec<String>>,
    pub calls: Mutex<Vec<ModelCall>>,
    pub charged: Arc<Mutex<Vec<Usage>>>,
}

#[derive(Default)]
pub struct Setup {
    /// A pattern with a method makes its host one whose requests are read.
    pub allowed: Vec<String>,
    pub egress: Egress,
    pub credentials: Vec<Credential>,
    pub patience: Option<Duration>,
}

impl Setup {
    pub fn allowing(patterns: &[&str]) -> Self {
        Self { allowed: patterns.iter().map(ToString::to_string).collect(), ..Self::default() }
    }
}

pub struct Stage {
    pub proxy: Proxy,
    pub port: u16,
    pub supervisor: Arc<Supervisor>,
    pub rig: Rig,
}

impl Stage {
    pub fn start(internet: &Internet, setup: Setup) -> Self {
        assert_loopback_only();
        let rig = Rig::without_repository("/bin/false");
        let trust = Trust::of_file(rig.write("company.pem", internet.ca_pem()));
        let authority = Authority::new().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let folder = rig.repo().display().to_string();
        let inside = Inside { port, folder, java: false };
        for (name, content) in inside.files(&authority.pem(), &trust) {
            rig.write(name, content);
        }
        for (name, value) in inside.variables(&setup.credentials) {
            rig.set_env(&name, value);
        }
        // There is no namespace here to keep a client from going to loopback by itself.
        ["NO_PROXY", "no_proxy"].into_iter().for_each(|name| rig.unset_env(name));
        let supervisor = Arc::new(Supervisor { allowed: setup.allowed, ..Supervisor::default() });
        let proxy = Proxy::new(Config {
            referee: supervisor.clone(),
            rules: supervisor.clone(),
            budget: supervisor.clone(),
            egress: setup.egress,
            credentials: setup.credentials,
            authority,
            trust: trust.into(),
            company_proxy: CompanyProxy::at(Some(&internet.proxy_url())),
            patience: setup.patience.unwrap_or(Duration::from_secs(120)),
        });
        proxy.serve(listener).unwrap();
        Self { proxy, port, supervisor, rig }
    }

    pub fn start_curl(&self, arguments: &str) -> Running {
        let line = format!("exec curl -sSN --fail-with-body {arguments}");
        self.rig.command("bash").args(["-c", &line]).start()
    }

    pub fn curl(&self, arguments: &str) -> Outcome {
        self.start_curl(arguments).finish()
    }
}

impl Referee for Supervisor {
    fn conceal(&self, _: &str) {}

    fn decide(&self, attempt: &Attempt) -> Decision {
        let resource = &attempt.action.resource;
        let allowed = match attempt.action.kind {
            ActionKind::Network => self.allowed.iter().any(|it| wildcard_matches(it, resource)),
            _ => resource != "banned",
        };
        let effect = if allowed { Effect::Allow } else { Effect::Deny };
        Decision::new(effect, Layer::User, "the test's rule", format!("not {resource}"))
    }

    fn settle(&self, attempt: &Attempt, decision: &Decision) -> Result<(), Refusal> {
        if decision.effect == Effect::Allow {
            return Ok(());
        }
        self.refused.lock().push(attempt.action.resource.clone());
        Err(Refusal { rule: decision.rule.clone(), why: decision.reason.clone() })
    }

    fn record(&self, _: Event) {}
}

impl Rules for Supervisor {
    fn needs_request(&self, target: &str) -> bool {
        let host = format!(" {}/", target.trim_end_matches(":443"));
        self.allowed.iter().any(|pattern| pattern.contains(&host))
    }

    fn decide_swap(&self, attempt: &Attempt) -> Decision {
        self.decide(attempt)
    }

    fn is_granted(&self, _: &Decision) -> bool {
        false
    }

    fn is_registry(&self, _: &str) -> bool {
        false
    }

    fn is_console_port(&self, _: u16) -> bool {
        false
    }

    fn opens_web_tool(&self, _: ActionKind, _: bool) -> bool {
        false
    }

    fn repositories(&self) -> Vec<Repository> {
        Vec::new()
    }
}

struct Charge(Arc<Mutex<Vec<Usage>>>);

impl Budget for Supervisor {
    fn reserve(&self, call: ModelCall) -> Result<Box<dyn Reservation>, Refusal> {
        self.calls.lock().push(call);
        Ok(Box::new(Charge(self.charged.clone())))
    }
}

impl Reservation for Charge {
    fn settle(self: Box<Self>, used: Usage) {
        self.0.lock().push(used);
    }
}

/// A server that hands each connection to `serve`, on a thread that ends with the tests.
pub fn raw_server(serve: impl Fn(std::net::TcpStream) + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().flatten().for_each(serve));
    port
}

/// Reads up to the empty line that ends a request's or a reply's head.
pub fn read_head(socket: &mut impl std::io::Read) -> String {
    let (mut head, mut byte) = (String::new(), [0]);
    while !head.ends_with("\r\n\r\n") && socket.read(&mut byte).unwrap_or(0) == 1 {
        head.push(byte[0].into());
    }
    head
}
