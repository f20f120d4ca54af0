//! A recorded tree: one listing per folder, so that two trees compare in the time of their difference.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, hash_map};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::{Id, Store};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    File,
    Link,
    Folder,
    /// A large ignored folder. Its content is not recorded, nor is that of the kinds below.
    Bulk,
    /// A file past the limit on size.
    Large,
    /// A secret, or a path that the policy keeps from the agent.
    Withheld,
    #[default]
    Unreadable,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub mode: u16,
    /// Git does not track it, and a rule ignores it.
    pub ignored: bool,
    /// A file's bytes, a link's target or a folder's listing.
    pub id: Id,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether git would call it a blob.
    pub fn has_content(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    pub fn is_recorded(&self) -> bool {
        self.has_content() || self.is_folder()
    }

    /// The mode as git writes it.
    pub fn git_mode(&self) -> &'static str {
        match self.kind {
            Kind::Link => "120000",
            _ if self.mode & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }
}

/// Whether two entries are the same on disk, whatever is below a folder and whether or not git ignores them.
pub(crate) fn alike(left: Option<Entry>, right: Option<Entry>) -> bool {
    let on_disk = |entry: Entry| (entry.kind, entry.mode, (!entry.is_folder()).then_some(entry.id));
    left.map(on_disk) == right.map(on_disk)
}

pub(crate) type Listing = BTreeMap<OsString, Entry>;

/// One path that differs between two trees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delta {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Delta {
    pub fn sides(&self) -> impl Iterator<Item = Entry> {
        self.old.into_iter().chain(self.new)
    }

    pub fn is_ignored(&self) -> bool {
        self.sides().all(|entry| entry.ignored)
    }

    pub fn is_recorded(&self) -> bool {
        self.sides().all(|entry| entry.is_recorded())
    }

    pub fn is_only_folder(&self) -> bool {
        self.sides().all(|entry| entry.is_folder())
    }

    /// The same change, as if there were no folders.
    pub fn of_leaves(&self) -> Self {
        let leaf = |side: Option<Entry>| side.filter(|entry| !entry.is_folder());
        Self { path: self.path.clone(), old: leaf(self.old), new: leaf(self.new) }
    }

    /// Whether it is a change to a file that git would see.
    pub fn is_visible(&self) -> bool {
        let is_aside =
            |entry: Entry| !entry.is_recorded() && (entry.ignored || entry.kind == Kind::Withheld);
        !self.is_ignored() && !self.is_only_folder() && !self.sides().any(is_aside)
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new, new: self.old }
    }
}

impl Store {
    fn listing(&self, id: Option<Id>) -> Result<Listing> {
        id.map_or_else(|| Ok(Listing::new()), |id| self.get_value(id))
    }

    pub fn entry(&self, tree: Id, path: &Path) -> Result<Option<Entry>> {
        self.reader(tree).entry(path)
    }

    pub fn reader(&self, tree: Id) -> Reader<'_> {
        Reader { store: self, tree, listings: RefCell::default() }
    }

    /// Every path below a folder, as an addition.
    pub fn all_in(&self, folder: Id) -> Result<Vec<Delta>> {
        let mut found = Vec::new();
        self.compare(Path::new(""), None, Some(folder), &mut found)?;
        Ok(found)
    }

    /// Every path that differs, parents first. Nothing is known, or said, of what is below an unrecorded entry.
    pub fn deltas(&self, old: Id, new: Id) -> Result<Vec<Delta>> {
        let mut found = Vec::new();
        self.compare(Path::new(""), Some(old), Some(new), &mut found)?;
        Ok(found)
    }

    fn compare(
        &self,
        folder: &Path,
        old: Option<Id>,
        new: Option<Id>,
        found: &mut Vec<Delta>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let (old, new) = (self.listing(old)?, self.listing(new)?);
        let mut names: Vec<_> =
            old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))).collect();
        names.sort();
        for name in names {
            let (old, new) = (old.get(name).copied(), new.get(name).copied());
            if old == new {
                continue;
            }
            let delta = Delta { path: folder.join(name), old, new };
            if !alike(old, new) {
                found.push(delta.clone());
            }
            if delta.is_recorded() {
                self.compare(&delta.path, below(old), below(new), found)?;
            }
        }
        Ok(())
    }
}

/// Looks up many paths in one tree, reading each listing once.
pub(crate) struct Reader<'a> {
    store: &'a Store,
    tree: Id,
    listings: RefCell<HashMap<Id, Listing>>,
}

impl Reader<'_> {
    pub fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        let (root, mut listings) = (
            Entry { kind: Kind::Folder, id: self.tree, ..Entry::default() },
            self.listings.borrow_mut(),
        );
        path.iter().try_fold(Some(root), |entry, name| {
            let Some(id) = below(entry) else { return Ok(None) };
            Ok(match listings.entry(id) {
                hash_map::Entry::Occupied(known) => known.get().get(name).copied(),
                hash_map::Entry::Vacant(place) => {
                    place.insert(self.store.get_value(id)?).get(name).copied()
                }
            })
        })
    }
}

fn below(entry: Option<Entry>) -> Option<Id> {
    entry.filter(Entry::is_folder).map(|folder| folder.id)
}

/// Serde refuses a path that is not UTF-8, but takes any `OsString`.
pub(crate) mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(Into::into)
    }
}
