//! Connections, requests and fetched pages.

use toprope_core::pattern::wildcard_matches;
use toprope_core::{Action, ActionKind, Decision, Effect, Profile};

use super::judge::{Fit, Judge};
use super::profiles::Topic;
use crate::Rule;
use crate::network::{Address, split_scheme};

impl Judge<'_> {
    pub(super) fn network(&mut self, target: &Address) {
        let verdict = self.network_verdict(target);
        let by_request_rule = self
            .policy
            .rules()
            .any(|rule| rule.effect == Effect::Ask && request_fit(rule, target) != Fit::No);
        let whole_host = target.method.is_none() || !self.tells_requests_apart(target);
        self.note(verdict, || match whole_host {
            true => Action::new(ActionKind::Network, target.authority()),
            false => spelled(target, !by_request_rule),
        });
    }

    pub(super) fn swap(&mut self, target: &Address) {
        self.network(target);
        let by_profile =
            self.by_profile(Topic::Credential, "the request would be sent with your credential");
        let fit = |rule: &Rule| {
            if rule.action == Some(ActionKind::Network) {
                request_fit(rule, target)
            } else {
                Fit::No
            }
        };
        self.note(self.weigh(fit, by_profile), || spelled(target, true));
    }

    pub(super) fn webfetch(&mut self, url: &str) {
        let mut target = Address::parse(&if split_scheme(url).0.is_some() {
            url.into()
        } else {
            format!("https://{url}")
        });
        target.method = Some("GET".into());
        let fit = |rule: &Rule| {
            Fit::of(rule.is_for(ActionKind::Webfetch) && matches_url(rule, url, &target), true)
        };
        self.note(self.weigh(fit, None), || Action::new(ActionKind::Webfetch, url));
        if !self.policies_only {
            self.network(&target);
        }
    }

    pub(super) fn tells_requests_apart(&self, target: &Address) -> bool {
        let rules = self
            .policy
            .layers
            .iter()
            .flat_map(|layer| layer.permissions.iter().chain(&layer.policies));
        let by_rule =
            rules.filter_map(|rule| Some((rule, rule.address.as_ref()?))).any(|(rule, address)| {
                address.matches_host(target)
                    && if rule.is_for(ActionKind::Network) {
                        address.is_request()
                    } else {
                        opens_pages(rule)
                    }
            });
        let bound = self
            .policy
            .credentials()
            .iter()
            .flat_map(|credential| &credential.hosts)
            .any(|host| Address::parse(host).matches_host(target));
        let by_profile = || {
            let tunnel = Address::parse(&target.authority());
            let registry =
                self.registries().find(|registry| registry.authority() == tunnel.authority());
            let read = Address {
                method: Some("GET".into()),
                ..registry.unwrap_or_else(|| tunnel.clone())
            };
            let effect = |address| self.network_verdict(address).map(|verdict| verdict.effect);
            effect(&read) != effect(&tunnel)
        };
        by_rule || bound || by_profile()
    }

    /// Whether a `network` rule or a credential is written for the host of this URL.
    pub(super) fn names_host_of(&self, url: &str) -> bool {
        let target = Address::parse(url);
        let fits = |address: &Address| address.names_host() && address.matches_host(&target);
        let rules = self.policy.rules().filter(|rule| rule.is_for(ActionKind::Network));
        let mut bound = self.policy.credentials().into_iter().flat_map(|it| &it.hosts);
        rules.filter_map(|rule| rule.address.as_ref()).any(fits)
            || bound.any(|host| fits(&Address::parse(host)))
    }

    fn network_verdict(&self, target: &Address) -> Option<Decision> {
        let fit = |rule: &Rule| match &rule.address {
            Some(address) if rule.is_for(ActionKind::Network) => {
                Fit::of(address.matches(target, rule.restricts()), address.names_host())
            }
            _ => Fit::No,
        };
        // A page that may be fetched must also get through the proxy.
        let page = |rule: &Rule| {
            let matches = rule.action == Some(ActionKind::Webfetch)
                && rule
                    .address
                    .as_ref()
                    .is_some_and(|address| address.matches(target, rule.restricts()));
            Fit::of(
                matches && matches!(target.method.as_deref(), Some("GET" | "HEAD")),
                opens_pages(rule),
            )
        };
        let by_profile = self.network_profile(target);
        let as_page =
            self.weigh(page, by_profile.clone()).filter(|verdict| verdict.effect == Effect::Allow);
        self.weigh(fit, by_profile.and_then(|by_profile| as_page.or(Some(by_profile))))
    }

    fn network_profile(&self, target: &Address) -> Option<Decision> {
        if target.is_read()
            && self.registries().any(|registry| {
                registry.is_prefix_of(target)
                    || (target.path.is_none()
                        && target.method.is_none()
                        && registry.host == target.host)
            })
        {
            self.by_profile(Topic::RegistryRead, "it reads from one of your package registries")
        } else if target.is_private() {
            let mut denial = self.by_profile(
                Topic::PrivateAddress,
                "a loopback or private address opens only to a rule that names it",
            )?;
            if self.profile() != Some(Profile::Observer) {
                denial.asked.push(Action::new(ActionKind::Network, target.authority()));
            }
            Some(denial)
        } else if target.is_read() {
            self.by_profile(Topic::PublicRead, "no rule names this host")
        } else if target.method.is_some() {
            self.by_profile(Topic::Network, "it sends data, and no rule names this request")
        } else {
            self.by_profile(Topic::Network, "no rule names this host")
        }
    }

    fn registries(&self) -> impl Iterator<Item = Address> {
        self.context.registries.iter().map(|registry| Address::parse(registry))
    }
}

fn opens_pages(rule: &Rule) -> bool {
    !rule.restricts() && rule.address.as_ref().is_some_and(Address::names_host)
}

/// How a rule that names method and path meets a request.
fn request_fit(rule: &Rule, target: &Address) -> Fit {
    let Some(address) =
        rule.address.as_ref().filter(|address| address.method.is_some() && address.path.is_some())
    else {
        return Fit::No;
    };
    Fit::of(
        rule.is_for(ActionKind::Network) && address.matches(target, rule.restricts()),
        address.names_host(),
    )
}

/// One answer can cover all reads from a host; a write is approved by its path.
fn spelled(target: &Address, all_reads: bool) -> Action {
    let method = target.method.as_deref().unwrap_or("GET");
    let path = if all_reads && matches!(method, "GET" | "HEAD") {
        "/*".into()
    } else {
        target.bare_path().replace('*', "?")
    };
    Action::new(
        ActionKind::Network,
        format!("{} {}{path}", if method == "HEAD" { "GET" } else { method }, target.authority()),
    )
}

/// A pattern with a scheme is for the whole URL; one without is read as `host/path`.
fn matches_url(rule: &Rule, url: &str, target: &Address) -> bool {
    let Some(address) = &rule.address else { return rule.matches_name(url) };
    let has_scheme = split_scheme(&rule.resource).0.is_some();
    if rule.restricts() {
        rule.matches_name(url)
            || (address.matches(target, true)
                && (address.path.is_some() || !has_scheme || target.bare_path() == "/"))
    } else {
        address.matches(target, false)
            && (!has_scheme
                || wildcard_matches(&rule.resource, url)
                || wildcard_matches(&rule.resource, &format!("{url}/")))
    }
}
