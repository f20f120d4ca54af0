//! Proposes changes to the project's policy from past answers, and replays the past against them.

mod edit;
mod history;

use std::collections::BTreeMap;
use std::path::Path;

pub use history::History;
use history::Tally;
use toprope_core::ActionKind::{self, Host, Shell};
use toprope_core::pattern::PathPattern;
use toprope_core::{Action, Decision, Effect, Layer};
use toprope_policy::{Context, DraftRule, Error, PROJECT_FILE, Policy, Source, decide};

/// How many like answers, and none to the contrary, make a habit.
pub const HABIT: usize = 3;
/// How many sessions since the file last changed show that a rule is not needed.
const IDLE_SESSIONS: usize = 10;

#[derive(Debug, Default)]
pub struct Suggestions {
    pub rules: Vec<Suggested>,
    /// The project's allowing rules without which every past action would be decided the same.
    pub dead: Vec<String>,
    /// The same for commands and paths, which stay: the audit does not hold what scripts are allowed to do.
    pub idle: Vec<String>,
    /// What people said more than once when they refused, and how often.
    pub conventions: Vec<(String, usize)>,
    /// Past questions that would not have been asked.
    pub saved: usize,
    /// Past actions that no one approved, and that would now pass.
    pub also_allowed: Vec<Action>,
    /// The project's file, and the same with the changes.
    pub before: String,
    pub after: String,
}

#[derive(Debug, Clone)]
pub struct Suggested {
    pub rule: DraftRule,
    pub answers: usize,
}

pub fn suggest(
    policy: &Policy,
    history: &History,
    registries: &[String],
) -> Result<Suggestions, Error> {
    let context = Context { registries, ..Context::new(policy.project()) };
    let past: Vec<_> = history
        .actions()
        .map(|(action, tally)| (decide(policy, &action, &context), action, tally))
        .collect();
    let own = policy.snapshot().sources.iter().find(|source| source.name == PROJECT_FILE);
    let before = own.map(|source| source.text.clone()).unwrap_or_default();
    let changed = |added: &[Suggested], removed: &[String]| {
        let added: Vec<_> = added.iter().map(|suggested| suggested.rule.clone()).collect();
        let text = edit::edited(&before, &added, removed)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let mut snapshot = policy.snapshot().clone();
        snapshot.sources.retain(|source| source.name != PROJECT_FILE);
        snapshot.sources.push(Source::trusted(Layer::Project, PROJECT_FILE, &text));
        Ok::<_, Error>((Policy::from_snapshot(snapshot)?, text))
    };

    let differing = |trial: &Policy, among: &[usize]| -> Vec<usize> {
        among
            .iter()
            .copied()
            .filter(|index| {
                decide(trial, &past[*index].1, &context).effect != past[*index].0.effect
            })
            .collect()
    };
    let all = Vec::from_iter(0..past.len());

    // A rule helps only where no other layer goes on asking, and must not undo a person's answer or a denial.
    let mut rules = habits(&past, policy.project());
    let affected = differing(&changed(&rules, &[])?.0, &all);
    for index in (0..rules.len()).rev() {
        let without =
            rules.iter().enumerate().filter(|(at, _)| *at != index).map(|(_, rule)| rule.clone());
        let by_others = differing(&changed(&Vec::from_iter(without), &[])?.0, &affected);
        let own: Vec<_> = differing(&changed(&rules, &[])?.0, &affected)
            .into_iter()
            .filter(|at| !by_others.contains(at))
            .collect();
        let restricts = rules[index].rule.restricts();
        let is_undone = |(was, _, tally): &(Decision, Action, Tally)| {
            if restricts {
                tally.approved > 0
            } else {
                tally.refused > 0 || was.effect == Effect::Deny
            }
        };
        if own.is_empty() || own.iter().any(|at| is_undone(&past[*at])) {
            rules.remove(index);
        }
    }

    let (mut dead, candidates) = (Vec::new(), tried_allowances(policy, history));
    let reliant = if candidates.is_empty() {
        Vec::new()
    } else {
        differing(&changed(&[], &candidates)?.0, &all)
    };
    for name in candidates {
        dead.push(name);
        if !differing(&changed(&[], &dead)?.0, &reliant).is_empty() {
            dead.pop();
        }
    }
    let is_for_scripts = |name: &String| {
        name.split(' ')
            .next()
            .and_then(|word| word.parse::<ActionKind>().ok())
            .is_none_or(|kind| kind == Shell || kind.takes_path())
    };
    let (idle, dead): (Vec<_>, Vec<_>) = dead.into_iter().partition(is_for_scripts);
    let mut suggestions = Suggestions {
        conventions: history.repeated_objections(),
        after: before.clone(),
        ..Suggestions::default()
    };
    if !rules.is_empty() || !dead.is_empty() {
        let (proposed, text) = changed(&rules, &dead)?;
        suggestions.after = text;
        for (was, action, tally) in past {
            let now = decide(&proposed, &action, &context).effect;
            if was.effect == Effect::Ask && now != Effect::Ask {
                suggestions.saved += tally.approved + tally.refused;
            }
            if was.effect != Effect::Allow && now == Effect::Allow && tally.approved == 0 {
                suggestions.also_allowed.push(action);
            }
        }
    }
    Ok(Suggestions { rules, dead, idle, before, ..suggestions })
}

