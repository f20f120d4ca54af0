//! One question for a push or a pull request, asked where its commits are known. The hook and the
//! exec gate see only the command's words, so they pass it on.

use toprope_authority::shim::opens_pull_request;
use toprope_core::{
    Action, ActionKind, AskMode, Attempt, Caller, Decision, Effect, Event, EventKind, Referee,
    Refusal,
};
use toprope_policy::grant_covers;
use toprope_sandbox::{Exec, Process};

use crate::Session;

const LATER: &str = "asked once its commits are known";

#[derive(Default)]
pub(super) struct Deferred {
    /// Running pushes that have not come to the supervisor yet.
    pushes: Vec<(Process, Attempt, Decision)>,
    /// The pull request that follows a push in the latest tool call to have either.
    follower: Option<Follower>,
}

struct Follower {
    action: Action,
    /// The whole tool call.
    line: String,
    /// The commit with whose push a person approved it.
    approved: Option<String>,
}

impl Session {
    /// What is left to settle now, if anything, once pushes and pull requests are put off.
    pub(crate) fn defer(&self, attempt: &Attempt, decision: &Decision) -> Option<Decision> {
        let can_wait = decision.effect == Effect::Ask && self.ask_mode == AskMode::Wait;
        let (later, now): (Vec<_>, Vec<_>) = decision
            .asked
            .iter()
            .cloned()
            .partition(|asked| can_wait && self.will_ask(asked, attempt));
        if later.is_empty() {
            return Some(decision.clone());
        }
        let mut deferred = self.remotes.deferred.lock();
        match self.process_of(&attempt.caller) {
            Some(process) if later.iter().any(is_push) && now.is_empty() => {
                deferred.pushes.retain(|(process, ..)| process.is_alive());
                deferred.pushes.push((process, attempt.clone(), decision.clone()));
            }
            Some(_) => {}
            None => {
                let follows = later
                    .iter()
                    .skip_while(|asked| !is_push(asked))
                    .find(|asked| is_pull_request(asked));
                deferred.follower = follows.map(|action| Follower {
                    action: action.clone(),
                    line: attempt.action.resource.clone(),
                    approved: None,
                });
            }
        }
        drop(deferred);
        if let Some(first) = now.first() {
            let rest = self.decide(&Attempt { action: first.clone(), ..attempt.clone() });
            let rest = if rest.effect == Effect::Ask { rest } else { decision.clone() };
            return Some(Decision {
                asked: now,
                reason: format!("{}; what it publishes is {LATER}", rest.reason),
                ..rest
            });
        }
        self.record(
            Event::new(EventKind::Decision, LATER)
                .about(&attempt.action)
                .ruled(Effect::Ask, decision.cite()),
        );
        None
    }

    /// Whether a shim will bring this to the supervisor, where it will ask whichever subagent it came from.
    fn will_ask(&self, asked: &Action, attempt: &Attempt) -> bool {
        (is_push(asked) || is_pull_request(asked))
            && self.relayed_remotes().is_ok_and(|remotes| !remotes.is_empty())
            && self
                .decide(&Attempt { action: asked.clone(), subagent: None, ..attempt.clone() })
                .effect
                == Effect::Ask
    }

    /// Whether a program could carry a deferred push somewhere other than to the supervisor.
    pub(crate) fn may_divert_a_push(&self, exec: &Exec) -> bool {
        let name = exec.program.path.file_name().unwrap_or_default().to_string_lossy();
        let is_transport =
            name.strip_prefix("git-remote-").is_some_and(|helper| helper != "toprope")
                || ["git-receive-pack", "git-send-pack", "ssh"].contains(&&*name);
        is_transport && !self.remotes.deferred.lock().pushes.is_empty()
    }

    /// Asks now for the push that `caller` works for, which will never come to the supervisor.
    pub(crate) fn settle_diverted_push(&self, caller: &Caller) -> Result<(), Refusal> {
        match self.take_deferred_push(caller) {
            Some((attempt, decision)) => self.settle_now(&attempt, &decision, None).map(drop),
            None => Ok(()),
        }
    }

    pub(super) fn take_deferred_push(&self, caller: &Caller) -> Option<(Attempt, Decision)> {
        let lineage = self.process_of(caller)?.lineage();
        let pushes = &mut self.remotes.deferred.lock().pushes;
        let (_, attempt, decision) =
            pushes.remove(pushes.iter().position(|(process, ..)| lineage.contains(process))?);
        Some((attempt, decision))
    }

    /// The tool call in which a pull request follows the push that is being asked about.
    pub(super) fn following_line(&self) -> Option<String> {
        let deferred = self.remotes.deferred.lock();
        deferred
            .follower
            .as_ref()
            .filter(|follower| follower.approved.is_none())
            .map(|follower| follower.line.clone())
    }

    pub(super) fn approve_follower(&self, line: &str, commit: &str) {
        if let Some(follower) =
            self.remotes.deferred.lock().follower.as_mut().filter(|follower| follower.line == line)
        {
            follower.approved = Some(commit.into());
        }
    }

    /// Whether the answer to a push covers this pull request. It covers one.
    pub(super) fn take_follower(&self, decision: &Decision, commit: &str) -> bool {
        let Some(Follower { action, approved, .. }) = self.remotes.deferred.lock().follower.take()
        else {
            return false;
        };
        approved.as_deref() == Some(commit)
            && decision.asked.iter().all(|asked| grant_covers(&self.policy(), &action, asked))
    }
}

fn words(action: &Action) -> Vec<&str> {
    action.resource.split(' ').filter(|_| action.kind == ActionKind::Shell).collect()
}

fn is_push(action: &Action) -> bool {
    crate::gate::git_command(&words(action)) == Some("push")
}

fn is_pull_request(action: &Action) -> bool {
    matches!(&words(action)[..], ["gh", arguments @ ..] if opens_pull_request(arguments))
}
