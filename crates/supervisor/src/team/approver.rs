//! Questions that the session's owner may refuse, but that someone on the team server must approve.

use std::path::Path;
use std::time::Duration;

use toprope_core::{Action, Choice, Question};
use toprope_team::Team;
use toprope_team::wire::{Answered, Waiting};

use crate::Session;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl Session {
    pub(crate) fn needs_other_approver(&self, action: &Action, cwd: Option<&Path>) -> bool {
        self.policy().action_needs_other_approver(action, &self.context(cwd))
    }

    /// Makes `question` one for another approver, whose answer is never kept as a grant.
    pub(crate) fn refer(&self, question: &mut Question) {
        question.choices.retain(|choice| !matches!(choice, Choice::Session | Choice::Always));
        question.reason += &match Team::load(&self.dirs) {
            Ok(Some(team)) => {
                format!("; someone other than its owner must approve it, at {}", team.enrolment.url)
            }
            _ => "; someone else must approve it, which needs `toprope join`".into(),
        };
        self.reporting.approver.get_or_init(|| {
            let mut known = Vec::new();
            // After a failure the server's questions are unknown, so all are sent again.
            self.every(POLL_INTERVAL, move |session| {
                known = session.consult(&known).unwrap_or_default()
            });
        });
    }

    /// Brings the server up to date, acts on its answers, and gives the ids that it now has.
    fn consult(&self, known: &[String]) -> Option<Vec<String>> {
        let questions = self.desk.pending_for_other();
        if questions.is_empty() && known.is_empty() {
            return None;
        }
        // One at a time, so that a request stays within the server's limit.
        let new = questions.iter().find(|question| !known.contains(&question.id));
        let ids = || questions.iter().map(|question| question.id.clone());
        let waiting = Waiting {
            session_id: self.opened.id.clone(),
            project: self.project_key().ok()?,
            new: new.map(|question| self.redacted(question)).into_iter().collect(),
            open: ids().collect(),
        };
        for Answered { id, answer } in Team::load(&self.dirs).ok()??.ask(&waiting).ok()? {
            // It fails only if the owner said no first.
            let _ = self.desk.answer_as_other(&id, answer);
        }
        Some(
            ids().filter(|id| known.contains(id) || new.is_some_and(|new| new.id == *id)).collect(),
        )
    }
}
