//! Telling whether a session still holds work that has not left it.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::timeline::CheckpointKind;
use crate::workspace::{Look, Workspace};

impl Workspace {
    /// Whether removing the session would lose anything.
    pub fn has_unlanded_work(&self) -> Result<bool> {
        match self.record.here {
            // What could not be carried is still there, which is the answer.
            true if self.has_uncarried_work()? => drop(self.exchange()),
            true => {}
            false => drop(self.scan(Look::Exact)?),
        }
        self.had_unlanded_work()
    }

    /// As [`Self::has_unlanded_work`], going by the last scan.
    pub fn had_unlanded_work(&self) -> Result<bool> {
        if self.record.here {
            return self.has_uncarried_work();
        }
        let (tree, state) = (self.with_files(|files| Ok(files.entry.id))?, self.state());
        let is_same = |base| Ok::<_, Error>(self.changes_between(base, tree)?.is_empty());
        let commit = self.head()?.commit;
        // A nested repository that the agent removed shows as removed files.
        let nested_are_landed =
            state.pairs.iter().zip(&state.base.repositories).skip(1).all(|(pair, met)| {
                pair.agent.head_from_files().ok().is_none_or(|head| head.commit == met.commit)
            });
        let is_landed = commit == state.base.repositories[0].commit && is_same(state.base.files)?;
        let is_pushed = match &state.pushed {
            Some((files, pushed)) => *pushed == commit && is_same(*files)?,
            None => false,
        };
        Ok(!(nested_are_landed && (is_landed || is_pushed)) || !self.stranded_refs()?.is_empty())
    }

    /// Notes that a clean commit has reached a remote. If it holds all of the session's work, none is unlanded any more.
    pub fn mark_pushed(&self, commit: &str) -> Result<()> {
        let now = self.checkpoint(CheckpointKind::Tool, "before a push", Look::Exact)?;
        let (joiner, work) = (self.joiner()?, self.work_commit("")?);
        if joiner.is_ancestor(now.commit.as_deref(), Some(commit))?
            && joiner.tree(work.as_deref())? == joiner.tree(Some(commit))?
        {
            self.change_state(|state| state.pushed = Some((now.tree, now.commit)))?;
        }
        Ok(())
    }

    /// The agent's branches and stash that hold commits which neither its `HEAD` nor the user has.
    pub(crate) fn stranded_refs(&self) -> Result<Vec<PathBuf>> {
        let (pair, head) = (&self.state().pairs[0], self.head()?);
        let is_users = |id: &str| {
            crate::store::Id::parse(id).and_then(|id| self.store.borrowed_size(id)).is_some()
        };
        let mut stranded = Vec::new();
        for (name, id) in pair.agent.refs_from_files()? {
            if (name.starts_with("refs/heads/") || name == "refs/stash")
                && Some(&id) != head.commit.as_ref()
                && !is_users(&id)
            {
                let both: Vec<_> = head.commit.iter().chain([&id]).cloned().collect();
                let is_merged = self
                    .bring_out(&both)
                    .and_then(|()| self.joiner()?.is_ancestor(Some(&id), head.commit.as_deref()));
                stranded.extend(
                    (!is_merged.unwrap_or(false)).then(|| {
                        name.trim_start_matches("refs/").trim_start_matches("heads/").into()
                    }),
                );
            }
        }
        Ok(stranded)
    }
}