/// A rule for each kind of thing that still asks, and that was always answered the same way.
fn habits(past: &[(Decision, Action, Tally)], project: &Path) -> Vec<Suggested> {
    let mut groups = BTreeMap::<(ActionKind, String), (Vec<&str>, Tally)>::new();
    for (decision, _, tally) in past.iter().filter(|(decision, _, tally)| {
        decision.effect == Effect::Ask && tally.approved + tally.refused > 0
    }) {
        for asked in &decision.asked {
            let (members, sum) = groups.entry((asked.kind, family(asked))).or_default();
            members.push(&asked.resource);
            *sum += *tally;
            // No one can tell which part of such a line was refused.
            if tally.refused > 0 && decision.asked.len() > 1 {
                sum.approved += 1;
            }
        }
    }
    let habit = |((kind, _), (members, tally)): ((ActionKind, String), (Vec<&str>, Tally))| {
        let (effect, answers) = match (tally.approved, tally.refused) {
            (answers @ HABIT.., 0) => (Effect::Allow, answers),
            (0, answers @ HABIT..) => (Effect::Deny, answers),
            _ => return None,
        };
        let rule = DraftRule::new(kind, pattern(kind, &members, project), effect);
        rule.fault().is_none().then_some(Suggested { rule, answers })
    };
    groups.into_iter().filter_map(habit).collect()
}

/// Commands are alike if they share a program and two more words, none of them an option. Anything else stands alone.
fn family(asked: &Action) -> String {
    let words: Vec<_> = asked.resource.split(' ').take(3).collect();
    let is_plain = words.iter().all(|word| !word.starts_with('-') && !word.contains('*'));
    if matches!(asked.kind, Shell | Host) && is_plain {
        words.join(" ")
    } else {
        asked.resource.clone()
    }
}

/// The narrowest pattern for all `members` of a family.
fn pattern(kind: ActionKind, members: &[&str], project: &Path) -> String {
    let first = members.first().copied().unwrap_or_default();
    if kind.takes_path() {
        let inside = Path::new(first).strip_prefix(project).ok().and_then(Path::to_str);
        return inside.map_or_else(
            || format!("/{}", PathPattern::escape(first)),
            |path| format!("./{}", PathPattern::escape(path)),
        );
    } else if members.iter().all(|member| *member == first) {
        return first.into();
    }
    let is_shared = |(index, word): &(usize, &str)| {
        members.iter().all(|member| member.split(' ').nth(*index) == Some(word))
    };
    first
        .split(' ')
        .enumerate()
        .take_while(is_shared)
        .map(|(_, word)| word)
        .chain(["*"])
        .collect::<Vec<_>>()
        .join(" ")
}

/// The project's allowances, once enough sessions have run under them. A restriction that never fired is doing its job.
fn tried_allowances(policy: &Policy, history: &History) -> Vec<String> {
    let changed = policy.project().join(PROJECT_FILE).metadata().and_then(|file| file.modified());
    let sessions = changed
        .ok()
        .and_then(|changed| jiff::Timestamp::try_from(changed).ok())
        .map_or(0, |changed| history.starts.iter().filter(|start| **start > changed).count());
    let own = policy.layers().iter().filter(|layer| {
        layer.layer == Layer::Project && layer.trusted && sessions >= IDLE_SESSIONS
    });
    let allowing = own
        .flat_map(|layer| &layer.permissions)
        .filter(|rule| rule.effect == Effect::Allow && rule.agent.is_none());
    allowing.map(|rule| rule.name().to_owned()).collect()
}
