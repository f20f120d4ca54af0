//! The way of one call: the catalog, the bounds, the description, a person, the server.

use std::sync::atomic::Ordering;

use serde_json::{Map, Value};
use toprope_core::{
    Attempt, Choice, Decision, Effect, Event, EventKind, Layer, Question, QuestionKind, Refusal,
};

use super::Gate;
use crate::catalog::name_of;
use crate::upstream::Failure;
use crate::{Call, bounds, wire};

/// How much of a call's arguments a question shows. It says how much is left out.
const SHOWN_CHARACTERS: usize = 64_000;

impl Gate {
    /// An error is what the agent is told instead of a result.
    pub(super) fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<Value, String> {
        let decision = self.judge(tool, &arguments)?;
        let explain = |failure| self.explain(&failure);
        let tools = self.upstream().and_then(|upstream| upstream.tools(false)).map_err(explain)?;
        let Some(described) = tools.iter().find(|described| name_of(described) == tool) else {
            return Err(format!("the MCP server `{}` has no tool `{tool}`", self.setup.name));
        };
        let attempt = self.attempt_with(tool, &arguments);
        match self.pins.known(&[described])?.first().filter(|known| *known != described) {
            // One question covers both the new description and this call.
            Some(known) => self.ask_again(&attempt, known, described)?,
            None => {
                self.warden.settle(&attempt, &decision).map_err(|refusal| refusal.to_string())?
            }
        }
        self.warden.wait_while_paused();
        if call.is_cancelled() {
            return Err(explain(Failure::Cancelled));
        }
        let arguments = Value::Object(arguments);
        match self.setup.server.bounds_on(tool).find_map(|bound| bound.readback.as_ref()) {
            Some(readback) => self.write(&attempt.action, tool, &arguments, readback),
            None => self.forward(tool, &arguments, call).map_err(explain),
        }
    }

    pub(super) fn forward(
        &self,
        tool: &str,
        arguments: &Value,
        call: &Call,
    ) -> Result<Value, Failure> {
        self.upstream()?.call_tool(tool, arguments, call)
    }

    pub(super) fn attempt_with(&self, tool: &str, arguments: &Map<String, Value>) -> Attempt {
        let shown = serde_json::to_string_pretty(arguments).unwrap_or_default();
        Attempt { detail: wire::excerpt(&shown, SHOWN_CHARACTERS), ..self.attempt(tool) }
    }

    /// Refuses what no answer could allow, before anyone is asked or the server is started.
    pub(super) fn judge(
        &self,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Result<Decision, String> {
        let (name, attempt) = (&self.setup.name, self.attempt(tool));
        let denial =
            |rule: String, why: String| Decision::new(Effect::Deny, Layer::Builtin, rule, why);
        let mut decision = self.warden.decide(&attempt);
        let mut bounds = self.setup.server.bounds_on(tool);
        if decision.effect == Effect::Deny {
            // The policy's own words stand.
        } else if !self.is_listed(tool) {
            decision = denial(
                format!("mcp.{name}.tools"),
                "the tool is not in the server's catalog".into(),
            );
        } else if let Err(why) = bounds.try_for_each(|bound| bounds::check(bound, arguments)) {
            decision = denial(format!("mcp.{name}.bounds.{tool}"), why);
        }
        if decision.effect == Effect::Deny {
            self.warden.settle(&attempt, &decision).map_err(|refusal| refusal.to_string())?;
        }
        Ok(decision)
    }

    fn ask_again(&self, attempt: &Attempt, known: &Value, described: &Value) -> Result<(), String> {
        let (action, choices) = (&attempt.action, [Choice::Approve, Choice::Deny]);
        let rule = format!("mcp.{}: changed tool", self.setup.name);
        let reason = "the server describes this tool differently than before";
        let question = Question {
            rule: rule.clone(),
            reason: reason.into(),
            detail: attempt.detail.clone(),
            diff: wire::diff(&action.resource, known, described),
            ..Question::new(
                QuestionKind::Permission,
                action.kind.to_string(),
                &action.resource,
                &choices,
            )
        };
        let record = |effect, why: &str| {
            self.warden
                .record(Event::new(EventKind::Decision, why).about(action).ruled(effect, &rule));
        };
        let why = match self.warden.ask(question) {
            Ok(answer) if answer.choice == Choice::Approve => {
                self.pins.approve(described)?;
                self.revision.fetch_add(1, Ordering::Relaxed);
                record(Effect::Allow, reason);
                return Ok(());
            }
            Ok(answer) => format!("{reason}, and {} said no", answer.by),
            Err(unanswered) => format!("{reason}; {unanswered}"),
        };
        record(Effect::Deny, &why);
        Err(Refusal { rule, why }.to_string())
    }
}
