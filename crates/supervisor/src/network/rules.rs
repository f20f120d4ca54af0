//! What the proxy needs to know of the policy, besides the referee's verdicts.

use std::sync::Arc;

use toprope_core::{ActionKind, Attempt, Decision, Effect, Event, EventKind, Referee, Refusal};
use toprope_policy::{Context, decide_swap, needs_decrypting};
use toprope_proxy::{Repository, Rules};

use crate::Session;

impl Rules for Session {
    fn needs_request(&self, target: &str) -> bool {
        needs_decrypting(&self.policy(), target, &self.network_context())
    }

    fn decide_swap(&self, attempt: &Attempt) -> Decision {
        decide_swap(&self.policy(), &attempt.action.resource, &self.network_context())
    }

    fn is_granted(&self, decision: &Decision) -> bool {
        self.has_grant(decision)
    }

    fn is_registry(&self, target: &str) -> bool {
        self.registries().iter().any(|registry| registry == target)
    }

    fn is_console_port(&self, port: u16) -> bool {
        self.dirs.is_console_port(port)
    }

    fn opens_web_tool(&self, kind: ActionKind, alone: bool) -> bool {
        self.policy().allows_all(kind) || alone && self.has_tool_call_for(kind)
    }

    /// From the user's own configuration. The agent can change its copy.
    fn repositories(&self) -> Vec<Repository> {
        let settings = self.workspace.config().into_iter().flat_map(|config| &config.settings);
        let urls = settings.filter(|it| it.section == "remote" && it.key == "url");
        urls.filter_map(|it| Repository::of_remote(&it.value)).collect()
    }
}

impl Session {
    fn network_context(&self) -> Context<'_> {
        Context { registries: self.registries(), ..self.context(None) }
    }
}

/// A referee that neither asks nor waits for a pause to end.
pub(super) struct Unattended(pub Arc<Session>);

impl Referee for Unattended {
    fn conceal(&self, secret: &str) {
        self.0.conceal(secret);
    }

    fn decide(&self, attempt: &Attempt) -> Decision {
        self.0.decide(attempt)
    }

    fn settle(&self, attempt: &Attempt, decision: &Decision) -> Result<(), Refusal> {
        let allowed = decision.effect == Effect::Allow || self.0.has_grant(decision);
        let refusal = |why| Refusal { rule: decision.cite(), why };
        let event = Event::new(EventKind::Decision, &decision.reason).about(&attempt.action);
        let event =
            event.ruled(if allowed { Effect::Allow } else { Effect::Deny }, decision.cite());
        self.0.try_record(&event).map_err(|error| refusal(error.to_string()))?;
        if allowed { Ok(()) } else { Err(refusal(decision.reason.clone())) }
    }

    fn record(&self, event: Event) {
        self.0.record(event);
    }
}
