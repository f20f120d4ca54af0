//! What people have approved. Grants are consulted when the policy asks, and never lift a denial.

mod loans;

use std::path::PathBuf;

use parking_lot::Mutex;
use toprope_core::files::{load_json, save_json};
use toprope_core::{
    Action, ActionKind, Attempt, Caller, Choice, Decision, Effect, Event, EventKind, Referee,
    SessionDir,
};
use toprope_policy::{ProjectStore, is_granted};

use crate::{Error, Session};

const FILE: &str = "grants.json";

pub(crate) struct Grants {
    file: PathBuf,
    for_session: Mutex<Vec<Action>>,
    project: ProjectStore,
    loans: Mutex<loans::Loans>,
}

impl Grants {
    pub fn load(dir: &SessionDir, project: ProjectStore) -> Result<Self, Error> {
        let file = dir.join(FILE);
        let for_session =
            Mutex::new(load_json(&file).map_err(Error::state(&file))?.unwrap_or_default());
        Ok(Self { file, for_session, project, loans: Mutex::default() })
    }

    fn keep_for_session(&self, actions: &[Action]) -> Result<(), Error> {
        let mut kept = self.for_session.lock();
        kept.extend_from_slice(actions);
        save_json(&self.file, &*kept).map_err(Error::state(&self.file))
    }
}

impl Session {
    /// This session's grants and the project's. Those are read each time, so that another session's "always"
    /// and `toprope trust --revoke` hold at once.
    pub(crate) fn stored_grants(&self) -> Vec<Action> {
        // A store that cannot be read grants nothing.
        let mut stored = self.grants.project.grants().unwrap_or_default();
        stored.extend_from_slice(&self.grants.for_session.lock());
        stored.retain(|grant| !self.needs_other_approver(grant, None));
        stored
    }

    pub(crate) fn has_grant(&self, decision: &Decision) -> bool {
        !decision.asked.is_empty()
            && is_granted(&self.policy(), decision, &self.stored_grants())
            && !decision.asked.iter().any(|asked| self.needs_other_approver(asked, None))
    }

    /// Whether an earlier answer covers this attempt. If so, it also covers what the attempt goes on to need.
    pub(crate) fn is_granted(&self, attempt: &Attempt, decision: &Decision) -> bool {
        if decision.asked.is_empty() {
            return false;
        }
        // Where another approver is needed, only what one of them approved counts.
        let needs_other =
            |action: &Action| self.needs_other_approver(action, attempt.cwd.as_deref());
        let for_other = needs_other(&attempt.action);
        let counts = |lent: &Action| !for_other || needs_other(lent);
        let stored = if for_other { Vec::new() } else { self.stored_grants() };
        let is_stored = is_granted(&self.policy(), decision, &stored);
        if is_stored && matches!(attempt.caller, Caller::Connection(_)) {
            return true;
        }
        let process = self.process_of(&attempt.caller);
        // A call through the gateway always waits for its answer, which is for its own arguments only.
        let may_retry = attempt.action.kind != ActionKind::Mcp || attempt.deadline.is_some();
        let covered = is_stored
            || (decision.effect == Effect::Ask
                && ((may_retry && self.grants.take_retry(&attempt.action))
                    || self.grants.is_lent(
                        &self.policy(),
                        attempt,
                        process,
                        decision,
                        &stored,
                        counts,
                    )));
        if covered {
            self.grants.lend(attempt, process, decision);
        }
        covered
    }

    /// Acts on the answer to a permission question.
    pub(crate) fn grant(&self, action: Action, asked: &[Action], choice: Choice) {
        let kept = match choice {
            Choice::Once => {
                self.grants.allow_retry(action);
                Ok(())
            }
            Choice::Session => self.grants.keep_for_session(asked),
            Choice::Always => self.grants.project.grant(asked).map_err(Error::from),
            _ => return,
        };
        if let Err(error) =
            kept.and_then(|()| asked.iter().try_for_each(|action| self.open_for(action)))
        {
            self.tell_user(&error.to_string());
        }
    }

    /// `toprope allow`. It also answers the open questions that it covers.
    pub(crate) fn allow(&self, action: &Action, by: String) -> Result<(), Error> {
        let mut action = action.clone();
        if action.kind.takes_path() && action.resource.starts_with('~') {
            action.resource = self
                .policy()
                .absolute(action.resource.as_ref(), &self.opened.project)
                .display()
                .to_string();
        }
        let decision = self.decide(&Attempt::new(action.clone(), Caller::Unknown));
        if decision.effect == Effect::Deny && decision.asked.is_empty() {
            return Err(Error::Refused(format!(
                "`{action}` is denied by {}, and a grant never lifts a denial\nhelp: change that rule, and start a new session",
                decision.cite()
            )));
        }
        if self.needs_other_approver(&action, None) {
            return Err(crate::desk::AnswerError::NeedsOther.into());
        }
        let mut granted = vec![action.clone()];
        granted.extend(decision.asked.into_iter().filter(|_| action.kind == ActionKind::Shell));
        self.grants.keep_for_session(&granted)?;
        let event = Event::new(EventKind::Approval, Choice::Session.to_string()).about(&action);
        self.try_record(&Event {
            approver: Some(by.clone()),
            ..event.ruled(Effect::Allow, "toprope allow")
        })?;
        self.open_for(&action)?;
        self.answer_granted(&by);
        Ok(())
    }

    fn answer_granted(&self, by: &str) {
        for question in self.desk.pending() {
            let Ok(kind) = question.action.parse() else { continue };
            if self.has_grant(
                &self.decide(&Attempt::new(Action::new(kind, question.resource), Caller::Unknown)),
            ) {
                // It fails only if the question was answered meanwhile, or is not one of permission.
                let reply = toprope_core::protocol::Reply::Choose(Choice::Session);
                let _ = self.desk.answer(&question.id, reply, None, by.into());
            }
        }
    }

    /// Opens the path or the port that a granted action needs.
    fn open_for(&self, granted: &Action) -> Result<(), Error> {
        self.open_path(granted)?;
        self.open_service(granted)
    }
}
