//! Setting up the agents that a command starts.

use std::path::PathBuf;

use toprope_harness::{Found, Host, Setting, prepare, recognise};

use super::FOLDER;
use crate::confine::Plan;
use crate::{Error, Session};

impl Session {
    pub(crate) fn plan_agent(&self, plan: &mut Plan) -> Result<(), Error> {
        let host = self.host();
        let found = recognise(&plan.argv, &host);
        let servers = self.mcp_servers(found.harnesses())?;
        let setting = Setting {
            host: &host,
            tree: self.workspace.path(),
            folder: &self.dir.join(FOLDER),
            policy: &self.policy(),
            servers: &servers,
        };
        let launch = prepare(&plan.argv, &found, &setting)?;
        self.keep_rules_of(found.harnesses(), &host)?;
        if let Found::Program(harness, at) = found {
            self.agent.handshake.expect(harness);
            self.remember_command(harness, &plan.argv, at)?;
        }
        launch.notices.iter().for_each(|notice| self.tell_user(notice));
        self.agent.scratch.get_or_init(|| launch.scratch);
        plan.argv = launch.argv;
        plan.variables
            .extend(launch.env.into_iter().map(|(name, value)| (name.into(), value.into())));
        plan.mounts.extend(launch.mounts);
        plan.egress = launch.egress;
        Ok(())
    }

    /// Folders outside the project that are the session's own to write.
    pub(crate) fn agent_scratch(&self) -> &[PathBuf] {
        self.agent.scratch.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn host(&self) -> Host {
        Host::current(&self.dirs.home, &self.opened.project, &self.opened.cwd)
    }
}
