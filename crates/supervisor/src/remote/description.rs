//! What a pull request says of itself.

use toprope_authority::git::Push;
use toprope_core::protocol::PullRequest;

use crate::report::Tally;
use crate::{Error, Session};

/// Under GitHub's limits of 256 and 65,536, with room for the footer.
const TITLE_CHARACTERS: usize = 200;
const BODY_BYTES: usize = 60_000;

impl Session {
    /// Fills in what was left out, and ends the body with the test's result and a summary of the audit.
    pub(super) fn describe(
        &self,
        request: PullRequest,
        base: &str,
        proposed: &Push,
        checks: &str,
    ) -> Result<PullRequest, Error> {
        let subjects = proposed.subjects()?;
        let title = [request.title.clone(), self.snapshot().goal, subjects.first().cloned()]
            .into_iter()
            .flatten()
            .find(|title| !title.trim().is_empty());
        let title = title
            .unwrap_or_else(|| self.name().into())
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(TITLE_CHARACTERS)
            .collect();
        let mut body = request
            .body
            .clone()
            .unwrap_or_else(|| subjects.iter().map(|subject| format!("- {subject}\n")).collect());
        body.truncate(body.floor_char_boundary(BODY_BYTES));
        let session = format!(
            "toprope session {}, profile {}, policy {}",
            self.name(),
            self.opened.profile,
            self.snapshot().policy_hash
        );
        let footer =
            crate::report::as_code(&format!("{session}\n{checks}\naudit: {}", Tally::of(self)?));
        Ok(PullRequest {
            title: Some(title),
            body: Some(format!("{}\n\n---\n\n{footer}", body.trim_end())),
            base: Some(base.into()),
            ..request
        })
    }
}

pub(super) fn for_question(request: &PullRequest, branch: &str, commits: &str) -> String {
    let [title, body, base] = [&request.title, &request.body, &request.base]
        .map(|text| text.as_deref().unwrap_or_default());
    let kind = if request.draft { "a draft pull request" } else { "a pull request" };
    let lists = [
        ("labels", &request.labels),
        ("reviewers", &request.reviewers),
        ("assignees", &request.assignees),
    ];
    let lists: String = lists
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(name, list)| format!("{name}: {}\n", list.join(", ")))
        .collect();
    // The agent's words come last, so that they cannot pass for the commits.
    format!("{kind} from {branch} into {base}, pushed\n{commits}\n{lists}title: {title}\n{body}")
}
