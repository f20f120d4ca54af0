//! Taking every ref of a push through the door.

use toprope_authority::git::Push;
use toprope_core::{Decision, Effect, Layer};
use toprope_workspace::listed;

use crate::{Error, Session};

#[derive(Default)]
pub(super) struct Checks {
    /// The test's result and any warnings.
    lines: Vec<String>,
    /// Changed files that a checkout runs or obeys by itself, which need a person's yes.
    host_run: Vec<String>,
}

impl Session {
    pub(super) fn pass_door(&self, push: &Push) -> Result<Checks, Error> {
        let mut checks = Checks::default();
        // A tag or a new branch on a commit that the remote has sends no work.
        for tip in push.tips_with_new_commits()? {
            let passed = self.door(tip, &push.published)?;
            let is_new = |line: &String| !checks.lines.contains(line);
            let lines: Vec<_> = passed.lines().into_iter().filter(is_new).collect();
            checks.lines.extend(lines);
            checks.host_run.extend(passed.findings.host_run);
        }
        if self.policy().tests().is_empty() {
            checks.lines.insert(0, "the policy names no test".into());
        }
        Ok(checks)
    }
}

impl Checks {
    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    /// Why a person must see this work, whatever the rules allow.
    pub fn needs_a_person(&self) -> Option<String> {
        (!self.host_run.is_empty()).then(|| {
            format!(
                "the work changes {}, which a checkout runs or obeys by itself",
                listed(&self.host_run)
            )
        })
    }

    /// With nothing in `asked`, no earlier answer covers it.
    pub fn tighten(&self, decision: Decision) -> Decision {
        self.needs_a_person().map_or(decision, |why| {
            Decision::new(Effect::Ask, Layer::Builtin, "files that the host runs", why)
        })
    }
}
