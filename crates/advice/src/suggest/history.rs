//! What the audit says of past actions and answers, in a size that follows their variety and not their number.

use std::collections::{BTreeMap, BTreeSet};

use toprope_core::{Action, ActionKind, Choice, Event, EventKind};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub approved: usize,
    pub refused: usize,
}

#[derive(Debug, Default)]
pub struct History {
    pub(super) actions: BTreeMap<(ActionKind, String), Tally>,
    /// What people said when they refused.
    pub(super) objections: Vec<String>,
    /// When each session started.
    pub(super) starts: Vec<jiff::Timestamp>,
}

impl History {
    pub fn add(&mut self, event: &Event) {
        let (choice, message) = event.detail.split_once(": ").unwrap_or((&event.detail, ""));
        let by_person =
            event.kind == EventKind::Approval && event.approver.as_deref() != Some("reviewer");
        let choice = choice.parse().ok().filter(|_| by_person);
        if matches!(choice, Some(Choice::Deny | Choice::Reject)) && !message.trim().is_empty() {
            self.objections.push(message.trim().into());
        }
        let counted = match (event.kind, choice) {
            (EventKind::Start, _) => return self.starts.push(event.time),
            (EventKind::Decision, _) => Tally::default(),
            (_, Some(Choice::Once | Choice::Session | Choice::Always)) => {
                Tally { approved: 1, ..Tally::default() }
            }
            (_, Some(Choice::Deny)) => Tally { refused: 1, ..Tally::default() },
            _ => return,
        };
        if let Ok(kind) = event.action.parse() {
            *self.actions.entry((kind, event.resource.clone())).or_default() += counted;
        }
    }

    pub(super) fn actions(&self) -> impl Iterator<Item = (Action, Tally)> {
        self.actions.iter().map(|((kind, resource), tally)| (Action::new(*kind, resource), *tally))
    }

    pub fn answers(&self) -> usize {
        self.actions.values().map(|tally| tally.approved + tally.refused).sum()
    }

    /// Objections that were made more than once, in much the same words, and how often.
    pub(super) fn repeated_objections(&self) -> Vec<(String, usize)> {
        let mut groups = Vec::<(BTreeSet<String>, &String, usize)>::new();
        for objection in &self.objections {
            let words: BTreeSet<_> = objection
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(str::to_lowercase)
                .collect();
            match groups.iter_mut().find(|(first, ..)| {
                2 * first.intersection(&words).count() >= first.union(&words).count()
            }) {
                Some((.., times)) => *times += 1,
                None => groups.push((words, objection, 1)),
            }
        }
        groups
            .into_iter()
            .filter(|(words, _, times)| *times > 1 && words.len() > 1)
            .map(|(_, text, times)| (text.clone(), times))
            .collect()
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.approved += other.approved;
        self.refused += other.refused;
    }
}
