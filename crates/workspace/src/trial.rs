//! A throwaway copy of a checkpoint, in which tests run without touching the session.

use std::path::{Path, PathBuf};

use toprope_core::{Mount, SessionRecord};

use crate::bulk::can_overlay;
use crate::error::{Context, Result};
use crate::folder::{Folder, remove_all};
use crate::pool::{Sharing, mirror_objects};
use crate::timeline::Checkpoint;
use crate::tree::Kind;
use crate::workspace::Workspace;

/// The copy is removed when this is dropped.
pub struct Trial {
    pub mounts: Vec<Mount>,
    /// Build output that the user has changed in place since the session started. It must go before a test runs.
    pub disturbed: Vec<PathBuf>,
    folder: PathBuf,
}

impl Drop for Trial {
    fn drop(&mut self) {
        // What is left goes with the session.
        let _ = remove_all(&self.folder);
    }
}

impl Workspace {
    /// The files at a checkpoint, with the session's build output and packages as they are now.
    pub fn trial(&self, at: &Checkpoint) -> Result<Trial> {
        let id = format!("{}/trial-{}", self.record.id, toprope_core::random_hex::<4>());
        let (folder, record) =
            (self.dirs.session(&id), SessionRecord { id, here: false, ..self.record.clone() });
        folder.create().to("create", folder.path())?;
        let mut trial = Trial {
            mounts: Vec::new(),
            disturbed: self.disturbed_files()?,
            folder: folder.path().into(),
        };
        let borrows = !self.record.here && can_overlay(folder.path());
        let copy = self.copy_at(at, &record, !borrows)?;
        let objects = || {
            mirror_objects(
                &Folder::open(&self.layout.join("clean/objects"))?,
                &Folder::open(&copy.layout.git())?.make_folders("objects")?,
                Sharing::Copy,
                |_, _| true,
            )
        };
        crate::folder::present(objects()).to("write to", folder.path())?;

        trial.mounts = copy.mounts()?;
        let (project, overlays, tree) = (&self.record.project, self.state().overlays, self.tree()?);
        for mount in &mut trial.mounts {
            if let Mount::Overlay { lower, target, .. } = mount {
                let own = overlays.iter().find(|overlay| project.join(&overlay.path) == *target);
                let upper = own
                    .map(|overlay| self.layout.join("overlays").join(&overlay.name).join("upper"));
                lower.splice(..0, upper.filter(|upper| upper.is_dir()));
            }
        }
        // A mount's source is looked up by its path, so that must not lead through a link of the agent's.
        let is_borrowed = |path: &PathBuf| {
            borrows
                && tree.folder(path).is_ok()
                && !copy.state().overlays.iter().any(|overlay| overlay.path == *path)
        };
        let large = copy.with_files(|files| {
            Ok(files.paths(&|node| node.entry.kind == Kind::Bulk && node.name != "__pycache__"))
        })?;
        for (number, path) in large.iter().filter(|path| is_borrowed(path)).enumerate() {
            let changes = |name: &str| folder.join(Path::new(&number.to_string()).join(name));
            let (lower, target) = (vec![self.root.join(path)], project.join(path));
            trial.mounts.push(Mount::Overlay {
                lower,
                upper: changes("upper"),
                work: changes("work"),
                target,
            });
        }
        Ok(trial)
    }
}
