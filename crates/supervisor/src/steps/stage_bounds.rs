//! What the current stage does to the sandbox and to decisions.

use std::path::Path;

use toprope_core::files::read_text;
use toprope_core::{Decision, Effect, Layer, Mount, Profile};
use toprope_policy::file::Stage;

use crate::confine::Plan;
use crate::{Error, Session};

/// Where the agent keeps the stages' documents. It is scratch space, so it can be written in any stage.
pub(super) const NOTES: &str = "/var/tmp/toprope";
pub(super) const NOTES_FOLDER: &str = "notes";

const BY_STRICTNESS: [Profile; 4] =
    [Profile::Observer, Profile::Bounded, Profile::Guided, Profile::Isolated];

impl Session {
    /// The stage in progress and its index, unless there are none or all have ended.
    pub(super) fn stage(&self) -> Option<(usize, Stage)> {
        let progress = self.steps.progress.lock();
        let index =
            Some(progress.stages.len()).filter(|index| *index < progress.instructions.len())?;
        self.policy().stages().get(index).map(|stage| (index, (*stage).clone()))
    }

    /// An observer, such as a stage's own reviewer, has no stages.
    pub(super) fn read_instructions(&self) -> Result<Vec<String>, Error> {
        let policy = self.policy();
        let read = |stage: &Stage| {
            let path = policy.absolute(&stage.instructions, policy.project());
            let text = match path.canonicalize().ok().and_then(|real| policy.hides(&real, false)) {
                Some(denial) => {
                    Err(std::io::Error::other(format!("{} denies reading it", denial.cite())))
                }
                None => read_text(&path),
            };
            text.map_err(|cause| {
                Error::Refused(format!(
                    "cannot read `{}`, the instructions of stage `{}`: {cause}\nhelp: write that file, or correct the policy",
                    path.display(),
                    stage.name
                ))
            })
        };
        policy
            .stages()
            .into_iter()
            .filter(|_| self.opened.profile != Profile::Observer)
            .map(read)
            .collect()
    }

    /// Call once the plan holds the tree's mounts.
    pub(crate) fn plan_stages(&self, plan: &mut Plan) -> Result<(), Error> {
        if !self.steps.has_stages() {
            return Ok(());
        }
        // Overlaid build folders stay writable, so that a bug can be reproduced.
        let sealable = |mount: &Mount| match mount {
            Mount::Bind { source, target, writable: true }
                if source == target || target.starts_with(&self.opened.project) =>
            {
                Some(target.clone())
            }
            _ => None,
        };
        *self.steps.sealable.lock() = plan.mounts.iter().filter_map(sealable).collect();
        let notes = self.dir.join(NOTES_FOLDER);
        std::fs::create_dir_all(&notes).map_err(Error::state(&notes))?;
        plan.mounts.push(Mount::writable(notes, NOTES));
        plan.variables.insert("TOPROPE_NOTES".into(), NOTES.into());
        Ok(())
    }

    /// Makes the profile and the mounts those of the current stage.
    pub(crate) fn enter_stage(&self) -> Result<(), Error> {
        if !self.steps.has_stages() {
            return Ok(());
        }
        let stage = self.stage().map(|(_, stage)| stage).unwrap_or_default();
        let profile = BY_STRICTNESS
            .into_iter()
            .find(|profile| [stage.profile, Some(self.opened.profile)].contains(&Some(*profile)));
        self.amend_policy(|snapshot| snapshot.session.profile = profile)?;
        if let Some(sandbox) = self.running_sandbox() {
            for mount in self.steps.sealable.lock().iter() {
                let is_sealed = match mount.starts_with(&self.opened.project) {
                    true => stage.is_read_only(),
                    false => stage.profile == Some(Profile::Observer),
                };
                sandbox.seal(mount, is_sealed)?;
            }
        }
        Ok(())
    }

    /// The denial, if the stage does not allow this edit.
    pub(crate) fn stage_denial(&self, edited: &Path) -> Option<Decision> {
        let (_, stage) = self.stage().filter(|(_, stage)| !stage.may_write(edited))?;
        let reason = match stage.is_read_only() {
            true => format!(
                "the project is read-only in this stage; `{NOTES}` and `/tmp` can be written"
            ),
            false => "this stage may not change that path".into(),
        };
        Some(Decision::new(Effect::Deny, Layer::Session, format!("stage {}", stage.name), reason))
    }
}
