//! Returning to a checkpoint, exactly.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use crate::apply::Changes;
use crate::error::{Context, Result};
use crate::folder::{Folder, file_type};
use crate::git_dir::{OPERATION_FOLDERS, packed};
use crate::journal::Journal;
use crate::pool::{Sharing, mirror_objects};
use crate::repository::{GitDir, Head};
use crate::store::Id;
use crate::timeline::{Checkpoint, CheckpointKind, GitState, state_files};
use crate::tree::{Delta, Kind};
use crate::workspace::{Look, Workspace};

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct RolledBack {
    /// The checkpoint that undoes it.
    pub undo: Checkpoint,
    pub changed: usize,
}

impl Workspace {
    /// Nothing may write to the tree meanwhile.
    pub fn rollback(&self, name: &str) -> Result<RolledBack> {
        let target = self.find_checkpoint(name)?;
        self.exchange()?;
        self.scan_for_overwriting()?;
        let undo = self.record_checkpoint(
            CheckpointKind::Before,
            &format!("before the rollback to {}", target.id),
            true,
        )?;
        let mut now = undo.tree;
        let mut changed = 0;
        // Restoring a `.gitignore` can bring to light what was not recorded while it was ignored.
        for round in 0..3 {
            let mut deltas = self.store.deltas(now, target.tree)?;
            deltas.retain(Delta::is_recorded);
            if round > 0 {
                if deltas.is_empty() {
                    break;
                }
                self.record_checkpoint(
                    CheckpointKind::Before,
                    "files that were ignored before the rollback",
                    true,
                )?;
            }
            changed += deltas.iter().filter(|delta| !delta.is_only_folder()).count();
            self.overwrite(&deltas)?;
            if round == 0 {
                self.restore_git(&target)?;
                self.exchange()?;
            }
            now = self.scan(Look::Exact)?;
        }
        self.change_state(|state| state.accepted = now)?;
        self.record_checkpoint(
            CheckpointKind::Rollback,
            &format!("back at {}: {}", target.id, target.title),
            true,
        )?;
        Ok(RolledBack { undo, changed })
    }

    pub(crate) fn overwrite(&self, deltas: &[Delta]) -> Result<()> {
        let aside = (!self.record.here)
            .then(|| self.layout.join("aside").join(toprope_core::random_hex::<4>()));
        self.change_files(deltas, aside)
    }

    pub(crate) fn change_files(&self, deltas: &[Delta], aside: Option<PathBuf>) -> Result<()> {
        // Another session's landing stages its files in the same place.
        let _no_landing = self.record.here.then(|| Journal::lock(&self.dirs)).transpose()?;
        Changes { root: &self.root, deltas, aside }.apply(&self.store)
    }

    /// An exact scan that also reads what its owner has closed with `chmod`, so that it can be kept.
    pub(crate) fn scan_for_overwriting(&self) -> Result<Id> {
        loop {
            let (root, tree) = (self.tree()?, self.scan(Look::Exact)?);
            let closed = self
                .with_files(|files| Ok(files.paths(&|node| node.entry.kind == Kind::Unreadable)))?;
            let start = self.state().start;
            let was_closed = |path: &PathBuf| {
                self.store
                    .entry(start, path)
                    .is_ok_and(|entry| entry.is_some_and(|entry| entry.kind == Kind::Unreadable))
            };
            let open = |path: &PathBuf| {
                let stat = root.stat(path).ok()??;
                let needed = if file_type(&stat) == FileType::Directory { 0o500 } else { 0o400 };
                (stat.st_mode & needed != needed)
                    .then(|| root.set_mode(path, stat.st_mode & 0o7777 | needed).ok())?
            };
            if closed.iter().filter(|path| !was_closed(path)).filter_map(open).count() == 0 {
                return Ok(tree);
            }
        }
    }

    pub(crate) fn restore_git(&self, checkpoint: &Checkpoint) -> Result<()> {
        let snapshot = self.snapshot_of(checkpoint)?;
        for (pair, wanted) in self.state().pairs.iter().zip(&snapshot.repositories) {
            if let Some(git) = pair.agent.open().ok().filter(|_| *wanted != GitState::default()) {
                self.restore_git_files(&git, wanted).to("restore", &pair.agent.own)?;
                set_head(&pair.agent, &wanted.head)?;
            }
        }
        self.change_state(|state| state.base = snapshot.base)
    }

    fn restore_git_files(&self, git: &Folder, wanted: &GitState) -> io::Result<()> {
        if let Ok(kept) = Folder::open(&self.layout.join("kept/objects")) {
            mirror_objects(&kept, &git.make_folders("objects")?, Sharing::Copy, |_, _| true)?;
        }
        OPERATION_FOLDERS.iter().try_for_each(|name| git.remove_all(name))?;
        let extra = state_files(git)?
            .into_iter()
            .filter(|path| !wanted.files.contains_key(path.as_os_str()));
        extra.into_iter().try_for_each(|path| git.remove(path))?;
        for (path, id) in &wanted.files {
            git.write(Path::new(path), &self.store.get(*id).map_err(io::Error::other)?)?;
        }
        Ok(())
    }
}

/// Points the agent's `HEAD`, and the branch that it names, at a commit.
pub(crate) fn set_head(git: &GitDir, head: &Head) -> Result<()> {
    if let Some(branch) = &head.branch {
        set_ref(git, branch, head.commit.as_deref())?;
    }
    git.open()?.write("HEAD", head.text().as_bytes()).to("write HEAD in", &git.own)
}

/// Sets or removes one of the agent's refs.
pub(crate) fn set_ref(git: &GitDir, name: &str, id: Option<&str>) -> Result<()> {
    let folder = git.open()?;
    let written = match id {
        Some(id) => {
            // Deleted refs may have left folders of this name.
            if folder.folder(name).is_ok() && folder.files_below(name).is_ok_and(|it| it.is_empty())
            {
                folder.remove_all(name).to("write refs in", &git.own)?;
            }
            folder.write(name, format!("{id}\n").as_bytes())
        }
        None => {
            let mut refs = git.refs_from_files()?;
            match refs.remove(name) {
                Some(_) => folder
                    .write("packed-refs", packed(&refs).as_bytes())
                    .and_then(|()| folder.remove(name))
                    .and_then(|()| folder.remove_all(format!("logs/{name}"))),
                None => Ok(()),
            }
        }
    };
    written.to("write refs in", &git.own)
}
