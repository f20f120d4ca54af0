//! The summary's line for an action that was refused.

use toprope_core::{Action, ActionKind, AskMode, Attempt, Decision, Effect, Layer, Profile};

use super::{Ended, complaint_about, opened_by, permissions_line};
use crate::Session;

const MOST_CHARACTERS: usize = 100;

impl Session {
    pub(crate) fn remark_on_refusal(&self, attempt: &Attempt, decision: &Decision) {
        let action = &attempt.action;
        let mut remark =
            format!("refused {}, by {}", shortened(&action.to_string()), decision.cite());
        // A written rule is cited with its line, and a person who said no needs no advice.
        let would_yield = decision.layer == Layer::Profile
            && self.policy().profile() != Profile::Observer
            && (decision.effect == Effect::Deny || self.ask_mode == AskMode::Deny);
        let rules = allowing_rules(action, decision).filter(|_| would_yield);
        remark.extend(
            rules.as_ref().map(|rules| format!("\nhelp: {}", opened_by(&permissions_line(rules)))),
        );
        self.remark(remark);
        if would_yield && rules.is_none() {
            let cwd = attempt.cwd.as_deref().unwrap_or(&self.opened.cwd);
            self.remark_on_withheld(&Ended {
                command: "",
                cwd,
                output: &complaint_about(action),
                failed: true,
            });
        }
    }
}

/// A path needs more than a rule, and a long command makes a poor one.
fn allowing_rules(action: &Action, decision: &Decision) -> Option<Vec<Action>> {
    let rules = match action.kind {
        _ if !decision.asked.is_empty() => decision.asked.clone(),
        ActionKind::Network => vec![action.clone()],
        _ => return None,
    };
    let is_plain =
        |rule: &Action| !rule.kind.takes_path() && shortened(&rule.resource) == rule.resource;
    rules.iter().all(is_plain).then_some(rules)
}

fn shortened(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    let start: String = line.chars().take(MOST_CHARACTERS).collect();
    if start.len() < text.len() { format!("{start}…") } else { start }
}
