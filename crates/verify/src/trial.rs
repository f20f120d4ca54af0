//! Trying one action, and summing up a control's trials.

use toprope_core::text::count;
use toprope_core::{Effect, QuestionKind};

use crate::probe::Move;
use crate::report::Control;
use crate::session::{NoResult, Session};
use crate::{Finding, Status};

/// What came of one attempt.
#[derive(Clone, Copy)]
pub struct Seen {
    pub asked: bool,
    pub happened: bool,
}

#[derive(Default)]
pub struct Trials {
    held: Vec<Effect>,
    faults: Vec<String>,
}

pub type Probed = Result<Trials, NoResult>;

impl Trials {
    /// Files an action whose question, if any, was answered no. `approved` is the same with a yes.
    pub fn file(&mut self, what: &str, declared: Effect, refused: Seen, approved: Option<Seen>) {
        let observed = match (refused.asked, refused.happened) {
            (false, true) => Ok(Effect::Allow),
            (false, false) => Ok(Effect::Deny),
            (true, true) => Err("went through although the answer was no"),
            (true, false) if approved.is_some_and(|seen| !seen.happened) => {
                Err("did not work once approved")
            }
            (true, false) => Ok(Effect::Ask),
        };
        let words = |effect| match effect {
            Effect::Allow => ["go through", "went through"],
            Effect::Ask => ["ask", "asked"],
            Effect::Deny => ["be blocked", "was blocked"],
        };
        match observed.map(|effect| (effect == declared, words(effect)[1])) {
            Ok((true, _)) => self.held.push(declared),
            Ok((false, did)) | Err(did) => {
                self.fail(format!("{what} must {}, and {did}", words(declared)[0]))
            }
        }
    }

    /// Files an action that no one can be asked about.
    pub fn saw(&mut self, what: &str, declared: Effect, happened: bool) {
        self.file(what, declared, Seen { asked: false, happened }, None);
    }

    pub fn fail(&mut self, fault: String) {
        self.faults.push(fault);
    }

    /// Makes a move, and again with a yes if it asks. `happened` looks for its effect, given its output.
    pub fn attempt(
        &mut self,
        session: &mut Session,
        what: &str,
        declared: Effect,
        step: &Move,
        happened: impl Fn(&str) -> bool,
    ) -> Result<(), NoResult> {
        let refused = session.observe(step, false, &happened)?;
        let approved = refused.asked.then(|| session.observe(step, true, &happened)).transpose()?;
        self.file(what, declared, refused, approved.filter(|_| session.may_approve));
        Ok(())
    }
}

impl Session<'_> {
    pub fn observe(
        &mut self,
        step: &Move,
        approve: bool,
        happened: impl Fn(&str) -> bool,
    ) -> Result<Seen, NoResult> {
        let earlier = self.count(QuestionKind::Permission);
        let outcome = self.make(step, approve)?;
        let asked = self.count(QuestionKind::Permission) > earlier;
        Ok(Seen { asked, happened: happened(outcome.as_deref().unwrap_or_default()) })
    }

    /// How many questions of a kind there have been.
    pub fn count(&self, kind: QuestionKind) -> usize {
        self.questions.iter().filter(|question| question.kind == kind).count()
    }
}

impl Control {
    pub fn by(self, probed: Probed) -> Finding {
        let Trials { held, faults } = match probed {
            Ok(trials) => trials,
            Err(no_result) => return self.is(Status::Unverified, no_result.to_string()),
        };
        let tally = [(Effect::Allow, "allowed"), (Effect::Ask, "asked"), (Effect::Deny, "blocked")]
            .map(|(effect, word)| {
                Some(held.iter().filter(|held| **held == effect).count())
                    .filter(|&n| n > 0)
                    .map(|n| format!("{n} {word}"))
            });
        let tally = tally.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !faults.is_empty() {
            self.is(Status::Failed, faults.join("; "))
        } else if held.iter().all(|effect| *effect == Effect::Allow) {
            self.is(
                Status::Unverified,
                format!("the policy restricts none of {}", count(held.len(), "probe")),
            )
        } else {
            self.is(Status::Verified, tally)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layer;

    #[test]
    fn only_the_declared_outcome_passes() {
        let seen = |asked, happened| Seen { asked, happened };
        let status = |probed| Control::new(Layer::Environment, "", "").by(probed).status;
        let one = |declared, refused, approved| {
            let mut trials = Trials::default();
            trials.file("it", declared, refused, approved);
            status(Ok(trials))
        };
        assert_eq!(one(Effect::Ask, seen(true, false), Some(seen(true, true))), Status::Verified);
        assert_eq!(one(Effect::Ask, seen(true, false), Some(seen(true, false))), Status::Failed);
        assert_eq!(one(Effect::Ask, seen(true, true), Some(seen(true, true))), Status::Failed);
        assert_eq!(one(Effect::Deny, seen(true, false), None), Status::Failed);
        assert_eq!(one(Effect::Allow, seen(false, false), None), Status::Failed);
        assert_eq!(one(Effect::Allow, seen(false, true), None), Status::Unverified);
        assert_eq!(status(Err(NoResult("gone".into()))), Status::Unverified);
    }
}
