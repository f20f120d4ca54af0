//! The end of a step, and its review by a person.

use toprope_core::protocol::StepOutcome;
use toprope_core::{Answer, Choice, Effect, Event, EventKind, Question, QuestionKind, Referee};
use toprope_intent::{Confidence, StepFacts, TestResult};
use toprope_workspace::{Checkpoint, CheckpointKind, Look, listed};

use super::HOW_TO_END;
use crate::work::{Patience, shortened_patch};
use crate::{Error, Session};

const CHOICES: [Choice; 4] = [Choice::Approve, Choice::RollBack, Choice::Stop, Choice::Reject];

impl Session {
    /// Whether gates are on, and the files at `now` or the commit `tip` hold anything that was not approved.
    pub(super) fn has_unreviewed_changes(
        &self,
        now: &Checkpoint,
        tip: Option<&str>,
    ) -> Result<bool, Error> {
        if !self.policy().gates() {
            return Ok(false);
        }
        let progress = self.progress();
        let names = ["start"].into_iter().chain(progress.approved.iter().map(String::as_str));
        let approved = names
            .map(|name| self.workspace.find_checkpoint(name))
            .collect::<Result<Vec<_>, _>>()?;
        let last = self.workspace.find_checkpoint(progress.last_approved())?;
        let is_unseen = |tip| {
            self.workspace.committed_unseen(&last, tip, &approved).map(|paths| !paths.is_empty())
        };
        Ok(!self.workspace.changes(&last, now)?.is_empty()
            || tip.map(is_unseen).transpose()?.unwrap_or(false))
    }

    /// Records the tree once any write that was out of bounds is settled. The session is frozen.
    pub(super) fn settled_checkpoint(&self, title: &str) -> Result<Checkpoint, Error> {
        self.check_bounds(Look::Exact, Patience::None)?;
        self.checkpoint(CheckpointKind::Step, title)
    }

    pub(super) fn end_step(
        &self,
        summary: Option<String>,
        unreported: bool,
    ) -> Result<StepOutcome, Error> {
        let progress = self.progress();
        let number = progress.approved.len() + 1;
        let planned = progress.plan.get(number - 1).cloned().filter(|_| !unreported);
        let unnamed = || {
            if unreported {
                "Changes that no one has reviewed".into()
            } else {
                format!("Step {number}")
            }
        };
        let title = planned
            .or(summary.as_deref().and_then(|text| text.lines().next()).map(Into::into))
            .unwrap_or_else(unnamed);

        let _frozen = self.freeze()?;
        let step = self.settled_checkpoint(&title)?;
        let note = |effect, detail: &str| {
            let event = Event {
                resource: title.clone(),
                action: "step".into(),
                ..Event::new(EventKind::Step, detail)
            };
            self.record(event.ruled(effect, format!("step {number}, checkpoint {}", step.id)));
        };
        if !self.policy().gates() {
            note(Effect::Allow, "done");
            return self.approve_step(&step, "recorded");
        }
        let from = self.workspace.find_checkpoint(progress.last_approved())?;
        let paused = self.pause(&format!("step {number} waits for its review"))?;
        let mut question =
            Question { agent_reason: summary, ..self.review_of(&title, &from, &step)? };
        note(Effect::Ask, question.detail.lines().next().unwrap_or_default());
        loop {
            let Some(Answer { choice, message, by }) = paused.ask(question.clone()) else {
                return Ok(StepOutcome {
                    approved: false,
                    message: "The session has ended.".into(),
                });
            };
            let (target, told) = match (choice, message) {
                (Choice::Approve, _) => {
                    note(Effect::Allow, "approved");
                    return self.approve_step(&step, "approved");
                }
                (Choice::RollBack, name) => {
                    match self.workspace.find_checkpoint(name.unwrap_or_default().trim()) {
                        Ok(target) => (target, "rolled back".into()),
                        Err(error) => {
                            (question.id, question.reason) =
                                (toprope_core::random_hex::<4>(), error.to_string());
                            continue;
                        }
                    }
                }
                (_, reason) => {
                    (from, reason.map_or("rejected".into(), |reason| format!("rejected: {reason}")))
                }
            };
            note(Effect::Deny, &told);
            return self.undo_step(&target, &by, &format!("Step {number} was {told}"));
        }
    }

    fn review_of(
        &self,
        title: &str,
        from: &Checkpoint,
        step: &Checkpoint,
    ) -> Result<Question, Error> {
        let changes = self.workspace.changes(from, step)?;
        let test = match self.run_tests(step, None)? {
            None => TestResult::NotSet,
            Some(result) if result.passed => TestResult::Passed,
            Some(_) => TestResult::Failed,
        };
        let tally = self.steps.tally.lock();
        let (files, strays, tool_calls, tool_errors) =
            (changes.len(), tally.strays, tally.tool_calls, tally.tool_errors);
        drop(tally);
        let confidence =
            Confidence::of(&StepFacts { title, files, strays, tool_calls, tool_errors, test });
        let earlier =
            ["start".to_owned()].into_iter().chain((1..=self.progress().approved.len()).map(tag));
        let seen = [from.clone(), step.clone()];
        let unseen = step
            .commit
            .as_ref()
            .map(|tip| self.workspace.committed_unseen(from, tip, &seen))
            .transpose()?;
        let unseen = unseen.filter(|paths| !paths.is_empty());
        let unseen = unseen.map(|paths| {
            format!("\ncommitted with other content than the diff shows: {}", listed(&paths))
        });
        Ok(Question {
            rule: "gates".into(),
            reason: "each step is reviewed before the work goes on".into(),
            detail: format!(
                "{confidence}{}\nto roll back, name a checkpoint or one of: {}",
                unseen.unwrap_or_default(),
                Vec::from_iter(earlier).join(", ")
            ),
            diff: self.diff_to_review(from, step)?,
            ..Question::new(QuestionKind::Step, "step", title, &CHOICES)
        })
    }

    pub(super) fn diff_to_review(
        &self,
        from: &Checkpoint,
        to: &Checkpoint,
    ) -> Result<String, Error> {
        Ok(shortened_patch(&self.workspace.patch(&self.workspace.changes(from, to)?)?))
    }

    fn approve_step(&self, step: &Checkpoint, verdict: &str) -> Result<StepOutcome, Error> {
        self.change_progress(|progress| progress.approved.push(step.id.clone()))?;
        let number = self.progress().approved.len();
        self.workspace.tag(&step.id, &tag(number))?;
        if self.policy().gates() {
            self.workspace.tag(&step.id, "approved")?;
        }
        *self.steps.tally.lock() = Default::default();
        Ok(StepOutcome {
            approved: true,
            message: format!("Step {number} is {verdict}.{}", self.next_step()),
        })
    }

    fn undo_step(&self, target: &Checkpoint, by: &str, what: &str) -> Result<StepOutcome, Error> {
        self.rollback(&target.id, by)?;
        self.change_progress(|progress| progress.return_to(&target.id))?;
        *self.steps.tally.lock() = Default::default();
        let message = format!(
            "{what}\nThe files and git are back at checkpoint {} ({}); read them again.{} Try again, then {HOW_TO_END}.",
            target.id,
            target.title,
            self.next_step()
        );
        Ok(StepOutcome { approved: false, message })
    }

    fn next_step(&self) -> String {
        let progress = self.progress();
        match progress.plan.get(progress.approved.len()) {
            Some(title) => format!(" Next is step {}: {title}.", progress.approved.len() + 1),
            None if progress.plan.is_empty() => String::new(),
            None => " The plan is complete.".into(),
        }
    }
}

fn tag(number: usize) -> String {
    format!("step-{number}")
}
