//! Putting connections and requests to the referee. All of this may block.

use std::net::IpAddr;

use toprope_core::egress::is_private;
use toprope_core::pattern::wildcard_matches;
use toprope_core::{Action, ActionKind, Attempt, Caller, Decision, Effect, Layer, Refusal};

use crate::failure::Failure;
use crate::github::Access;
use crate::request::Head;
use crate::route::Route;
use crate::target::Target;
use crate::{Config, model};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    Tunnel,
    /// Each request is judged, so TLS is decrypted.
    Read,
}

pub struct Judge<'a> {
    pub config: &'a Config,
    pub caller: Caller,
}

impl Judge<'_> {
    pub fn attempt(&self, kind: ActionKind, resource: impl Into<String>) -> Attempt {
        Attempt::new(Action::new(kind, resource), self.caller.clone())
    }

    /// Says how a connection is handled, and judges it if it is a tunnel.
    pub fn connection(&self, target: &Target) -> Result<Handling, Failure> {
        let Config { credentials, egress, rules, .. } = self.config;
        self.provider(target)?;
        if model::provider_at(egress, target).is_some()
            || model::logins(egress).any(|login| target.is_at(&login.refresh_url))
            || credentials.iter().any(|credential| credential.is_bound_to(target))
            || rules.needs_request(&target.to_string())
            || self.would_ask_for_optional_path(target)
        {
            return Ok(Handling::Read);
        }
        self.tunnel(target).map(|()| Handling::Tunnel)
    }

    /// Only a request's path shows whether the agent itself wants this host, and needs no question.
    fn would_ask_for_optional_path(&self, target: &Target) -> bool {
        let Config { egress, referee, rules, .. } = self.config;
        let mut with_paths = egress.optional.iter().filter_map(|pattern| pattern.split_once('/'));
        with_paths.any(|(host, _)| target.matches(host)) && {
            let decision = referee.decide(&self.attempt(ActionKind::Network, target.to_string()));
            decision.effect != Effect::Allow && !rules.is_granted(&decision)
        }
    }

    pub fn tunnel(&self, target: &Target) -> Result<(), Failure> {
        let attempt = self.attempt(ActionKind::Network, target.to_string());
        let decision = self.config.referee.decide(&attempt);
        self.refuse_if_optional(target, "", &decision)?;
        Ok(self.config.referee.settle(&attempt, &decision)?)
    }

    /// Judges a request that is not for a model. `lent` names the credentials that it would be given.
    pub fn request(
        &self,
        head: &Head,
        lent: &[String],
        github: Option<Access>,
    ) -> Result<(), Failure> {
        let referee = &self.config.referee;
        let Head { target, path, .. } = head;
        self.provider(target)?;
        let ask_about = |method| {
            let attempt = self.attempt(ActionKind::Network, target.request(method, path));
            (referee.decide(&attempt), attempt)
        };
        let (mut decision, mut attempt) = ask_about(head.method.as_str());
        // A profile lets GET pass as a read, but a WebSocket carries writes.
        if head.upgrades && decision.effect == Effect::Allow && decision.layer == Layer::Profile {
            (decision, attempt) = ask_about("CONNECT");
        }
        if lent.is_empty() {
            self.refuse_if_optional(target, path, &decision)?;
            return Ok(referee.settle(&attempt, &decision)?);
        }
        if path.trim_end_matches('/').to_ascii_lowercase().ends_with("/git-receive-pack") {
            let why = "a push with your credential must go by `git push`, where it is checked";
            return Err(self.refuse(target, "one door", why.into()));
        }
        attempt.detail = format!("The request is sent with your {}.", lent.join(" and "));
        let decision = self.lending(&attempt, github.as_ref());
        let Some(Access::Write(write)) = github else {
            return Ok(referee.settle(&attempt, &decision)?);
        };
        let (attempt, decision) = write.describe(attempt, decision);
        Ok(referee.settle(&attempt, &decision)?)
    }

    /// Whether a rule or a person has already let this request have a credential.
    pub fn lends_unasked(&self, head: &Head) -> bool {
        let resource = head.target.request(head.method.as_str(), &head.path);
        let decision = self.lending(&self.attempt(ActionKind::Network, resource), None);
        decision.effect == Effect::Allow || self.config.rules.is_granted(&decision)
    }

    /// Judges a request of toprope's own, which is given up rather than asked about.
    pub fn unasked(&self, head: &Head, lent: &[String], access: Access) -> Result<(), Failure> {
        let resource = head.target.request(head.method.as_str(), &head.path);
        let attempt = self.attempt(ActionKind::Network, resource);
        match self.lending(&attempt, Some(&access)) {
            Decision { effect: Effect::Allow, .. } => self.request(head, lent, Some(access)),
            Decision { rule, reason, .. } => Err(Refusal { rule, why: reason }.into()),
        }
    }

    /// The verdict on a request that would use a credential. What is free on GitHub needs no
    /// question of the profile's, but a written rule stands.
    fn lending(&self, attempt: &Attempt, github: Option<&Access>) -> Decision {
        let asks_by_default =
            |it: &Decision| it.effect == Effect::Ask && it.layer == Layer::Profile;
        let (alone, decision) =
            (self.config.referee.decide(attempt), self.config.rules.decide_swap(attempt));
        let unrestricted = alone.effect == Effect::Allow || asks_by_default(&alone);
        match github {
            Some(Access::Free(why)) if unrestricted && asks_by_default(&decision) => {
                Decision::new(Effect::Allow, Layer::Builtin, "GitHub credential", *why)
            }
            _ => decision,
        }
    }

    /// A denied provider's hosts are closed, whatever the `network` rules say.
    fn provider(&self, target: &Target) -> Result<(), Failure> {
        match model::provider_at(&self.config.egress, target) {
            Some(provider) => self.unless_denied(ActionKind::ProviderUse, provider),
            None => Ok(()),
        }
    }

    /// Like the referee's `authorize`, but leaves no record of a yes.
    pub fn unless_denied(&self, kind: ActionKind, resource: &str) -> Result<(), Failure> {
        let attempt = self.attempt(kind, resource);
        match self.config.referee.decide(&attempt) {
            decision if decision.effect == Effect::Allow => Ok(()),
            decision => Ok(self.config.referee.settle(&attempt, &decision)?),
        }
    }

    /// What a harness fetches for its own ends is not worth a question or a line in the audit.
    fn refuse_if_optional(
        &self,
        target: &Target,
        path: &str,
        decision: &Decision,
    ) -> Result<(), Refusal> {
        let egress = &self.config.egress;
        let listed = egress.optional.iter().any(|pattern| {
            let (host, paths) =
                pattern.find('/').map_or((&pattern[..], "*"), |at| pattern.split_at(at));
            target.matches(host) && wildcard_matches(paths, path)
        });
        let beside_model = egress.models.iter().any(|model| target.is_at(&model.base));
        let closed_by_default =
            decision.effect != Effect::Allow && decision.layer == Layer::Profile;
        if (listed || beside_model) && closed_by_default && !self.config.rules.is_granted(decision)
        {
            let why = format!("the agent works without {target}{path}; a `network` rule opens it");
            return Err(Refusal { rule: "optional host".into(), why });
        }
        Ok(())
    }

    /// Keeps the addresses that an allowed target may be reached at.
    pub fn addresses(&self, mut route: Route) -> Result<Route, Failure> {
        let Config { egress, referee, rules, .. } = self.config;
        let target = &route.target;
        let on_this_machine = |address: &IpAddr| address.is_loopback() || address.is_unspecified();
        if route.addresses.iter().any(on_this_machine) && rules.is_console_port(target.port) {
            return Err(self.refuse(
                target,
                "console",
                "no sandbox may reach toprope's console".into(),
            ));
        }
        let (private, public): (Vec<_>, _) =
            route.addresses.iter().partition(|&&ip| is_private(ip));
        let Some(&first) = private.first() else { return Ok(route) };
        // An address has been judged as itself. The user's own settings vouch for the others.
        if target.is_address()
            || egress.models.iter().any(|model| target.is_at(&model.base))
            || model::logins(egress).any(|login| target.is_at(&login.refresh_url))
            || rules.is_registry(&target.to_string())
        {
            return Ok(route);
        }
        if !public.is_empty() && route.is_direct() {
            route.addresses = public;
            return Ok(route);
        }
        let about = |address| Attempt {
            detail: format!("{} resolves to this private address.", target.host()),
            ..self
                .attempt(ActionKind::Network, Target::of_address(address, target.port).to_string())
        };
        let is_open = |it: Decision| it.effect == Effect::Allow || rules.is_granted(&it);
        let named = private.iter().find(|&&address| is_open(referee.decide(&about(address))));
        let address = named.copied().unwrap_or(first);
        referee.authorize(&about(address))?;
        route.addresses = vec![address];
        Ok(route)
    }

    pub fn mismatch(&self, target: &Target, named: &str) -> Failure {
        self.refuse(target, "one host", format!("a connection to {target} asked for {named}"))
    }

    /// Records a refusal that no rule can lift.
    fn refuse(&self, target: &Target, rule: &str, why: String) -> Failure {
        let decision = Decision::new(Effect::Deny, Layer::Builtin, rule, &why);
        let attempt = self.attempt(ActionKind::Network, target.to_string());
        let refusal = self.config.referee.settle(&attempt, &decision).err();
        refusal.unwrap_or(Refusal { rule: rule.into(), why }).into()
    }
}
