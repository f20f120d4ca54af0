//! Taking checkpoints, and changing the tree wholesale: a rollback or a sync.

use toprope_core::text::count;
use toprope_core::{Event, EventKind};
use toprope_workspace::{Checkpoint, CheckpointKind, Look, RolledBack, Synced};

use super::strays::Patience;
use crate::pause::Frozen;
use crate::{Error, Session};

impl Session {
    /// After a tool call: settles any stray write, so that the agent hears of it at once, and records what changed.
    pub(crate) fn checkpoint_tool(&self, title: &str) {
        let record = || {
            self.check_bounds(Look::Hinted, Patience::ForTemporaries)?;
            self.exchange();
            self.workspace
                .checkpoint(CheckpointKind::Tool, title, Look::Hinted)
                .map_err(Error::from)
        };
        if let Err(error) = record() {
            self.fail(&error);
        }
    }

    /// Freezes the session for a moment, and records exactly what is there.
    pub(crate) fn checkpoint(
        &self,
        kind: CheckpointKind,
        title: &str,
    ) -> Result<Checkpoint, Error> {
        let (_frozen, _tree) = (self.hold_still()?, self.work.tree.lock());
        self.exchange();
        Ok(self.workspace.checkpoint(kind, title, Look::Exact)?)
    }

    pub(super) fn checkpoint_now(&self, title: &str) -> Result<Checkpoint, Error> {
        let checkpoint = self.checkpoint(CheckpointKind::Manual, title)?;
        self.try_record(&Event {
            resource: checkpoint.id.clone(),
            ..Event::new(EventKind::Checkpoint, title)
        })?;
        Ok(checkpoint)
    }

    /// A freeze in which a scan is exact.
    pub(super) fn hold_still(&self) -> Result<Frozen<'_>, Error> {
        let frozen = self.freeze()?;
        self.workspace.set_mapped(
            &self
                .running_sandbox()
                .map(|sandbox| sandbox.shared_writable_files())
                .unwrap_or_default(),
        );
        Ok(frozen)
    }

    /// Returns to a checkpoint, by its id or tag. The session may be paused already.
    pub(crate) fn rollback(&self, name: &str, by: &str) -> Result<RolledBack, Error> {
        let _no_landing = self.work.landing.lock();
        let (_frozen, _tree) = (self.hold_still()?, self.work.tree.lock());
        let done = self.workspace.rollback(name)?;
        let detail = format!(
            "{} changed; checkpoint {} undoes it",
            count(done.changed, "file"),
            done.undo.id
        );
        self.try_record(&Event {
            resource: name.into(),
            approver: Some(by.into()),
            ..Event::new(EventKind::Rollback, detail)
        })?;
        self.tell_agent("The user rolled the project's files and commits back to an earlier point. Read a file again before you edit it.".into());
        Ok(done)
    }

    pub(super) fn sync(&self, by: &str) -> Result<Synced, Error> {
        let _landing = self.work.landing.lock();
        let (_frozen, _tree) = (self.hold_still()?, self.work.tree.lock());
        let synced = self.workspace.sync()?;
        let detail = format!(
            "synced {}, with {}",
            count(synced.files, "file"),
            count(synced.conflicts.len(), "conflict")
        );
        self.try_record(&Event {
            resource: synced.undo.clone(),
            approver: Some(by.into()),
            ..Event::new(EventKind::Checkpoint, detail)
        })?;
        let mut note = "The user's latest work was merged into your files.".to_owned();
        if !synced.conflicts.is_empty() {
            note += &format!(
                " Resolve the conflicts in {}.",
                toprope_workspace::listed(&synced.conflicts)
            );
        }
        self.tell_agent(if synced.merging { note + " Then commit the merge." } else { note });
        Ok(synced)
    }
}
