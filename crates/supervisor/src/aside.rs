//! Running a command in a second sandbox, as tests are run while the agent is frozen or gone.

use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;

use toprope_core::Mount;
use toprope_core::tail::Tail;
use toprope_sandbox::{Command, Namespaces, Spec};

use crate::confine::SCRATCH;
use crate::gate::GateAside;
use crate::{Error, Session};

pub(crate) struct Ran {
    pub code: i32,
    pub output: String,
}

impl Session {
    /// Runs a shell line at the project's root, where `tree` puts the files. It sees the session's caches, and
    /// changes none of them.
    pub(crate) fn run_aside(&self, line: &str, tree: Vec<Mount>) -> Result<Ran, Error> {
        let namespaces = Namespaces::create()?;
        let scratch = tempfile::Builder::new()
            .prefix("aside-")
            .disable_cleanup(true)
            .tempdir_in(self.dir.path())?;
        let argv: Vec<_> = ["sh", "-c", line].map(Into::into).into();
        let mut plan = self.base_plan(argv.clone())?;
        plan.mounts.extend(tree);
        // A test may make commits, and may not start another push.
        self.plan_git(&mut plan, Vec::new())?;
        let network = self.plan_network_aside(&mut plan, scratch.path())?;
        let spec = Spec {
            scratch: scratch.path().into(),
            scratch_below: Some(self.dir.join(SCRATCH)),
            ..self.spec(plan)
        };
        let sandbox = Arc::new(namespaces.fill(spec, Arc::new(GateAside(self.handle())))?.0);
        self.confinement.aside.lock().push(Arc::downgrade(&sandbox));
        network.serve(self, &sandbox)?;
        self.watch_memory(&sandbox)?;

        let (input, output) =
            (File::open("/dev/null")?, File::create_new(scratch.path().join("output"))?);
        let streams = [input.as_fd(), output.as_fd(), output.as_fd()];
        let cwd = self.opened.project.clone();
        let child =
            sandbox.spawn(Command { argv, variables: Vec::new(), cwd, streams, terminal: false });
        let code = child.map(|child| child.wait_for_exit());
        sandbox.kill();
        toprope_workspace::remove_all(scratch.path())?;

        Ok(Ran { code: code?, output: Tail::of_file(&output, 0)?.text() })
    }
}
