//! The open questions of one session, and the threads that wait on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use toprope_core::protocol::Reply;
use toprope_core::{Answer, Choice, Question};

/// More than a person can attend to. Further questions are answered no until some are closed.
pub const MAX_OPEN_QUESTIONS: usize = 32;

/// How often a waiting thread looks whether its caller is still there.
const CALLER_CHECK: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("question `{0}` is not open\nhelp: `toprope pending` lists those that are")]
    NotOpen(String),
    #[error("`{choice}` is no answer to this question\nhelp: it takes {offered}")]
    NotOffered { choice: Choice, offered: String },
    #[error(
        "the policy wants someone other than you to approve this\nhelp: an approver can, on the team server's first page"
    )]
    NeedsOther,
}

/// Why a question got no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unanswered {
    #[error("it needs a person's approval, and no one can be asked in this run")]
    NoOneToAsk,
    #[error("it needs a person's approval, and {MAX_OPEN_QUESTIONS} questions are waiting already")]
    TooMany,
    #[error(
        "it needs a person's approval, and the question is still open; you may try the identical action again later"
    )]
    StillOpen,
    #[error("its question was withdrawn")]
    Withdrawn,
}

/// Runs once, with the answer, before any waiting thread goes on.
type OnAnswer = Box<dyn FnOnce(&Answer) + Send>;

pub struct Open {
    pub question: Question,
    /// The session's owner can only refuse it.
    for_other: bool,
    on_answer: Mutex<Option<OnAnswer>>,
    outcome: Mutex<Option<Result<Answer, Unanswered>>>,
    settled: Condvar,
}

impl Open {
    /// Waits for the answer, until `deadline` or until `wanted` turns false.
    pub fn wait(
        &self,
        deadline: Option<Instant>,
        wanted: impl Fn() -> bool,
    ) -> Result<Answer, Unanswered> {
        let mut outcome = self.outcome.lock();
        loop {
            if let Some(outcome) = &*outcome {
                return outcome.clone();
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Unanswered::StillOpen);
            }
            if !wanted() {
                return Err(Unanswered::Withdrawn);
            }
            self.settled.wait_for(&mut outcome, CALLER_CHECK);
        }
    }

    fn settle(&self, outcome: Result<Answer, Unanswered>) {
        if let (Ok(answer), Some(on_answer)) = (&outcome, self.on_answer.lock().take()) {
            on_answer(answer);
        }
        *self.outcome.lock() = Some(outcome);
        self.settled.notify_all();
    }
}

#[derive(Default)]
pub struct Desk(Mutex<State>);

#[derive(Default)]
struct State {
    open: Vec<Arc<Open>>,
    closed: bool,
}

impl Desk {
    /// Opens the question, or finds the same one open already. The flag says whether it is new.
    pub fn open(
        &self,
        question: Question,
        for_other: bool,
        on_answer: OnAnswer,
    ) -> Result<(Arc<Open>, bool), Unanswered> {
        let mut state = self.0.lock();
        if state.closed {
            return Err(Unanswered::Withdrawn);
        }
        if let Some(open) = state
            .open
            .iter()
            .find(|open| open.for_other == for_other && asks_the_same(&open.question, &question))
        {
            return Ok((open.clone(), false));
        }
        // The agent causes permission questions at will; the others come with a pause, which stops it.
        if question.kind == toprope_core::QuestionKind::Permission
            && state.open.len() >= MAX_OPEN_QUESTIONS
        {
            return Err(Unanswered::TooMany);
        }
        let on_answer = Mutex::new(Some(on_answer));
        let open = Arc::new(Open {
            question,
            for_other,
            on_answer,
            outcome: Mutex::default(),
            settled: Condvar::new(),
        });
        state.open.push(open.clone());
        Ok((open, true))
    }

    pub fn pending(&self) -> Vec<Question> {
        self.0.lock().open.iter().map(|open| open.question.clone()).collect()
    }

    pub fn answer(
        &self,
        id: &str,
        reply: Reply,
        message: Option<String>,
        by: String,
    ) -> Result<(), AnswerError> {
        self.settle(id, reply, message, by, false)
    }

    pub fn pending_for_other(&self) -> Vec<Question> {
        self.0
            .lock()
            .open
            .iter()
            .filter(|open| open.for_other)
            .map(|open| open.question.clone())
            .collect()
    }

    pub fn answer_as_other(&self, id: &str, answer: Answer) -> Result<(), AnswerError> {
        self.settle(id, Reply::Choose(answer.choice), answer.message, answer.by, true)
    }

