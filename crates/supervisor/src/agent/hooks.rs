//! Answering the agent's hooks.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toprope_core::protocol::{HookEvent, HookReply, ToolCall};
use toprope_core::{Action, ActionKind, Attempt, Caller, Decision, Effect, Referee};
use toprope_harness::{HOOK_TIMEOUT, Harness, briefing};

use crate::{Error, Session};

/// A hook that is still waiting denies this long before the agent would give up on it.
const MARGIN: Duration = Duration::from_secs(60);
/// Some agents report no end of a call that failed, so the oldest are forgotten.
const MOST_CALLS: usize = 64;
const TITLE_LENGTH: usize = 100;

/// The tool calls that were let through and have not ended.
#[derive(Default)]
pub(super) struct Calls(Mutex<VecDeque<(String, Vec<Action>)>>);

impl Calls {
    fn has(&self, call: &ToolCall) -> bool {
        self.0.lock().iter().any(|(id, actions)| *id == call.id && *actions == call.actions)
    }

    fn is_open(&self, call: &ToolCall) -> bool {
        self.0.lock().iter().any(|(id, _)| *id == call.id)
    }

    fn resources(&self, kind: ActionKind) -> Vec<String> {
        let calls = self.0.lock();
        let actions = calls.iter().flat_map(|(_, actions)| actions);
        actions.filter(|action| action.kind == kind).map(|action| action.resource.clone()).collect()
    }

    fn begin(&self, call: &ToolCall) {
        let mut calls = self.0.lock();
        calls.truncate(MOST_CALLS);
        calls.push_front((call.id.clone(), call.actions.clone()));
    }

    fn end(&self, call: &ToolCall) {
        self.0.lock().retain(|(id, _)| *id != call.id);
    }
}

impl Session {
    pub(crate) fn answer_hook(&self, harness: &str, event: HookEvent) -> Result<HookReply, Error> {
        self.agent.handshake.complete();
        let harness = harness.parse().ok();
        let told = match event {
            HookEvent::Start => {
                let record = self.snapshot();
                let briefing = briefing(&self.policy(), &record.scope, record.goal.as_deref());
                [briefing].into_iter().chain(self.steps_briefing()).collect()
            }
            HookEvent::Prompt { text, conversation } => {
                self.prompt_submitted(&text);
                // A side conversation, such as the one that writes a title, must not use the notes up.
                let Some(id) = conversation else { return Ok(HookReply::Silence) };
                self.remember_conversation(&id)?;
                // An interrupted call reports no end.
                self.agent.calls.0.lock().clear();
                self.take_notes()
            }
            // Claude Code asks twice about a call with a relative path.
            HookEvent::BeforeTool(call)
                if harness == Some(Harness::Claude) && self.agent.calls.has(&call) =>
            {
                Vec::new()
            }
            // Gemini CLI does not say whose call it is, so it counts as that of each subagent at work.
            HookEvent::BeforeTool(call) if harness == Some(Harness::Gemini) => {
                return self.before_tool(&call, self.agent.calls.resources(ActionKind::Subagent));
            }
            HookEvent::BeforeTool(call) => {
                return self.before_tool(&call, call.subagent.iter().cloned().collect());
            }
            // Claude Code reports a failed call a second time, as if it had not failed.
            HookEvent::AfterTool { call, .. }
                if harness == Some(Harness::Claude) && !self.agent.calls.is_open(&call) =>
            {
                self.take_notes()
            }
            HookEvent::AfterTool { call, failed, output } => {
                self.tell_of_withheld(&call, &output, failed);
                self.agent.calls.end(&call);
                self.tool_finished(&call.id, &title(&call), failed);
                self.take_notes()
            }
            HookEvent::TurnEnd => {
                let go_on = self.turn_ended();
                self.take_notes().into_iter().chain(go_on).collect()
            }
        };
        Ok(if told.is_empty() { HookReply::Silence } else { HookReply::Tell(told.join("\n\n")) })
    }

    /// Whether a tool call of this kind was let through and has not ended.
    pub(crate) fn has_tool_call_for(&self, kind: ActionKind) -> bool {
        !self.agent.calls.resources(kind).is_empty()
    }

    fn before_tool(&self, call: &ToolCall, subagents: Vec<String>) -> Result<HookReply, Error> {
        let mut decided: Vec<_> =
            call.actions.iter().map(|action| self.weigh(call, action, &subagents)).collect();
        decided.retain(|(decision, attempt)| !self.leaves_to_gateway(attempt, decision));
        // No one is asked about one part of a call that another part rules out.
        decided.sort_by_key(|(decision, _)| Reverse(decision.effect));
        let is_denied =
            decided.first().is_some_and(|(decision, _)| decision.effect == Effect::Deny);
        if !is_denied && let Some(text) = self.guides_for(call)? {
            return Ok(HookReply::Deny(text));
        }
        if let Err(refusal) =
            decided.iter().try_for_each(|(decision, attempt)| self.settle(attempt, decision))
        {
            let told: Vec<_> = [refusal.to_string()].into_iter().chain(self.take_notes()).collect();
            return Ok(HookReply::Deny(told.join("\n\n")));
        }
        self.agent.calls.begin(call);
        Ok(HookReply::Silence)
    }

    /// The strictest decision for any of those who may be making the call.
    fn weigh(&self, call: &ToolCall, action: &Action, subagents: &[String]) -> (Decision, Attempt) {
        let by = |subagent: Option<&String>| {
            let attempt = Attempt {
                cwd: call.cwd.clone(),
                subagent: subagent.cloned(),
                agent_reason: call.reason.clone(),
                deadline: Some(Instant::now() + HOOK_TIMEOUT - MARGIN),
                ..Attempt::new(action.clone(), Caller::Tool(call.id.clone()))
            };
            (self.decide(&attempt), attempt)
        };
        subagents
            .iter()
            .map(Some)
            .map(by)
            .max_by_key(|(decision, _)| decision.effect)
            .unwrap_or_else(|| by(None))
    }
}

/// Names the call in the timeline.
fn title(call: &ToolCall) -> String {
    let whole = call.actions.first().map_or_else(|| call.tool.clone(), ToString::to_string);
    let folder = call.cwd.as_ref().map(|cwd| format!(" {}/", cwd.display()));
    let short = folder.map_or_else(|| whole.clone(), |folder| whole.replacen(&folder, " ", 1));
    short.lines().next().unwrap_or_default().chars().take(TITLE_LENGTH).collect()
}
