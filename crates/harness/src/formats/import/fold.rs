//! Folding years of one-off "always allow" entries into a few rules.

use std::collections::BTreeMap;

use toprope_core::ActionKind::Shell;
use toprope_core::{Action, Effect, Profile};
use toprope_policy::{Context, DraftRule, Policy, SessionLayer, Snapshot, decide};

use super::super::order::Reach;
use super::lint::hazards;
use super::{Finding, Imported, with_any_arguments};
use crate::Host;

const SMALLEST_GROUP: usize = 3;

impl Imported {
    /// Drops the allowed commands that need no rule, and joins those that differ only after their first two words.
    /// An exception to a restriction is left as it is.
    pub fn fold(&mut self, host: &Host) -> Result<(), toprope_policy::Error> {
        let profile = self.draft.profile.filter(|profile| *profile != Profile::Observer);
        let session = SessionLayer { profile, ..SessionLayer::default() };
        let no_rules = Policy::from_snapshot(Snapshot {
            project: host.project.clone(),
            home: host.home.clone(),
            session,
            ..Snapshot::default()
        })?;
        let passes = |command: &str| {
            decide(&no_rules, &Action::new(Shell, command), &Context::new(&host.project)).effect
                == Effect::Allow
        };

        let rules = std::mem::take(&mut self.draft.rules.permissions);
        let (reaches, hazards) = (Reach::all(&rules), hazards());
        let lifts = |reach: &Reach, index: usize| {
            (0..index).any(|at| rules[at].restricts() && reaches[at].overlaps(reach))
        };
        let mut folded: Vec<_> = rules.iter().cloned().map(Some).collect();
        let mut groups = BTreeMap::<Vec<&str>, Vec<usize>>::new();
        for (index, rule) in rules.iter().enumerate() {
            if rule.action != Some(Shell) || rule.restricts() || lifts(&reaches[index], index) {
                continue;
            }
            let is_wider = |at: usize| {
                at != index
                    && folded[at].is_some()
                    && !rules[at].restricts()
                    && !rules[at].is_bare()
                    && reaches[at].covers(&reaches[index])
            };
            let why = if (0..rules.len()).any(is_wider) {
                "another rule allows it"
            } else if !rule.resource.contains('*') && passes(&rule.resource) {
                "the profile allows it without a rule"
            } else {
                groups.entry(rule.resource.split(' ').take(2).collect()).or_default().push(index);
                continue;
            };
            self.report.add(Finding::Folded, &rule.resource, why);
            folded[index] = None;
        }
        for members in groups.values().filter(|members| members.len() >= SMALLEST_GROUP) {
            let start = common_words(members.iter().map(|index| rules[*index].resource.as_str()));
            let joined = DraftRule::new(Shell, with_any_arguments(&start), Effect::Allow);
            let reach = Reach::of(&joined);
            if !start.contains(' ')
                || lifts(&reach, members[0])
                || hazards.iter().any(|(.., hazard)| reach.covers(hazard))
            {
                continue;
            }
            for index in members {
                self.report.add(
                    Finding::Folded,
                    &rules[*index].resource,
                    format!("`{}` allows these, and more", joined.resource),
                );
                folded[*index] = None;
            }
            folded[members[0]] = Some(joined);
        }
        self.draft.rules.permissions = folded.into_iter().flatten().collect();
        Ok(())
    }
}

fn common_words<'a>(commands: impl Iterator<Item = &'a str>) -> String {
    let words = commands
        .map(|command| command.split(' ').take_while(|word| *word != "*").collect::<Vec<_>>());
    let common = words.reduce(|common, words| {
        common.into_iter().zip(words).map_while(|(a, b)| (a == b).then_some(a)).collect()
    });
    common.unwrap_or_default().join(" ")
}
