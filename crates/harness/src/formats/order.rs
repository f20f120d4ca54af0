//! How the rules of an ordered list bear on each other.

use std::path::Path;

use toprope_core::ActionKind;
use toprope_core::pattern::{PathPattern, Roots};
use toprope_policy::DraftRule;

use super::globs::{Flat, choices, flat_covers, flat_overlaps, split_anchor};
use super::{Finding, Report};

const ROOTS: [&str; 2] = ["/\u{2}/\u{3}", "/\u{2}"];

/// A rule, ready to be compared with many others.
pub struct Reach {
    action: Option<ActionKind>,
    bare: bool,
    flat: Vec<String>,
    /// Its pattern, and paths that only a pattern at least as wide would all match.
    paths: Option<(PathPattern, Vec<String>)>,
    /// A `network` rule for some requests only.
    request: Option<String>,
}

impl Reach {
    pub fn of(rule: &DraftRule) -> Self {
        let pattern = PathPattern::new(&rule.resource)
            .ok()
            .filter(|_| rule.action.is_some_and(ActionKind::takes_path));
        let is_request = rule.action == Some(ActionKind::Network) && rule.resource.contains(' ');
        // With one effect for all, so that it does not bear on the comparison.
        let restricting = DraftRule::new(rule.action, &rule.resource, toprope_core::Effect::Deny);
        Self {
            action: rule.action,
            bare: rule.is_bare(),
            flat: Flat::of(&restricting).patterns,
            paths: pattern.map(|pattern| (pattern, witnesses(&rule.resource))),
            request: is_request.then(|| rule.resource.clone()),
        }
    }

    pub fn all(rules: &[DraftRule]) -> Vec<Self> {
        rules.iter().map(Self::of).collect()
    }

    fn spans(&self, other: &Self) -> bool {
        self.action == other.action
            || (self.action.is_none() && !other.action.is_some_and(ActionKind::is_policy))
    }

    /// Whether it surely matches all that the other does.
    pub fn covers(&self, other: &Self) -> bool {
        let roots = Roots { project: Path::new(ROOTS[0]), home: Path::new(ROOTS[1]) };
        self.spans(other)
            && match (&self.paths, &other.paths) {
                _ if self.bare || other.bare => self.bare,
                (Some((pattern, _)), Some((_, paths))) => paths
                    .iter()
                    .all(|path| pattern.matches(Path::new(path), path.ends_with('/'), roots)),
                _ if self.request.is_some() => self.request == other.request,
                _ => other
                    .flat
                    .iter()
                    .all(|narrow| self.flat.iter().any(|wide| flat_covers(wide, narrow))),
            }
    }

    /// Whether some action may match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.spans(other) || other.spans(self))
            && self.flat.iter().any(|one| other.flat.iter().any(|other| flat_overlaps(one, other)))
    }
}

/// Absolute paths that a pattern matches, with a character that no rule holds for each wildcard.
fn witnesses(pattern: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for choice in choices(pattern) {
        let (floats, body) = split_anchor(&choice);
        let path = match body.strip_prefix('~') {
            Some(rest) if !floats => format!("{}{rest}", ROOTS[1]),
            _ if body.starts_with('/') => body.into(),
            _ => format!("{}/{}{body}", ROOTS[0], if floats { "**/" } else { "" }),
        };
        for folders in ["", "\u{1}/\u{1}/"] {
            paths.push(
                path.replace("**/", folders)
                    .replace('*', "\u{1}\u{1}")
                    .replace('?', "\u{1}")
                    .replace('\\', ""),
            );
        }
    }
    paths
}

/// Without the rules that a later one wholly overrides.
pub fn pruned(rules: Vec<DraftRule>) -> Vec<DraftRule> {
    let reaches = Reach::all(&rules);
    let is_reached =
        |index: &usize| !reaches[index + 1..].iter().any(|later| later.covers(&reaches[*index]));
    rules
        .into_iter()
        .enumerate()
        .filter(|(index, _)| is_reached(index))
        .map(|(_, rule)| rule)
        .collect()
}

/// Without the allowing rules that lift no restriction before them.
pub fn only_restricting(rules: Vec<DraftRule>) -> Vec<DraftRule> {
    let reaches = Reach::all(&rules);
    let lifts = |index: usize| {
        (0..index).any(|at| rules[at].restricts() && reaches[at].overlaps(&reaches[index]))
    };
    (0..rules.len())
        .filter(|index| rules[*index].restricts() || lifts(*index))
        .map(|index| rules[index].clone())
        .collect()
}

/// One list in which the last match is at least as strict as that of either list.
pub fn strictest(
    first: Vec<DraftRule>,
    second: Vec<DraftRule>,
    report: &mut Report,
) -> Vec<DraftRule> {
    let reaches = Reach::all(&first);
    let mut added = Vec::new();
    for rule in second {
        // Where the rule matches, the first list is said again, no looser than the rule.
        let (reach, start) = (Reach::of(&rule), added.len());
        added.push(rule.clone());
        for (other, its_reach) in
            first.iter().zip(&reaches).filter(|(_, other)| other.overlaps(&reach))
        {
            let stricter = if other.effect > rule.effect { other } else { &rule };
            let within = |region: &DraftRule| DraftRule {
                action: region.action,
                resource: region.resource.clone(),
                ..stricter.clone()
            };
            if its_reach.covers(&reach) {
                added.truncate(start);
                added.push(within(&rule));
            } else if reach.covers(its_reach) {
                if added[start..].iter().any(|said| said.effect != stricter.effect) {
                    added.push(within(other));
                }
            } else if other.effect == toprope_core::Effect::Deny && rule.effect != other.effect {
                // A denial is safe to repeat whole; what lifted part of it is then lost.
                if first.iter().zip(&reaches).any(|(lifting, reach)| {
                    lifting.effect < other.effect && its_reach.covers(reach)
                }) {
                    report.add(
                        Finding::Stricter,
                        other.name(),
                        "another layer's rule overlaps it, so it loses its exceptions",
                    );
                }
                added.push(other.clone());
            } else if added[start..].iter().any(|said| said.effect < stricter.effect) {
                report.add(
                    Finding::Stricter,
                    rule.name(),
                    format!("another layer's `{}` overlaps it", other.name()),
                );
                added[start..]
                    .iter_mut()
                    .for_each(|said| said.effect = said.effect.max(stricter.effect));
            }
        }
    }
    [first, added].concat()
}
