//! Starting a session's sandbox, and commands in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use toprope_core::Mount;
use toprope_core::egress::Egress;
use toprope_sandbox::{Child, Command, Namespaces, Sandbox, Spec, environment};

use crate::{Error, Session};

/// The folder of a session that holds what was written to the home folder and to caches.
pub(crate) const SCRATCH: &str = "scratch";

/// What a sandbox will hold. Each feature adds its part.
#[derive(Default)]
pub(crate) struct Plan {
    pub argv: Vec<OsString>,
    pub variables: BTreeMap<OsString, OsString>,
    pub mounts: Vec<Mount>,
    /// Programs on the host that come with their install folders.
    pub programs: Vec<PathBuf>,
    /// Names that run toprope's own binary inside.
    pub shims: Vec<String>,
    pub egress: Egress,
}

#[derive(Default)]
pub(crate) struct Confinement {
    own: OnceLock<Arc<Sandbox>>,
    pub aside: Mutex<Vec<Weak<Sandbox>>>,
}

impl Session {
    pub(crate) fn running_sandbox(&self) -> Option<&Arc<Sandbox>> {
        self.confinement.own.get()
    }

    /// Starts the session's own sandbox, and gives the command as it must be started there.
    pub(crate) fn confine(
        &self,
        namespaces: Namespaces,
        mut plan: Plan,
    ) -> Result<Vec<OsString>, Error> {
        plan.mounts.extend(self.workspace.mounts()?);
        self.plan_launch(&mut plan)?;
        self.plan_shims(&mut plan)?;
        let argv = std::mem::take(&mut plan.argv);
        let (sandbox, listener) = namespaces.fill(self.spec(plan), self.handle())?;
        self.serve_inside(listener);
        let sandbox = self.confinement.own.get_or_init(|| sandbox.into());
        self.serve_network(sandbox)?;
        self.watch_memory(sandbox)?;
        self.enter_stage()?;
        Ok(argv)
    }

    /// Each feature's part of the plan, in the order that they depend on each other.
    fn plan_launch(&self, plan: &mut Plan) -> Result<(), Error> {
        self.plan_stages(plan)?;
        self.plan_agent(plan)?;
        self.plan_gateway(plan);
        self.plan_network(plan)?;
        Ok(())
    }

    /// Ends every process of the session, in any of its sandboxes.
    pub(crate) fn kill(&self) {
        let aside: Vec<_> =
            self.confinement.aside.lock().iter().filter_map(Weak::upgrade).collect();
        self.running_sandbox().into_iter().chain(&aside).for_each(|sandbox| sandbox.kill());
    }

    /// The variables and the host's paths that the policy lets in, for `argv`.
    pub(crate) fn base_plan(&self, argv: Vec<OsString>) -> Result<Plan, Error> {
        let policy = self.policy();
        let program = argv.first().and_then(|name| {
            which::which_in(name, std::env::var_os("PATH"), &self.opened.cwd).ok()
        });
        let mut variables = environment(std::env::vars_os(), &policy.sandbox().env);
        variables.extend(self.declared_variables());
        Ok(Plan {
            variables,
            mounts: self.opened_paths()?,
            programs: Vec::from_iter(program),
            argv,
            ..Plan::default()
        })
    }

    pub(crate) fn spec(&self, plan: Plan) -> Spec {
        let Plan { mut variables, mounts, programs, shims, .. } = plan;
        variables.insert("TOPROPE_SESSION".into(), self.name().into());
        variables.insert("PWD".into(), self.opened.cwd.clone().into());
        Spec {
            home: self.dirs.home.clone(),
            home_as_typed: std::env::home_dir(),
            tree: self.opened.project.clone(),
            shared_tree: self.opened.here,
            scratch: self.dir.join(SCRATCH),
            scratch_below: None,
            variables,
            programs,
            hidden: self.hidden_paths(),
            mounts,
            shims,
            memory_limit: self.memory_limit(),
        }
    }

    /// Starts a command in the running sandbox, in the session's starting folder.
    pub(crate) fn spawn_inside(
        &self,
        argv: Vec<OsString>,
        variables: Vec<(OsString, OsString)>,
        streams: [BorrowedFd<'_>; 3],
        terminal: bool,
    ) -> Result<Child, Error> {
        let sandbox =
            self.running_sandbox().ok_or_else(|| Error::NotRunning(self.name().into()))?;
        Ok(sandbox.spawn(Command {
            argv,
            variables,
            cwd: self.start_folder(),
            streams,
            terminal,
        })?)
    }

    /// The agent may have removed the folder that the session first started in.
    fn start_folder(&self) -> PathBuf {
        let below = self.opened.cwd.strip_prefix(&self.opened.project).unwrap_or(&self.opened.cwd);
        let exists = self.workspace.path().join(below).is_dir();
        if exists { self.opened.cwd.clone() } else { self.opened.project.clone() }
    }
}
