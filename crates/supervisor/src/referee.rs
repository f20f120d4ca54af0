//! Deciding for the enforcement points: the policy first, then grants, then a person.

use std::path::{Path, PathBuf};

use toprope_core::{
    ActionKind, Answer, Attempt, Caller, Choice, Decision, Effect, Event, EventKind, Question,
    QuestionKind, Referee, Refusal,
};
use toprope_policy::{Context, Tree};
use toprope_sandbox::Process;

use crate::desk::Unanswered;
use crate::{Error, Session};

impl Referee for Session {
    fn conceal(&self, secret: &str) {
        self.ledger.register_secret(secret);
    }

    fn decide(&self, attempt: &Attempt) -> Decision {
        let context = self.context_of(attempt);
        let decision = toprope_policy::decide(&self.policy(), &attempt.action, &context);
        let decision = self.with_kept_rules(decision, &attempt.action, &context);
        let out_of_bounds = self
            .edited_path(attempt)
            .and_then(|path| self.stage_denial(&path).or_else(|| self.out_of_scope(&path)));
        out_of_bounds.filter(|_| decision.effect != Effect::Deny).unwrap_or(decision)
    }

    fn settle(&self, attempt: &Attempt, decision: &Decision) -> Result<(), Refusal> {
        self.defer(attempt, decision)
            .map_or(Ok(()), |now| self.settle_now(attempt, &now, None).map(drop))
    }

    fn record(&self, event: Event) {
        if let Err(error) = self.try_record(&event) {
            self.fail(&error);
        }
    }
}

impl Session {
    /// Settles without putting anything off, and says whether a person was asked. An answer of
    /// "once" to a question with a `diff` is for that diff alone: it covers no retry, and nothing else.
    pub(crate) fn settle_now(
        &self,
        attempt: &Attempt,
        decision: &Decision,
        diff: Option<String>,
    ) -> Result<bool, Refusal> {
        self.wait_while_frozen();
        let refusal = |why: String| Refusal { rule: decision.cite(), why };
        let granted = decision.effect != Effect::Allow && self.is_granted(attempt, decision);
        let (effect, detail) = match granted {
            true => (Effect::Allow, format!("granted earlier: {}", decision.reason)),
            false => (decision.effect, decision.reason.clone()),
        };
        // Nothing goes ahead that the audit does not hold.
        self.record(
            Event::new(EventKind::Decision, detail)
                .about(&attempt.action)
                .ruled(effect, decision.cite()),
        );
        let outcome = match effect {
            _ if self.is_ending() && self.running_sandbox().is_some() => {
                return Err(refusal("the session is ending".into()));
            }
            Effect::Allow => Ok(()),
            Effect::Ask => self.ask_permission(attempt, decision, diff),
            Effect::Deny => Err(decision.reason.clone()),
        };
        if outcome.is_err() {
            self.note_refused_edit(attempt);
            self.remark_on_refusal(attempt, decision);
        }
        if decision.pauses {
            self.pause_and_ask(Question {
                reason: format!("a forbidden command was tried, and refused: {}", decision.reason),
                ..question(QuestionKind::Pause, attempt, decision, &[Choice::GoOn, Choice::Stop])
            });
        }
        self.wait_while_frozen();
        outcome.map(|()| effect == Effect::Ask).map_err(refusal)
    }

    /// The file that an edit would really change, from the project's root, if it is in the project.
    pub(crate) fn edited_path(&self, attempt: &Attempt) -> Option<PathBuf> {
        let named =
            (attempt.action.kind == ActionKind::Edit).then_some(&attempt.action.resource)?;
        let cwd = attempt.cwd.as_deref().unwrap_or(&self.opened.project);
        let real = <dyn Tree>::resolve(self, &self.policy().absolute(named.as_ref(), cwd));
        real.strip_prefix(&self.opened.project).ok().map(Into::into)
    }

    pub(crate) fn try_record(&self, event: &Event) -> Result<(), Error> {
        self.reporting.has_news.store(true, std::sync::atomic::Ordering::Relaxed);
        Ok(self.ledger.append(&self.snapshot(), event)?)
    }

    /// The circumstances of an action in this session. Add [`Self::registries`] for one on the network.
    pub(crate) fn context<'a>(&'a self, cwd: Option<&'a Path>) -> Context<'a> {
        Context {
            gated: true,
            tree: self,
            scratch: self.agent_scratch(),
            ..Context::new(cwd.unwrap_or(&self.opened.project))
        }
    }

