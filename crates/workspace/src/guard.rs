//! Finding writes that are out of bounds, and undoing them without losing them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::apply::Changes;
use crate::bulk;
use crate::diff::Status;
use crate::error::{Error, Result, shown};
use crate::folder::split;
use crate::scan::is_content;
use crate::scope::Breach;
use crate::state::{self, AnyPath};
use crate::store::Id;
use crate::timeline::CheckpointKind;
use crate::tree::{Delta, Entry, any_path};
use crate::watcher::{Event, Watcher};
use crate::workspace::{Look, Workspace};

const QUARANTINE: &str = "quarantine";

/// A write that is out of bounds.
#[derive(Debug, Clone)]
pub struct Stray {
    pub breach: Breach,
    delta: Delta,
}

/// The tree at one moment, and what in it is out of bounds.
#[derive(Debug)]
pub struct Inspection {
    pub strays: Vec<Stray>,
    tree: Id,
    /// Changes to the folders above the strays, which go and come with them.
    above: Vec<Delta>,
}

/// What the watcher heard.
#[derive(Debug, Default)]
pub struct Heard {
    pub anything: bool,
    /// A write may be out of bounds.
    pub suspect: bool,
    /// And if so, it must be undone.
    pub urgent: bool,
    /// A file that is out of bounds is named like those that programs write and then rename.
    pub temporary: bool,
    /// Masked files that something outside has replaced, which takes their masks off.
    pub unmasked: Vec<PathBuf>,
}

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

/// Every write of a session that was undone, oldest first. It needs no lock.
pub fn quarantined(dirs: &toprope_core::Dirs, session_id: &str) -> Result<Vec<Quarantined>> {
    Ok(state::load(&state::Layout::of(dirs, session_id).join(QUARANTINE))?.unwrap_or_default())
}

impl Stray {
    pub fn path(&self) -> &Path {
        &self.delta.path
    }

    /// Whether it may be a file that its writer is about to rename to one in bounds.
    pub fn looks_temporary(&self) -> bool {
        self.delta.old.is_none() && is_temporary(self.path(), &self.breach)
    }
}

fn is_temporary(path: &Path, breach: &Breach) -> bool {
    let name = split(path).1.to_string_lossy();
    let is_seds = name.len() == 9 && name.starts_with("sed") && !name.contains('.');
    let is_marked = name.contains(".tmp")
        || name.starts_with("tmp")
        || name.ends_with(['~'])
        || name.ends_with(".swp");
    breach.rule.starts_with("--allow") && (is_seds || is_marked)
}

impl Workspace {
    /// Why the agent may not write a path, which is given from the project's root.
    pub fn breach(&self, path: &Path, is_folder: bool) -> Option<Breach> {
        self.bounds.read().breach(path, is_folder, || self.was_ignored(path, is_folder))
    }

    /// Whether anything but `.toprope/` is out of bounds.
    pub fn is_narrow(&self) -> bool {
        self.bounds.read().is_narrow()
    }

    /// Call before anything runs. What changed while nothing did is the user's doing.
    pub fn begin_run(&self) -> Result<()> {
        let is_users = !self.is_new && (self.record.here || !self.state().unchecked);
        let now =
            is_users.then(|| self.exchange().and_then(|_| self.scan(Look::Exact))).transpose()?;
        self.change_state(|state| {
            (state.accepted, state.unchecked) = (now.unwrap_or(state.accepted), true)
        })
    }

    /// Call when nothing runs any more, and the last inspection is settled.
    pub fn end_run(&self) -> Result<()> {
        self.has_run.store(true, std::sync::atomic::Ordering::Relaxed);
        self.change_state(|state| state.unchecked = false)
    }

    /// Starts to hear of writes. Says whether it hears of all: the system limits the number of watches.
    pub fn start_watching(&self) -> Result<bool> {
        let watcher = self.watcher.get_or_init(|| Watcher::new(&self.root));
        self.scan(Look::Exact).map(|_| !watcher.is_deaf())
    }

    pub fn hears_all(&self) -> bool {
        self.watcher.get().is_some_and(|watcher| !watcher.is_deaf())
    }

