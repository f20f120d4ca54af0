//! How layers, policies and the profile settle one part of an action.

use toprope_core::{Action, Decision, Effect, Layer, Profile};

use crate::{Context, Policy, Rule};

/// How a rule meets a part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    No,
    /// It depends on what the text does not give.
    Maybe,
    /// By a wildcard, which the profile does not yield to.
    Broadly,
    ByName,
}

impl Fit {
    pub fn of(matches: bool, names: bool) -> Self {
        match (matches, names) {
            (false, _) => Self::No,
            (true, false) => Self::Broadly,
            (true, true) => Self::ByName,
        }
    }
}

pub(super) struct Judge<'a> {
    pub policy: &'a Policy,
    pub context: &'a Context<'a>,
    /// The subagent whose rules come last in this pass.
    subagent: Option<&'a str>,
    pub policies_only: bool,
    /// The part of a shell line that is being judged.
    pub part: Option<String>,
    /// A reviewer and its layer. What it may answer is judged as allowed.
    pub reviewer: Option<(Layer, &'a crate::file::Reviewer)>,
    standing: Option<Decision>,
    asked: Vec<Action>,
    /// Whether something was denied that no person can open.
    closed: bool,
}

impl<'a> Judge<'a> {
    pub fn new(policy: &'a Policy, context: &'a Context<'a>, subagent: Option<&'a str>) -> Self {
        Self {
            policy,
            context,
            subagent,
            policies_only: false,
            part: None,
            reviewer: None,
            standing: None,
            asked: Vec::new(),
            closed: false,
        }
    }

    /// Judges as the session's agent and then as the subagent, which so never exceeds it.
    pub fn run(
        policy: &'a Policy,
        context: &'a Context<'a>,
        parts: impl Fn(&mut Self),
    ) -> Decision {
        let mut judge = Self::new(policy, context, None);
        parts(&mut judge);
        if let Some(name) = context
            .subagent
            .filter(|name| policy.agent_names().any(|known| known.eq_ignore_ascii_case(name)))
        {
            judge.subagent = Some(name);
            parts(&mut judge);
        }
        let decision = judge.standing.unwrap_or_else(|| {
            Decision::new(Effect::Allow, Layer::Builtin, "default", "no rule restricts it")
        });
        Decision { asked: if judge.closed { Vec::new() } else { judge.asked }, ..decision }
    }

    pub fn profile(&self) -> Option<Profile> {
        self.policy.profile
    }

    /// The verdict on one part, or none if neither a rule nor the profile has one.
    pub fn weigh(
        &self,
        fit: impl Fn(&Rule) -> Fit,
        by_profile: Option<Decision>,
    ) -> Option<Decision> {
        let (mut verdict, mut named) = (None, false);
        for layer in &self.policy.layers {
            let (sure, maybe) = self.last_match(&layer.policies, &fit);
            if let Some(rule) = sure.map(|(rule, _)| rule).filter(|rule| rule.restricts()) {
                return Some(rule.decision());
            }
            if let Some(rule) = maybe {
                return Some(doubtful(rule, Effect::Deny));
            }
            if self.policies_only {
                continue;
            }
            let (sure, maybe) = self.last_match(&layer.permissions, &fit);
            if let Some((rule, fit)) = sure.filter(|(rule, _)| layer.trusted || rule.restricts()) {
                named |= layer.trusted && fit == Fit::ByName;
                verdict = stricter(verdict, Some(rule.decision()));
            }
            verdict = stricter(verdict, maybe.map(|rule| doubtful(rule, Effect::Ask)));
        }
        let yields = self.policies_only || (named && self.profile() != Some(Profile::Observer));
        stricter(verdict, by_profile.filter(|_| !yields))
    }

    /// The last rule that surely matches, and a restricting one after it that may.
    pub fn last_match<'r>(
        &self,
        rules: &'r [Rule],
        fit: impl Fn(&Rule) -> Fit,
    ) -> (Option<(&'r Rule, Fit)>, Option<&'r Rule>) {
        let of = |name: Option<&'a str>| {
            let is_for = move |rule: &&Rule| {
                rule.agent
                    .as_deref()
                    .zip(name)
                    .is_some_and(|(own, name)| own.eq_ignore_ascii_case(name))
            };
            rules.iter().rev().take_while(|rule| rule.agent.is_some()).filter(is_for)
        };
        let general = rules.iter().rev().filter(|rule| rule.agent.is_none());
        let mut maybe = None;
        for rule in of(self.subagent).chain(of(self.policy.agent())).chain(general) {
            match fit(rule) {
                Fit::No => {}
                Fit::Maybe => maybe = maybe.or(Some(rule)),
                fit => return (Some((rule, fit)), maybe),
            }
        }
        (None, maybe)
    }

    /// Takes a part's verdict into the decision. `asked` spells the part, should it ask.
    pub fn note(&mut self, verdict: Option<Decision>, asked: impl FnOnce() -> Action) {
        let Some(mut verdict) = verdict else { return };
        let asked = std::cell::LazyCell::new(asked);
        if verdict.effect == Effect::Ask {
            verdict = self.by_category(verdict, &asked);
        }
        // A denial that names what it would take stays open to a person.
        let open = verdict.effect == Effect::Ask || !verdict.asked.is_empty();
        if open && !self.asked.contains(&asked) {
            self.asked.push(asked.clone());
        }
        self.closed |= verdict.effect == Effect::Deny && !open;
        if self.standing.as_ref().is_none_or(|standing| rank(&verdict) > rank(standing)) {
            self.standing = Some(Decision { part: self.part.clone(), ..verdict });
        }
    }
}

pub(super) fn doubtful(rule: &Rule, effect: Effect) -> Decision {
    Decision {
        effect,
        reason: "the text does not tell whether this runs a command that the rule restricts".into(),
        ..rule.decision()
    }
}

/// Of two equally strict verdicts, a written rule explains more than the profile.
pub(super) fn stricter(first: Option<Decision>, second: Option<Decision>) -> Option<Decision> {
    match (first, second) {
        (Some(first), Some(second)) => {
            Some(if rank(&second) > rank(&first) { second } else { first })
        }
        (first, second) => first.or(second),
    }
}

fn rank(decision: &Decision) -> (Effect, bool, bool, bool) {
    (decision.effect, decision.pauses, decision.asked.is_empty(), decision.origin.is_some())
}