    pub(crate) fn context_of<'a>(&'a self, attempt: &'a Attempt) -> Context<'a> {
        let is_network = matches!(attempt.action.kind, ActionKind::Network | ActionKind::Webfetch);
        let registries = if is_network { self.registries() } else { &[] };
        Context {
            subagent: attempt.subagent.as_deref(),
            registries,
            ..self.context(attempt.cwd.as_deref())
        }
    }

    pub(crate) fn registries(&self) -> &[String] {
        self.registries.get_or_init(|| toprope_core::registries::configured(&self.dirs.home))
    }

    /// The error is why not, as the agent is told it.
    fn ask_permission(
        &self,
        attempt: &Attempt,
        decision: &Decision,
        diff: Option<String>,
    ) -> Result<(), String> {
        let process = self.process_of(&attempt.caller);
        if let Some(why) = self.grants.refused_before(process, decision) {
            return Err(why);
        }
        match self.review_question(attempt, decision) {
            Some(review) if review.effect == Effect::Deny => {
                return Err(format!("the reviewer said: {}", review.last_line()));
            }
            Some(review) if review.effect == Effect::Allow => {
                self.grants.lend(attempt, process, decision);
                return Ok(());
            }
            Some(review) => self.remark(format!("left to a person: {}", review.last_line())),
            None => {}
        }
        let (action, asked) = (attempt.action.clone(), decision.asked.clone());
        let is_bound = diff.is_some();
        let on_answer = move |session: &Session, answer: &Answer| {
            if !(is_bound && answer.choice == Choice::Once) {
                session.grant(action, &asked, answer.choice);
            }
        };
        let question = Question {
            diff: diff.unwrap_or_default(),
            ..question(QuestionKind::Permission, attempt, decision, choices(attempt, decision))
        };
        let for_other = self.needs_other_approver(&attempt.action, attempt.cwd.as_deref());
        let answer = self.pose_to(for_other, question, on_answer).and_then(|open| {
            let waits = matches!(attempt.caller, Caller::Process(_)).then_some(process).flatten();
            let answer = open.wait(attempt.deadline, || waits.is_none_or(Process::is_alive));
            if answer == Err(Unanswered::Withdrawn) && self.desk.abandon(&open) {
                self.take_down(&open.question.id);
            }
            answer
        });
        if answer == Err(Unanswered::NoOneToAsk) {
            let event = Event::new(EventKind::Approval, "no one could be asked");
            self.record(event.about(&attempt.action).ruled(Effect::Deny, decision.cite()));
        }
        match answer.map_err(|unanswered| format!("{}; {unanswered}", decision.reason))? {
            Answer { choice: Choice::Deny, message, .. } => {
                let why = message
                    .map_or("the user said no".into(), |text| format!("the user said no: {text}"));
                self.grants.remember_refusal(attempt, process, decision, &why);
                Err(why)
            }
            _ if is_bound => Ok(()),
            _ => {
                self.grants.take_retry(&attempt.action);
                self.grants.lend(attempt, process, decision);
                Ok(())
            }
        }
    }

    pub(crate) fn process_of(&self, caller: &Caller) -> Option<Process> {
        match *caller {
            Caller::Process(id) => Process::find(id),
            Caller::Connection(port) => self.running_sandbox()?.connection_owner(port),
            Caller::Tool(_) | Caller::Unknown => None,
        }
    }
}

impl Tree for Session {
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        match self.running_sandbox() {
            Some(sandbox) => Some(sandbox.host_path(path)),
            None => Some(self.workspace.path().join(path.strip_prefix(&self.opened.project).ok()?)),
        }
    }
}

/// A plain `approve` means the first. A tool of the user's own MCP server is asked about once, not at each call.
fn choices(attempt: &Attempt, decision: &Decision) -> &'static [Choice] {
    match (attempt.action.kind, decision.layer) {
        (toprope_core::ActionKind::Mcp, toprope_core::Layer::Profile) => {
            &[Choice::Session, Choice::Always, Choice::Once, Choice::Deny]
        }
        _ => &[Choice::Once, Choice::Session, Choice::Always, Choice::Deny],
    }
}

fn question(
    kind: QuestionKind,
    attempt: &Attempt,
    decision: &Decision,
    choices: &[Choice],
) -> Question {
    let part = decision.part.as_ref().filter(|part| **part != attempt.action.resource);
    let detail = part
        .map(|part| format!("the part that asks: {part}"))
        .into_iter()
        .chain([attempt.detail.clone()]);
    Question {
        rule: decision.cite(),
        reason: decision.reason.clone(),
        agent_reason: attempt.agent_reason.clone(),
        detail: Vec::from_iter(detail).join("\n").trim().into(),
        ..Question::new(kind, attempt.action.kind.to_string(), &attempt.action.resource, choices)
    }
}
