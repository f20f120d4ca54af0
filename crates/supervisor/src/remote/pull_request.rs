//! A pull request and the push that it needs.

use toprope_authority::forge::Forge;
use toprope_authority::git::{Mirror, Push, Remote};
use toprope_authority::protocol::{Force, Listing, PushOptions, Wish};
use toprope_core::protocol::PullRequest;
use toprope_core::{Event, EventKind, Profile};

use crate::{Error, Session};

/// Where a pull request goes.
pub(super) struct Target {
    pub remote: Remote,
    forge: Forge,
    mirror: Mirror,
    listing: Listing,
    pub base: String,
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

    pub(super) fn forge(&self, wanted: Option<&str>) -> Result<(Remote, Forge), Error> {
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

    pub(super) fn target(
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

    pub(super) fn plan_branch<'a>(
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
    pub(super) fn proposed<'a>(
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

    pub(super) fn push_and_open(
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
