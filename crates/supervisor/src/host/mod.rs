//! Lending the host's authority: the shims that a sandbox gets, and what they ask for.

mod command;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::sync::OnceLock;

use toprope_authority::host::Host;
use toprope_authority::protocol::ShimRequest;
use toprope_authority::shim;
use toprope_core::protocol::Channel;
use toprope_core::{ActionKind, Caller};

use crate::confine::Plan;
use crate::{Error, Session};

#[derive(Default)]
pub(crate) struct Lending {
    /// What the sandbox started with, to tell the variables that the agent has set since.
    variables: OnceLock<BTreeMap<OsString, OsString>>,
}

impl Session {
    /// Comes last, to see every variable.
    pub(crate) fn plan_shims(&self, plan: &mut Plan) -> Result<(), Error> {
        self.plan_git(plan, self.relayed_remotes()?)?;
        let (policy, host) = (self.policy(), self.lender());
        let programs = policy.catalog().host_programs().into_iter().chain([shim::GH]);
        plan.shims.extend(host.installed(programs).into_iter().map(Into::into));
        self.lending.variables.get_or_init(|| plan.variables.clone());
        Ok(())
    }

    /// The host's programs, less any that the agent could have written.
    pub(crate) fn lender(&self) -> Host {
        let policy = self.policy();
        let granted =
            self.stored_grants().into_iter().filter(|grant| grant.kind == ActionKind::Edit);
        let granted = granted.map(|grant| {
            policy.absolute(
                grant.resource.trim_end_matches(['*', '/']).as_ref(),
                &self.opened.project,
            )
        });
        let own = [self.opened.project.clone(), self.dirs.state.clone()];
        Host::new(own.into_iter().chain(policy.sandbox().write.clone()).chain(granted).collect())
    }

    pub(crate) fn serve_shim(&self, mut channel: Channel) -> io::Result<()> {
        let peer = rustix::net::sockopt::socket_peercred(channel.stream())?;
        let caller = Caller::Process(peer.pid.as_raw_nonzero().get());
        channel.reply(Ok::<(), Error>(()))?;
        let request = channel.receive()?;
        self.wait_while_frozen();
        match request {
            ShimRequest::List { remote, for_push } => {
                channel.reply(self.list_remote(&remote, for_push, &caller))
            }
            ShimRequest::Fetch { remote, names, depth } => {
                channel.reply(self.fetch_remote(&remote, &names, &depth))
            }
            ShimRequest::UploadPack => channel.reply(self.upload_pack(&channel)),
            ShimRequest::LargeFile { remote } => {
                channel.reply(self.download_large_file(&remote, &channel))
            }
            ShimRequest::Push { remote, wishes, options } => {
                channel.reply(self.push_for_agent(&remote, &wishes, options, caller))
            }
            ShimRequest::Sign { kind, key, payload } => {
                channel.reply(self.sign(kind, &key, &payload))
            }
            ShimRequest::PullRequest(proposal) => {
                channel.reply(self.pull_request_for_agent(proposal, caller))
            }
            ShimRequest::Host { argv, cwd, variables } => {
                channel.reply(self.run_on_host(&argv, cwd, &variables, caller, &channel))
            }
        }
    }
}

/// An argv as the line that a person would type.
pub(crate) fn line_of(argv: &[String]) -> Result<String, Error> {
    shlex::try_join(argv.iter().map(String::as_str))
        .map_err(|_| Error::Refused("an argument holds a NUL\nhelp: leave it out".into()))
}
