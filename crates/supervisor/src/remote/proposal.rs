//! The agent's own `gh pr create`: one question for the pull request and its push.

use toprope_authority::git::names_repository;
use toprope_authority::protocol::{Force, Proposal};
use toprope_core::{Action, ActionKind, Attempt, Caller, Decision, Effect, Layer, Referee};

use crate::host::line_of;
use crate::work::shortened_patch;
use crate::{Error, Session};

impl Session {
    pub(crate) fn pull_request_for_agent(
        &self,
        proposal: Proposal,
        caller: Caller,
    ) -> Result<String, Error> {
        let Proposal { argv, request, branch, commit, repository } = proposal;
        // The agent's word for what it typed counts only as far as it is a `gh pr create`.
        let argv = [vec!["gh".into(), "pr".into(), "create".into()], argv].concat();
        let mut attempt = Attempt::new(Action::new(ActionKind::Shell, line_of(&argv)?), caller);
        let mut decision = self.decide(&attempt);
        if decision.effect == Effect::Deny {
            self.settle_now(&attempt, &decision, None)?;
        }
        let (remote, forge) = self.forge(None)?;
        self.require_reachable(&remote)?;
        let target = self.target((remote, forge), &request)?;
        if let Some(other) =
            repository.filter(|wanted| !names_repository(wanted, &target.remote.address()))
        {
            return Err(Error::Refused(format!(
                "`{other}` is not the project's remote `{}`\nhelp: leave `--repo` out",
                target.remote.name
            )));
        }
        // Work on the base branch itself, as with `--here`, must not be pushed to it.
        let branch = if branch == target.base { self.published_branch() } else { branch };
        self.workspace.bring_out(std::slice::from_ref(&commit))?;
        let push = self.plan_branch(&target, &branch, &commit, Force::No)?;
        let proposed = self.proposed(&target, &push, &branch, &commit)?;

        if self.take_follower(&decision, &commit) && push.updates.is_empty() {
            decision = Decision::new(
                Effect::Allow,
                Layer::Session,
                decision.rule,
                "approved with its push",
            );
        }
        for line in push.spelled() {
            let of_push =
                self.decide(&Attempt::new(Action::new(ActionKind::Shell, line), Caller::Unknown));
            decision = with_its_push(decision, of_push);
        }
        if decision.effect == Effect::Deny {
            self.settle_now(&attempt, &decision, None)?;
        }
        let checks = self.pass_door(&proposed)?;
        let request = self.describe(request, &target.base, &proposed, &checks.text())?;
        // What is on the remote already had its yes when it was pushed.
        let decision = if push.updates.is_empty() { decision } else { checks.tighten(decision) };
        let described = super::description::for_question(&request, &branch, &proposed.evidence()?);
        attempt.detail = format!("{described}\n\n{}", self.stage_evidence());
        self.settle_now(&attempt, &decision, Some(shortened_patch(proposed.patch()?.as_bytes())))?;
        self.push_and_open(&target, &push, &request, &branch, None)
    }
}

/// The stricter of the two, but a rule that allows pull requests also lets a session's own branch past the profile.
fn with_its_push(pull_request: Decision, push: Decision) -> Decision {
    match (pull_request.effect, push.effect) {
        (Effect::Deny, _) | (_, Effect::Allow) => pull_request,
        (Effect::Allow, _)
            if push.origin.is_none()
                && push.effect == Effect::Ask
                && push.asked.iter().all(is_own_branch) =>
        {
            pull_request
        }
        (Effect::Ask, Effect::Ask) => {
            Decision { asked: [pull_request.asked.clone(), push.asked].concat(), ..pull_request }
        }
        _ => push,
    }
}

fn is_own_branch(push: &Action) -> bool {
    push.resource.rsplit(' ').next().is_some_and(|branch| branch.starts_with("toprope/"))
}
