//! Undoing stray writes, and keeping each so that it can be put back.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Inspection, Stray};

use crate::diff::Status;
use crate::error::{Error, Result, shown};
use crate::state::{self, AnyPath};
use crate::timeline::CheckpointKind;
use crate::tree::{Delta, Entry, any_path};
use crate::workspace::{Look, Workspace};

const QUARANTINE: &str = "quarantine";

/// A write that was undone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Quarantined {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub rule: String,
    pub status: Status,
    pub time: Timestamp,
    /// The checkpoint that still holds it.
    pub checkpoint: String,
    entry: Option<Entry>,
}

impl Workspace {
    /// Copies the enforced strays to quarantine. Nothing may write to the tree until they are settled.
    pub fn quarantine(&self) -> Result<Inspection> {
        let mut inspection = self.inspect(Look::Hinted)?;
        if inspection.strays.iter().any(|stray| !stray.delta.is_recorded()) {
            self.scan_for_overwriting()?;
            inspection = self.inspect(Look::Hinted)?;
        }
        let Some(first) = inspection.enforced().next() else { return Ok(inspection) };
        let title = format!("a write to {} was out of bounds", shown(first.path()));
        let checkpoint = self.record_checkpoint(CheckpointKind::Quarantine, &title, true)?;
        let mut items = self.quarantined()?;
        let has_files = inspection.enforced().any(|stray| !stray.delta.is_only_folder());
        for Stray { breach, delta } in
            inspection.enforced().filter(|stray| !has_files || !stray.delta.is_only_folder())
        {
            let (path, rule, time) = (delta.path.clone(), breach.rule.clone(), checkpoint.time);
            let entry = if delta.is_only_folder() { delta.new } else { delta.of_leaves().new };
            items.push(Quarantined {
                path,
                rule,
                status: Status::of(delta.old, entry),
                time,
                checkpoint: checkpoint.id.clone(),
                entry,
            });
        }
        state::save(&self.layout.join(QUARANTINE), &items).map(|()| inspection)
    }

    /// Undoes the strays that [`Self::quarantine`] gave.
    pub fn revert(&self, inspection: &Inspection) -> Result<()> {
        let mut deltas: Vec<_> =
            inspection.enforced().map(|stray| stray.delta.reversed()).collect();
        // A new folder stays if something that is in bounds is in it.
        let (emptied, restored): (Vec<_>, Vec<_>) =
            inspection.above.iter().map(Delta::reversed).partition(|delta| delta.new.is_none());
        deltas.extend(restored.into_iter().filter(|delta| {
            delta.new.is_some_and(|entry| entry.is_folder()) && !delta.is_only_folder()
                || delta.old.is_none()
        }));
        deltas.sort_by(|left, right| left.path.cmp(&right.path));
        self.overwrite(&deltas)?;
        self.change_files(&emptied, None)?;
        let now = self.scan(Look::Hinted)?;
        // What a process wrote although frozen is left for the next inspection.
        let was = self.store.reader(self.state.lock().accepted);
        for delta in self.store.deltas(inspection.tree, now)? {
            if self.breach_by(&delta).is_some_and(|breach| breach.enforced)
                && !crate::tree::alike(was.entry(&delta.path)?, delta.new)
                && delta.is_recorded()
            {
                return Ok(());
            }
        }
        self.change_state(|state| state.accepted = now)
    }

    /// Puts reverted strays back, and lets them stay.
    pub fn restore(&self, inspection: &Inspection) -> Result<()> {
        self.put_back(inspection.enforced().map(|stray| (stray.path(), stray.delta.new)))
    }

    fn quarantined(&self) -> Result<Vec<Quarantined>> {
        quarantined(&self.dirs, &self.record.id)
    }

    fn find_quarantined(&self, path: &Path) -> Result<Quarantined> {
        self.quarantined()?.into_iter().rfind(|item| item.path == path).ok_or_else(|| {
            Error::Refused(format!(
                "`{}` is not in quarantine\nhelp: `toprope quarantine {}` lists what is",
                shown(path),
                self.record.name
            ))
        })
    }

    /// The bytes of the last write to a path that was undone: a file's content or a link's target.
    pub fn show_quarantined(&self, path: &Path) -> Result<Vec<u8>> {
        let item = self.find_quarantined(path)?;
        item.entry
            .filter(Entry::has_content)
            .map_or(Ok(Vec::new()), |entry| self.store.get(entry.id))
    }

    /// Does the last undone write to a path again, and lets it stay. Nothing may write to the tree meanwhile.
    pub fn restore_quarantined(&self, path: &Path) -> Result<()> {
        let item = self.find_quarantined(path)?;
        self.reclaim_tree()?;
        self.checkpoint(
            CheckpointKind::Before,
            &format!("before {} was restored", shown(path)),
            Look::Exact,
        )?;
        self.put_back([(path, item.entry)])
    }

    fn put_back<'a>(
        &self,
        writes: impl IntoIterator<Item = (&'a Path, Option<Entry>)>,
    ) -> Result<()> {
        let (now, mut deltas) = (self.store.reader(self.scan(Look::Hinted)?), Vec::new());
        for (path, new) in writes {
            deltas.push(Delta { path: path.into(), old: now.entry(path)?, new });
        }
        self.overwrite(&deltas)?;
        let now = self.scan(Look::Hinted)?;
        self.change_state(|state| {
            state.accepted = now;
            state.kept.extend(deltas.into_iter().map(|delta| AnyPath(delta.path)));
        })
    }
}

/// Every write of a session that was undone, oldest first. It needs no lock.
pub fn quarantined(dirs: &toprope_core::Dirs, session_id: &str) -> Result<Vec<Quarantined>> {
    Ok(state::load(&state::Layout::of(dirs, session_id).join(QUARANTINE))?.unwrap_or_default())
}
