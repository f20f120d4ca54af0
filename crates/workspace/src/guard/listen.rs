//! Telling from what the watcher hears whether a write may be out of bounds.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::is_temporary;
use crate::bulk;
use crate::error::Result;
use crate::folder::split;
use crate::scan::is_content;
use crate::tree::Entry;
use crate::watcher::{Event, Watcher};
use crate::workspace::{Look, Workspace};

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

impl Workspace {
    /// Hears of writes from the next scan on.
    pub fn open_watcher(&self) {
        self.watcher.get_or_init(|| Watcher::new(&self.root));
    }

    /// Hears of writes from now on.
    pub fn start_watching(&self) -> Result<()> {
        self.open_watcher();
        self.scan(Look::Hinted).map(drop)
    }

    /// How closely to look at the end of a run. The watcher misses only a write through a hard link in a large
    /// ignored folder, which matters little in a large checkout with no scope.
    pub fn last_look(&self) -> Look {
        let is_large = || self.with_files(|files| Ok(files.is_large())).unwrap_or(false);
        if self.record.here && !self.is_narrow() && is_large() { Look::Hinted } else { Look::Exact }
    }

    /// The system limits the number of watches.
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
}
