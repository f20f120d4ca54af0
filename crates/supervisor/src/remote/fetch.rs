//! Reading the project's own remotes, which asks nothing.

use toprope_authority::git::Remote;
use toprope_authority::host::relay;
use toprope_authority::protocol::{Depth, Listing, RemoteName};
use toprope_core::protocol::Channel;
use toprope_core::{Action, ActionKind, Attempt, Caller, Decision, Effect, Layer, Referee};

use crate::{Error, Session};

impl Session {
    pub(crate) fn list_remote(
        &self,
        named: &RemoteName,
        for_push: bool,
        caller: &Caller,
    ) -> Result<Listing, Error> {
        if for_push {
            self.take_deferred_push(caller);
        }
        Ok(self.mirror()?.list(&self.reach(named, for_push)?)?)
    }

    pub(crate) fn fetch_remote(
        &self,
        named: &RemoteName,
        names: &[String],
        depth: &Depth,
    ) -> Result<(), Error> {
        let (remote, _alone) = (self.reach(named, false)?, self.remotes.fetching.lock());
        Ok(self.mirror()?.fetch(&remote, names, depth)?)
    }

    pub(crate) fn upload_pack(&self, shim: &Channel) -> Result<i32, Error> {
        let command = self.mirror()?.upload_pack()?;
        shim.reply(Ok::<(), Error>(()))?;
        Ok(relay(command, shim)?)
    }

    pub(crate) fn download_large_file(&self, name: &str, shim: &Channel) -> Result<i32, Error> {
        let remote = self.remote(&self.git_settings()?, name, None, false)?;
        self.require_reachable(&remote)?;
        let command = self.mirror()?.download_large_file(&remote)?;
        shim.reply(Ok::<(), Error>(()))?;
        Ok(relay(command, shim)?)
    }

    /// The user's remote that git inside means.
    pub(super) fn reach(&self, named: &RemoteName, for_push: bool) -> Result<Remote, Error> {
        let remote = self.remote(&self.git_settings()?, &named.name, Some(&named.url), for_push)?;
        self.require_reachable(&remote)?;
        Ok(remote)
    }

    /// Only a written rule keeps a session from a remote's server.
    pub(super) fn require_reachable(&self, remote: &Remote) -> Result<(), Error> {
        let Some(server) = remote.server() else { return Ok(()) };
        let attempt = Attempt::new(Action::new(ActionKind::Network, server), Caller::Unknown);
        let decision = match self.decide(&attempt) {
            denial if denial.effect == Effect::Deny && denial.origin.is_some() => denial,
            _ => Decision::new(
                Effect::Allow,
                Layer::Builtin,
                "own remote",
                format!("it is the project's remote `{}`", remote.name),
            ),
        };
        Ok(self.settle(&attempt, &decision)?)
    }
}