    fn settle(
        &self,
        id: &str,
        reply: Reply,
        message: Option<String>,
        by: String,
        is_other: bool,
    ) -> Result<(), AnswerError> {
        let mut state = self.0.lock();
        let position = state
            .open
            .iter()
            .position(|open| open.question.id == id)
            .ok_or_else(|| AnswerError::NotOpen(id.into()))?;
        let choice = choose(&state.open[position].question.choices, reply)?;
        if state.open[position].for_other != is_other && (is_other || !is_refusal(choice)) {
            return Err(AnswerError::NeedsOther);
        }
        let open = state.open.remove(position);
        drop(state);
        open.settle(Ok(Answer {
            choice,
            message: message.filter(|text| !text.trim().is_empty()),
            by,
        }));
        Ok(())
    }

    /// Closes a question for which the holder of `open` was the last to wait.
    pub fn abandon(&self, open: &Arc<Open>) -> bool {
        let mut state = self.0.lock();
        let last = Arc::strong_count(open) == 2;
        state.open.retain(|other| !(last && Arc::ptr_eq(other, open)));
        last
    }

    /// As [`Self::withdraw_all`], and no question is opened from now on.
    pub fn close(&self) -> Vec<String> {
        self.0.lock().closed = true;
        self.withdraw_all()
    }

    /// Withdraws every open question, and gives their ids.
    pub fn withdraw_all(&self) -> Vec<String> {
        let open = std::mem::take(&mut self.0.lock().open);
        open.iter().for_each(|open| open.settle(Err(Unanswered::Withdrawn)));
        open.iter().map(|open| open.question.id.clone()).collect()
    }
}

pub fn is_refusal(choice: Choice) -> bool {
    matches!(choice, Choice::Deny | Choice::Reject | Choice::RollBack | Choice::Stop)
}

fn asks_the_same(one: &Question, other: &Question) -> bool {
    (one.kind, &one.action, &one.resource, &one.rule, &one.detail, &one.diff)
        == (other.kind, &other.action, &other.resource, &other.rule, &other.detail, &other.diff)
}

fn choose(choices: &[Choice], reply: Reply) -> Result<Choice, AnswerError> {
    let (found, wanted) = match reply {
        Reply::Yes => (choices.first(), Choice::Approve),
        Reply::No => (choices.last(), Choice::Deny),
        Reply::Choose(choice) => (choices.iter().find(|offered| **offered == choice), choice),
    };
    let offered = || choices.iter().map(Choice::to_string).collect::<Vec<_>>().join(", ");
    found.copied().ok_or_else(|| AnswerError::NotOffered { choice: wanted, offered: offered() })
}

#[cfg(test)]
mod tests {
    use toprope_core::QuestionKind;

    use super::*;

    fn open(desk: &Desk, resource: &str) -> Result<(Arc<Open>, bool), Unanswered> {
        let question = Question::new(
            QuestionKind::Permission,
            "shell",
            resource,
            &[Choice::Once, Choice::Deny],
        );
        desk.open(question, false, Box::new(|_| ()))
    }

    #[test]
    fn the_same_action_asks_once_and_is_answered_once() {
        let desk = Desk::default();
        let (first, _) = open(&desk, "git push").unwrap();
        let (second, is_new) = open(&desk, "git push").unwrap();
        assert!(!is_new);
        assert_eq!(first.wait(Some(Instant::now()), || true), Err(Unanswered::StillOpen));

        let answer = |reply| desk.answer(&first.question.id, reply, None, "user".into());
        assert!(matches!(
            answer(Reply::Choose(Choice::Always)),
            Err(AnswerError::NotOffered { .. })
        ));
        answer(Reply::Yes).unwrap();
        assert_eq!(second.wait(None, || true).unwrap().choice, Choice::Once);
        assert!(matches!(answer(Reply::No), Err(AnswerError::NotOpen(_))));
    }

    #[test]
    fn a_flood_is_refused_and_closing_releases_everyone() {
        let desk = Desk::default();
        let waiting: Vec<_> =
            (0..MAX_OPEN_QUESTIONS).map(|n| open(&desk, &n.to_string()).unwrap().0).collect();
        assert!(matches!(open(&desk, "one more"), Err(Unanswered::TooMany)));
        assert_eq!(desk.close().len(), MAX_OPEN_QUESTIONS);
        assert_eq!(waiting[0].wait(None, || true), Err(Unanswered::Withdrawn));
    }

    #[test]
    fn a_question_stays_while_anyone_waits() {
        let desk = Desk::default();
        let (first, second) = (open(&desk, "x").unwrap().0, open(&desk, "x").unwrap().0);
        assert!(!desk.abandon(&first));
        drop(first);
        assert!(desk.abandon(&second));
        assert_eq!(desk.pending(), []);
    }
}
