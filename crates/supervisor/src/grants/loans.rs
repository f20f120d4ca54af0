//! Answers of "once". One follows its command from the hook to the exec gate and the proxy, until that exits.

use std::time::{Duration, Instant};

use toprope_core::{Action, ActionKind, Attempt, Caller, Decision, Layer};
use toprope_policy::{Policy, is_granted};
use toprope_sandbox::Process;

use super::Grants;

/// A tool call that starts a background job ends before the job's program has started.
const AFTER_TOOL: Duration = Duration::from_secs(2);
/// The agent's own process lives as long as the session, so an answer about its connection lasts only this long.
const FOR_AGENT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Loans {
    lent: Vec<Loan>,
    /// Approved after the caller had stopped waiting. Each covers one identical attempt.
    retries: Vec<Action>,
    /// A program that is refused a host tries again, and a person should not have to refuse it again.
    refused: Vec<(Loan, String)>,
    agent: Option<Process>,
}

struct Loan {
    holder: Holder,
    until: Option<Instant>,
    /// What the person saw.
    action: Action,
    asked: Vec<Action>,
    /// The profile's rule, which also covers the command's own steps.
    profile_rule: Option<String>,
}

#[derive(PartialEq)]
enum Holder {
    Tool(String),
    Process(Process),
}

impl Loan {
    fn is_current(&self) -> bool {
        self.until.is_none_or(|until| Instant::now() < until)
            && match self.holder {
                Holder::Process(process) => process.is_alive(),
                Holder::Tool(_) => true,
            }
    }

    fn is_command(&self) -> bool {
        matches!(self.action.kind, ActionKind::Shell | ActionKind::Host)
    }

    /// A package's install script must not publish, or write with a credential, on the install's answer.
    fn stays_here(&self) -> bool {
        let topic = self.profile_rule.as_ref().and_then(|rule| rule.rsplit(' ').next());
        matches!(topic, Some("install" | "destroy"))
    }

    fn names_host_of(&self, request: &Action) -> bool {
        let address = request.resource.rsplit(' ').next().unwrap_or_default();
        let host = address.split([':', '/']).next().unwrap_or_default();
        let is_in_name = |character: char| character.is_alphanumeric() || ".-".contains(character);
        self.action
            .resource
            .split(|character| !is_in_name(character))
            .any(|word| word.eq_ignore_ascii_case(host))
    }
}

fn asks_to_write(decision: &Decision) -> bool {
    let mut methods = decision.asked.iter().filter_map(|asked| asked.resource.split_once(' '));
    methods.any(|(method, _)| method != "GET")
}

impl Loans {
    fn loan(
        &self,
        attempt: &Attempt,
        process: Option<Process>,
        decision: &Decision,
    ) -> Option<Loan> {
        let holder = match &attempt.caller {
            Caller::Tool(id) => Holder::Tool(id.clone()),
            _ => Holder::Process(process?),
        };
        let is_agent = process.is_some()
            && process == self.agent
            && attempt.action.kind == ActionKind::Network;
        // What git starts under an alias or a hook is not one of its steps.
        let has_steps =
            decision.layer == Layer::Profile && !attempt.action.resource.starts_with("git ");
        Some(Loan {
            holder,
            until: is_agent.then(|| Instant::now() + FOR_AGENT),
            action: attempt.action.clone(),
            asked: decision.asked.clone(),
            profile_rule: has_steps.then(|| decision.rule.clone()),
        })
    }
}

impl Grants {
    pub fn set_agent(&self, process: Process) {
        self.loans.lock().agent = Some(process);
    }

    pub fn lend(&self, attempt: &Attempt, process: Option<Process>, decision: &Decision) {
        let mut loans = self.loans.lock();
        loans.lent.retain(Loan::is_current);
        let is_new = |loan: &Loan| {
            !loans.lent.iter().any(|old| old.holder == loan.holder && old.asked == loan.asked)
        };
        let loan = loans.loan(attempt, process, decision).filter(is_new);
        loans.lent.extend(loan);
    }

    pub(super) fn is_lent(
        &self,
        policy: &Policy,
        attempt: &Attempt,
        process: Option<Process>,
        decision: &Decision,
        stored: &[Action],
        counts: impl Fn(&Action) -> bool,
    ) -> bool {
        let lineage = process.map(Process::lineage).unwrap_or_default();
        let is_network = attempt.action.kind == ActionKind::Network;
        let mut loans = self.loans.lock();
        loans.lent.retain(Loan::is_current);
        loans.lent.iter().filter(|loan| counts(&loan.action)).any(|loan| {
            let was_asked = || is_granted(policy, decision, loan.asked.iter().chain(stored));
            match (&loan.holder, &attempt.caller) {
                (Holder::Tool(holder), Caller::Tool(id)) => holder == id && was_asked(),
                // No process can be told to be one tool call's.
                (Holder::Tool(_), _) => {
                    was_asked() || (is_network && loan.names_host_of(&attempt.action))
                }
                (Holder::Process(holder), _) => {
                    let is_needed = (is_network && !(loan.stays_here() && asks_to_write(decision)))
                        || loan.profile_rule.as_ref() == Some(&decision.rule);
                    lineage.contains(holder) && (was_asked() || (loan.is_command() && is_needed))
                }
            }
        })
    }

    pub(super) fn allow_retry(&self, action: Action) {
        self.loans.lock().retries.push(action);
    }

    pub fn take_retry(&self, action: &Action) -> bool {
        let retries = &mut self.loans.lock().retries;
        retries
            .iter()
            .position(|retry| retry == action)
            .map(|found| retries.remove(found))
            .is_some()
    }

    pub fn tool_finished(&self, id: &str) {
        self.end_tool_loans(|holder| holder == id);
    }

    /// Some tool calls end without a hook, as when the user interrupts them.
    pub fn turn_ended(&self) {
        self.end_tool_loans(|_| true);
    }

    fn end_tool_loans(&self, ended: impl Fn(&str) -> bool) {
        for loan in &mut self.loans.lock().lent {
            if matches!(&loan.holder, Holder::Tool(id) if ended(id)) {
                loan.until.get_or_insert(Instant::now() + AFTER_TOOL);
            }
        }
    }

    pub fn remember_refusal(
        &self,
        attempt: &Attempt,
        process: Option<Process>,
        decision: &Decision,
        why: &str,
    ) {
        let mut loans = self.loans.lock();
        let refusal = loans
            .loan(attempt, process, decision)
            .filter(|_| attempt.action.kind == ActionKind::Network);
        loans.refused.extend(refusal.map(|refusal| (refusal, why.into())));
    }

    pub fn refused_before(&self, process: Option<Process>, decision: &Decision) -> Option<String> {
        let (holder, refused) = (Holder::Process(process?), &mut self.loans.lock().refused);
        refused.retain(|(refusal, _)| refusal.is_current());
        let found = refused
            .iter()
            .find(|(refusal, _)| refusal.holder == holder && refusal.asked == decision.asked);
        found.map(|(_, why)| why.clone())
    }
}
