//! Removing what sessions shared, once none needs it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use toprope_core::Dirs;
use toprope_core::files::optional;

use crate::error::{Context, Result};
use crate::folder::remove_all;
use crate::state::{self, Layout, State};

const LOCK: &str = "projects.lock";

/// Keeps [`collect_shared`] away until the file is dropped, while a session is being made.
pub(crate) fn hold_shared(dirs: &Dirs) -> Result<File> {
    let path = dirs.state.join(LOCK);
    File::create(&path).and_then(|file| file.lock_shared().map(|()| file)).to("lock", &path)
}

/// Removes the objects, records and snapshots that no session uses.
pub fn collect_shared(dirs: &Dirs) -> Result<()> {
    let path = dirs.state.join(LOCK);
    let Some(_lock) = File::create(&path).ok().filter(|file| file.try_lock().is_ok()) else {
        return Ok(());
    };
    let mut used = HashSet::new();
    for session in entries(&dirs.state.join("sessions"))? {
        if let Some(state) = state::load::<State>(&Layout(session.join("work")).state())? {
            used.extend(
                state.overlays.into_iter().map(|overlay| overlay.snapshot).chain([state.shared]),
            );
        }
    }
    for shared in entries(&dirs.state.join("projects"))? {
        let mut unused = entries(&shared.join("snapshots"))?
            .into_iter()
            .chain([shared])
            .filter(|path| !used.contains(path));
        unused.try_for_each(|path| {
            // A kill must not leave half of it under a name that a new session trusts.
            let doomed = path.with_extension("removed");
            remove_all(&doomed)
                .and_then(|()| optional(fs::rename(&path, &doomed)))
                .and_then(|_| remove_all(&doomed))
                .to("remove", &path)
        })?;
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || fs::read_dir(fs::canonicalize(folder)?)?.map(|entry| Ok(entry?.path())).collect();
    Ok(optional(list()).to("list", folder)?.unwrap_or_default())
}
