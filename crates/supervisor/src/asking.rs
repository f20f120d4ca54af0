//! Putting a question to a person, wherever they are.

use std::sync::Arc;

use toprope_core::protocol::Reply;
use toprope_core::{
    Answer, AskMode, Choice, Effect, Event, EventKind, Question, QuestionKind, Referee,
};

use crate::Session;
use crate::desk::{Open, Unanswered};

impl Session {
    /// Asks and waits.
    pub(crate) fn ask(&self, question: Question) -> Result<Answer, Unanswered> {
        self.pose(question, |_, _| ())?.wait(None, || true)
    }

    /// Opens a question without waiting. `on_answer` runs once, before anyone who waits goes on.
    pub(crate) fn pose(
        &self,
        mut question: Question,
        on_answer: impl FnOnce(&Session, &Answer) + Send + 'static,
    ) -> Result<Arc<Open>, Unanswered> {
        if self.ask_mode == AskMode::Deny {
            return Err(Unanswered::NoOneToAsk);
        }
        question.session = self.name().to_owned();
        let (session, asked) = (self.handle(), question.clone());
        let answered = move |answer: &Answer| {
            session.take_down(&asked.id);
            session.record(answer_event(&asked, answer));
            on_answer(&session, answer);
        };
        let (open, is_new) = self.desk.open(question, Box::new(answered))?;
        if is_new {
            self.put_up(&open.question);
        }
        Ok(open)
    }

    fn put_up(&self, question: &Question) {
        let Question { id, action, resource, reason, .. } = question;
        let Some(terminal) = self.terminal.get() else {
            return self.tell_user(&format!(
                "{action} {resource}: {reason}\nanswer with `toprope approve {id}` or `toprope deny {id}`"
            ));
        };
        let (session, answered_id) = (self.handle(), id.clone());
        terminal.show(question.clone(), move |choice, message| {
            // It fails only if someone else answered first, and their answer stands.
            std::thread::spawn(move || {
                session.desk.answer(
                    &answered_id,
                    Reply::Choose(choice),
                    message,
                    session.snapshot().user,
                )
            });
        });
        if !self.desk.pending().iter().any(|open| open.id == *id) {
            terminal.withdraw(id);
        }
    }

    pub(crate) fn take_down(&self, id: &str) {
        if let Some(terminal) = self.terminal.get() {
            terminal.withdraw(id);
        }
    }
}

fn answer_event(question: &Question, answer: &Answer) -> Event {
    let kind =
        if question.kind == QuestionKind::Drift { EventKind::Drift } else { EventKind::Approval };
    let detail = answer
        .message
        .as_ref()
        .map_or(answer.choice.to_string(), |text| format!("{}: {text}", answer.choice));
    let refused =
        matches!(answer.choice, Choice::Deny | Choice::Reject | Choice::RollBack | Choice::Stop);
    Event {
        action: question.action.clone(),
        resource: question.resource.clone(),
        approver: Some(answer.by.clone()),
        ..Event::new(kind, detail)
            .ruled(if refused { Effect::Deny } else { Effect::Allow }, &question.rule)
    }
}