    /// Waits until something is written, or for at most `most`.
    pub fn listen(&self, most: Duration) -> Heard {
        let Some(watcher) = self.watcher.get() else { return Heard::default() };
        let mut news = watcher.wait(most);
        let mut heard = Heard {
            anything: !news.events.is_empty(),
            suspect: news.incomplete,
            ..Heard::default()
        };
        let is_recorded = |folder: &Path| {
            !bulk::is_known_name(split(folder).1)
                || !self.was_ignored(folder, true)
                || self.bounds.read().names(folder, true)
        };
        news.events.retain(|event| is_content(split(&event.path).1));
        let folders = news.events.iter().filter(|event| event.is_folder && event.is_new);
        let inside: Vec<_> =
            folders.flat_map(|event| watcher.adopt(&event.path, is_recorded)).collect();
        for Event { path, is_folder, is_new } in news.events.iter().chain(&inside) {
            if self.record.here
                && *is_new
                && self.state.lock().withheld.iter().any(|hidden| hidden.0 == *path)
            {
                heard.unmasked.push(path.clone());
            } else if !heard.urgent {
                // A folder that is moved away takes with it what is in it, and no event says what.
                let holds_strays = *is_folder
                    && !is_new
                    && self.is_narrow()
                    && !self.was_ignored(path, true)
                    && self.holds_bounded(path);
                match self
                    .breach(path, *is_folder)
                    .filter(|breach| !(*is_folder && *is_new && breach.rule.starts_with("--allow")))
                {
                    Some(breach) if is_temporary(path, &breach) => heard.temporary = true,
                    breach => {
                        heard.suspect |= breach.is_some() || holds_strays;
                        heard.urgent = breach.is_some_and(|breach| breach.enforced);
                    }
                }
            }
        }
        heard
    }

    /// Whether a folder held anything out of bounds when it was last accepted.
    fn holds_bounded(&self, folder: &Path) -> bool {
        let accepted = self.state.lock().accepted;
        let held = self.store.entry(accepted, folder).ok().flatten().filter(Entry::is_folder);
        let inside = held.and_then(|held| self.store.all_in(held.id).ok()).unwrap_or_default();
        inside
            .iter()
            .any(|delta| self.breach(&folder.join(&delta.path), delta.is_only_folder()).is_some())
    }

    /// Compares the tree with what was last accepted. If nothing is out of bounds, it is accepted in turn.
    pub fn inspect(&self, look: Look) -> Result<Inspection> {
        let (tree, accepted) = (self.scan(look)?, self.state.lock().accepted);
        let (mut strays, mut above) = (Vec::new(), Vec::new());
        for delta in self.store.deltas(accepted, tree)? {
            match self.breach_by(&delta) {
                Some(breach) => strays.push(Stray { breach, delta }),
                None => above.push(delta),
            }
        }
        let folders: HashSet<_> =
            strays.iter().flat_map(|stray| stray.path().ancestors()).collect();
        above.retain(|delta| folders.contains(&*delta.path));
        if strays.is_empty() {
            self.state.lock().accepted = tree;
        }
        Ok(Inspection { strays, tree, above })
    }

    pub(crate) fn breach_by(&self, delta: &Delta) -> Option<Breach> {
        let is_folder =
            delta.sides().all(|entry| entry.is_folder() || entry.kind == crate::tree::Kind::Bulk);
        if delta.sides().any(|entry| entry.kind == crate::tree::Kind::Withheld) {
            return None;
        }
        // A folder may be made or removed for the sake of what is in it.
        let is_exempt = || {
            (is_folder && delta.sides().count() == 1) || self.was_ignored(&delta.path, is_folder)
        };
        self.bounds.read().breach(&delta.path, is_folder, is_exempt)
    }

    /// Whether any of the strays has been written again.
    pub fn has_changed_since(&self, inspection: &Inspection) -> Result<bool> {
        let strays: HashSet<_> = inspection.enforced().map(Stray::path).collect();
        Ok(self
            .store
            .deltas(inspection.tree, self.scan(Look::Hinted)?)?
            .iter()
            .any(|delta| strays.contains(&*delta.path)))
    }

    /// Lets the strays stay in the tree. They cannot leave it.
    pub fn accept(&self, inspection: &Inspection) -> Result<()> {
        self.change_state(|state| state.accepted = inspection.tree)
    }

    /// Lets the strays stay, now and when the work leaves.
    pub fn keep(&self, inspection: &Inspection) -> Result<()> {
        self.change_state(|state| {
            state.accepted = inspection.tree;
            let known: HashSet<_> = state::plain(&state.kept).into_iter().collect();
            let enforced = inspection
                .strays
                .iter()
                .filter(|stray| stray.breach.enforced && !known.contains(stray.path()));
            state.kept.extend(enforced.map(|stray| AnyPath(stray.path().into())));
        })
    }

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
        Changes { root: &self.root, deltas: &emptied, aside: None }.apply(&self.store)?;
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

impl Inspection {
    pub fn enforced(&self) -> impl Iterator<Item = &Stray> {
        self.strays.iter().filter(|stray| stray.breach.enforced)
    }

    /// The enforced strays as changes, for a diff.
    pub fn changes(&self) -> Vec<crate::Change> {
        self.enforced()
            .filter(|stray| !stray.delta.is_only_folder())
            .map(|stray| stray.delta.of_leaves().into())
            .collect()
    }
}
