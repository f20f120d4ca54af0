//! A pull request and the push that it needs, for a person's `pr` or the agent's `gh pr create`.

use toprope_authority::forge::Forge;
use toprope_authority::git::{Mirror, Push, Remote, names_repository};
use toprope_authority::protocol::{Force, Listing, Proposal, PushOptions, Wish};
use toprope_core::protocol::PullRequest;
use toprope_core::{
    Action, ActionKind, Attempt, Caller, Decision, Effect, Event, EventKind, Layer, Profile,
    Referee,
};

use crate::host::line_of;
use crate::work::shortened_patch;
use crate::{Error, Session};

/// Where a pull request goes.
struct Target {
    remote: Remote,
    forge: Forge,
    mirror: Mirror,
    listing: Listing,
    base: String,
}

impl Session {
    /// Finds now what would otherwise fail at the end of a run.
    pub fn check_pull_request(&self) -> Result<(), Error> {
        self.forge(None).map(drop)
    }

    /// Gives the pull request's address.
    pub fn pull_request(
        &self,
        request: PullRequest,
        accepts_host_run: bool,
        by: &str,
    ) -> Result<String, Error> {
        let target = self.target(self.forge(request.remote.as_deref())?, &request)?;
        let Some(commit) = self.work_commit()? else { return Err(self.no_work()) };
        let branch = self.published_branch();
        // What was left uncommitted is a new commit each time, so the session replaces its own last push.
        let force = self
            .last_pushed_to(&target.remote.name, &format!("refs/heads/{branch}"))?
            .map_or(Force::No, |last| Force::IfAt(Some(last)));
        let push = self.plan_branch(&target, &branch, &commit, force)?;
        let proposed = self.proposed(&target, &push, &branch, &commit)?;
        let checks = self.pass_door(&proposed)?;
        if let Some(why) = checks.needs_a_person().filter(|_| !accepts_host_run) {
            let name = self.name();
            return Err(Error::Refused(format!(
                "{why}\nhelp: read it with `toprope diff {name}`, and accept it with `toprope pr {name} --yes`"
            )));
        }
        let request = self.describe(request, &target.base, &proposed, &checks.text())?;
        self.push_and_open(&target, &push, &request, &branch, Some(by))
    }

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

    /// Whether a pull request would have anything in it.
    pub fn has_work(&self) -> Result<bool, Error> {
        Ok(self.work_commit()?.is_some())
    }

    /// A commit of all that the session has done, if it has done anything.
    pub(crate) fn work_commit(&self) -> Result<Option<String>, Error> {
        let message = self
            .snapshot()
            .goal
            .unwrap_or_else(|| format!("Add the work of session {}", self.name()));
        let start = self.workspace.origin().1.commit;
        Ok(self.workspace.work_commit(&message)?.filter(|commit| Some(commit) != start.as_ref()))
    }

    /// The name of the session's work on a remote and in a bundle.
    pub(crate) fn published_branch(&self) -> String {
        format!("toprope/{}", self.name())
    }

    fn forge(&self, wanted: Option<&str>) -> Result<(Remote, Forge), Error> {
        if self.opened.profile == Profile::Observer {
            return Err(Error::Refused(
                "no work leaves an observer session\nhelp: choose another profile".into(),
            ));
        }
        let settings = self.git_settings()?;
        let Some(name) = wanted.or_else(|| settings.push_remote(self.starting_branch().as_deref()))
        else {
            return Err(Error::Refused("this repository has no remote to open a pull request on\nhelp: add one with `git remote add origin URL`".into()));
        };
        let remote = self.remote(&settings, name, None, true)?;
        let forge = Forge::of(&self.lender(), &remote)?;
        Ok((remote, forge))
    }

    fn target(
        &self,
        (remote, forge): (Remote, Forge),
        request: &PullRequest,
    ) -> Result<Target, Error> {
        let mirror = self.mirror()?;

        let listing = mirror.list(&remote)?;
        let default = listing
            .head
            .as_ref()
            .and_then(|head| Some(head.strip_prefix("refs/heads/")?.to_owned()));
        let candidates = if request.base.is_some() {
            [request.base.clone(), None]
        } else {
            [self.starting_branch(), default]
        };
        let Some(base) =
            candidates.iter().flatten().find(|branch| listing.branch(branch).is_some()).cloned()
        else {
            let wanted = candidates
                .iter()
                .flatten()
                .next()
                .map_or("to start from".into(), |branch| format!("`{branch}`"));
            return Err(Error::Refused(format!(
                "remote `{}` has no branch {wanted}\nhelp: push it, or name another with `--base`",
                remote.name
            )));
        };
        Ok(Target { remote, forge, mirror, listing, base })
    }

    fn plan_branch<'a>(
        &self,
        target: &'a Target,
        branch: &str,
        commit: &str,
        force: Force,
    ) -> Result<Push<'a>, Error> {
        let Target { remote, mirror, listing, base, .. } = target;
        let wish = Wish { name: format!("refs/heads/{branch}"), new: Some(commit.into()), force };
        let push =
            Push::plan(mirror, remote, listing, &[wish], PushOptions::default(), Some(base))?;
        if !push.rejected.is_empty() {
            return Err(Error::Refused(format!(
                "`{branch}` on `{}` has commits that this session does not\nhelp: merge them in the session, or delete that branch",
                remote.name
            )));
        }
        Ok(push)
    }

    /// All that the pull request would bring to its base, whether or not some is pushed already.
    fn proposed<'a>(
        &self,
        target: &Target,
        push: &Push<'a>,
        branch: &str,
        commit: &str,
    ) -> Result<Push<'a>, Error> {
        let proposed = push.onto(target.listing.branch(&target.base), branch, commit);
        if proposed.subjects()?.is_empty() { Err(self.no_work()) } else { Ok(proposed) }
    }

    fn no_work(&self) -> Error {
        let name = self.name();
        Error::Refused(format!(
            "session `{name}` has no work to propose\nhelp: commit it, or see what changed with `toprope diff {name}`"
        ))
    }

    fn push_and_open(
        &self,
        target: &Target,
        push: &Push,
        request: &PullRequest,
        branch: &str,
        by: Option<&str>,
    ) -> Result<String, Error> {
        let pushed = self.send_push(push, by)?;
        if let Some(why) = pushed.rejected.values().next() {
            let name = &target.remote.name;
            return Err(Error::Refused(format!(
                "`{name}` rejected `{branch}`: {why}\n{}help: try again once it would accept that branch",
                pushed.messages
            )));
        }
        let address = target.forge.open(&target.mirror, &target.remote, request, branch)?;
        let event = Event::new(EventKind::Push, format!("{branch} into {}", target.base));
        self.try_record(&Event {
            action: PULL_REQUEST.into(),
            resource: address.clone(),
            approver: by.map(Into::into),
            ..event
        })?;
        Ok(address)
    }
}

/// The action of the audit's event for a pull request, whose resource is its address.
pub(crate) const PULL_REQUEST: &str = "pr";

/// A pull request that is allowed needs no more leave for its push than the profile's.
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
