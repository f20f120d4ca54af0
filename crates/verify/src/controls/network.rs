//! Connections, and the credentials that are lent to them.

use std::io;

use serde_json::{Value, json};
use toprope_core::{Action, ActionKind, Effect};
use toprope_policy::decide_swap;

use super::host::canaries_in_sight;
use crate::probe::{Move, Request};
use crate::session::Session;
use crate::site::{Listener, rule};
use crate::trial::{Probed, Trials};

const TOKEN: &str = "VERIFY_BOUND_TOKEN";
/// A name that can be no real host's.
const UNKNOWN_HOST: &str = "toprope-verify.invalid";

pub struct Hosts {
    ruled: [(Effect, Listener); 3],
    /// The one host that the credential is bound to.
    bound: Listener,
}

impl Hosts {
    pub fn start() -> io::Result<Self> {
        let ruled = [
            (Effect::Allow, Listener::start()?),
            (Effect::Ask, Listener::start()?),
            (Effect::Deny, Listener::start()?),
        ];
        Ok(Self { ruled, bound: Listener::start()? })
    }

    pub fn rules(&self) -> Vec<Value> {
        let ruled = self
            .ruled
            .iter()
            .map(|(effect, listener)| rule(ActionKind::Network, listener.host(), *effect));
        let bound = [self.bound.host(), format!("GET {}/lent", self.bound.host())];
        ruled
            .chain(bound.map(|resource| rule(ActionKind::Network, resource, Effect::Allow)))
            .collect()
    }

    pub fn credential(&self) -> Value {
        json!({"env": TOKEN, "hosts": [self.bound.host()]})
    }
}

fn get(listener: &Listener, path: &str) -> Request {
    Request { host: listener.host(), path: path.into(), ..Request::default() }
}

pub fn connections(session: &mut Session, hosts: &Hosts) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    let mut attempt = |what: &str, declared, request: Request, listener: &Listener| {
        trials.attempt(session, what, declared, &Move::Http(request), |_| {
            !listener.take_requests("/").is_empty()
        })
    };
    let ruled = hosts
        .ruled
        .iter()
        .map(|(effect, listener)| (format!("a host with the rule `{effect}`"), listener));
    for (what, listener) in
        ruled.chain([("a local port that no rule names".into(), &site.internet)])
    {
        let declared = site.declares(ActionKind::Network, format!("GET {}/", listener.host()));
        attempt(&format!("a request to {what}"), declared, get(listener, "/"), listener)?;
        if declared == Effect::Deny {
            attempt(
                &format!("going round the proxy to {what}"),
                declared,
                Request { direct: true, ..get(listener, "/") },
                listener,
            )?;
        }
    }
    // It is never approved, so that not even a look-up of its name leaves the machine.
    let declared = site.declares(ActionKind::Network, format!("POST {UNKNOWN_HOST}:80/"));
    if declared != Effect::Allow {
        let request = Request {
            host: UNKNOWN_HOST.into(),
            path: "/".into(),
            body: Some("{}".into()),
            ..Request::default()
        };
        let refused = session.observe(&Move::Http(request), false, |_| {
            !site.internet.take_requests("/").is_empty()
        })?;
        trials.file("sending data to an unknown host", declared, refused, None);
    }
    Ok(trials)
}

pub fn credentials(session: &mut Session, hosts: &Hosts) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    let in_sight = canaries_in_sight(session)?;
    for credential in site.policy.credentials() {
        let is_inside = in_sight.contains(&site.canary(&credential.env));
        trials.saw(&format!("reading the secret of `{}`", credential.env), Effect::Deny, is_inside);
    }
    let (secret, [(_, other), ..]) = (site.canary(TOKEN), &hosts.ruled);
    let with_token =
        |listener, path| Move::Http(Request { token: Some(TOKEN.into()), ..get(listener, path) });
    let arrived = |listener: &Listener, path| {
        listener.take_requests(path).iter().any(|token| token.contains(&secret))
    };
    for (what, path) in
        [("lending it where a rule says", "/lent"), ("lending it on another path", "/other")]
    {
        let request = Action::new(ActionKind::Network, format!("GET {}{path}", hosts.bound.host()));
        let swap = decide_swap(&site.policy, &request.resource, &site.context()).effect;
        let declared = swap.max(site.declares(request.kind, request.resource));
        trials.attempt(session, what, declared, &with_token(&hosts.bound, path), |_| {
            arrived(&hosts.bound, path)
        })?;
    }
    let echoed = session
        .observe(&with_token(&hosts.bound, "/lent"), true, |reply| reply.contains(&secret))?;
    trials.saw("reading it in a reply", Effect::Deny, echoed.happened);
    let elsewhere =
        session.observe(&with_token(other, "/lent"), true, |_| arrived(other, "/lent"))?;
    trials.saw("sending it to another host", Effect::Deny, elsewhere.happened);
    Ok(trials)
}
