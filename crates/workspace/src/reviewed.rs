//! What commits hold beyond the files that a person has seen.

use std::path::PathBuf;

use crate::error::Result;
use crate::history::EMPTY_TREE;
use crate::join::{RawChange, raw_changes};
use crate::store::Id;
use crate::timeline::Checkpoint;
use crate::workspace::Workspace;

impl Workspace {
    /// The paths at which `tip` has changed since the commit of `since`, to a content that none of `seen` has.
    pub fn committed_unseen(
        &self,
        since: &Checkpoint,
        tip: &str,
        seen: &[Checkpoint],
    ) -> Result<Vec<PathBuf>> {
        if since.commit.as_deref() == Some(tip) {
            return Ok(Vec::new());
        }
        self.bring_out(&Vec::from_iter(since.commit.iter().cloned().chain([tip.to_owned()])))?;
        let from = since.commit.as_deref().unwrap_or(EMPTY_TREE);
        let raw = self.clean_repository()?.run([
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--ignore-submodules",
            from,
            tip,
        ])?;
        let mut unseen = raw_changes(&raw);
        for checkpoint in seen {
            let files = self.store.reader(checkpoint.tree);
            let mut rest = Vec::new();
            for change in unseen {
                let RawChange { mode, id, path } = &change;
                let is_there = files
                    .entry(path)?
                    .map_or(mode == "000000", |entry| Id::parse(id) == Some(entry.id));
                rest.extend((!is_there).then_some(change));
            }
            unseen = rest;
        }
        Ok(unseen.into_iter().map(|change| change.path).collect())
    }
}
