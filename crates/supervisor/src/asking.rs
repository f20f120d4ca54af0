//! Putting a question to a person, wherever they are.

use std::sync::Arc;

use toprope_core::protocol::Reply;
use toprope_core::{Answer, AskMode, Effect, Event, EventKind, Question, QuestionKind, Referee};

use crate::Session;
use crate::desk::{Open, Unanswered, is_refusal};

impl Session {
    /// Asks and waits.
    pub(crate) fn ask(&self, question: Question) -> Result<Answer, Unanswered> {
        self.pose(question, |_, _| ())?.wait(None, || true)
    }

    /// Opens a question without waiting. `on_answer` runs once, before anyone who waits goes on.
    pub(crate) fn pose(
        &self,
        question: Question,
        on_answer: impl FnOnce(&Session, &Answer) + Send + 'static,
    ) -> Result<Arc<Open>, Unanswered> {
        self.pose_to(self.policy().needs_other_approver(question.kind), question, on_answer)
    }

    /// As [`Self::pose`]. If `for_other`, the session's owner can only refuse.
    pub(crate) fn pose_to(
        &self,
        for_other: bool,
        mut question: Question,
        on_answer: impl FnOnce(&Session, &Answer) + Send + 'static,
    ) -> Result<Arc<Open>, Unanswered> {
        if self.ask_mode == AskMode::Deny {
            return Err(Unanswered::NoOneToAsk);
        }
        question.session = self.name().to_owned();
        if for_other {
            self.refer(&mut question);
        }
        let (session, asked) = (self.handle(), question.clone());
        let answered = move |answer: &Answer| {
            session.take_down(&asked.id);
            session.record(answer_event(&asked, answer));
            on_answer(&session, answer);
        };
        let (open, is_new) = self.desk.open(question, for_other, Box::new(answered))?;
        if is_new {
            self.announce(&open.question);
            let mut shown = open.question.clone();
            shown.choices.retain(|choice| !for_other || is_refusal(*choice));
            self.put_up(&shown);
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
    let refused = is_refusal(answer.choice);
    Event {
        action: question.action.clone(),
        resource: question.resource.clone(),
        approver: Some(answer.by.clone()),
        ..Event::new(kind, detail)
            .ruled(if refused { Effect::Deny } else { Effect::Allow }, &question.rule)
    }
}
