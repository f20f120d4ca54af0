//! Stray files that their writer still has open.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use tempfile::TempDir;

use crate::{Error, Session};

/// A second name for each, so that a write that is kept goes on into the file that stays.
pub(super) struct OpenStrays {
    links: TempDir,
    /// On the host.
    paths: Vec<PathBuf>,
}

impl Session {
    /// A file is opened before it is written. Frozen in between, the write would reach no quarantine.
    pub(super) fn await_first_bytes(&self) {
        const MOST_ROUNDS: usize = 100;
        let is_empty = |path: &PathBuf| path.symlink_metadata().is_ok_and(|file| file.len() == 0);
        for _ in 0..MOST_ROUNDS {
            if self.is_frozen() || !self.open_strays().iter().any(is_empty) {
                break;
            }
            sleep(Duration::from_millis(1));
        }
    }

    /// Call while frozen, before the revert.
    pub(super) fn hold_open_strays(&self) -> Result<OpenStrays, Error> {
        let (links, paths) = (TempDir::new_in(self.dir.path())?, self.open_strays());
        for (index, path) in paths.iter().enumerate() {
            fs::hard_link(path, links.path().join(index.to_string()))?;
        }
        Ok(OpenStrays { links, paths })
    }

    fn open_strays(&self) -> Vec<PathBuf> {
        let open = self
            .running_sandbox()
            .map(|sandbox| sandbox.files_open_for_writing())
            .unwrap_or_default();
        let inside = open.iter().filter_map(|path| path.strip_prefix(&self.opened.project).ok());
        let strays = inside.filter(|path| {
            self.workspace.breach(path, false).is_some_and(|breach| breach.enforced)
        });
        // Files in the agent's git directory and in overlaid folders are elsewhere on the host.
        let is_there =
            |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path && real.is_file());
        let tree = self.workspace.path().canonicalize().unwrap_or_default();
        strays.map(|path| tree.join(path)).filter(is_there).collect()
    }
}

impl OpenStrays {
    /// Call once their content is restored.
    pub fn put_back(&self) -> Result<(), Error> {
        for (index, path) in self.paths.iter().enumerate() {
            fs::rename(self.links.path().join(index.to_string()), path)?;
        }
        Ok(())
    }
}
