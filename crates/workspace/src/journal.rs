//! Carrying out a landing so that it happens whole or not at all.
//!
//! The journal is written first, then all is staged, then the journal is renamed to say that the landing
//! happens. After a kill, the next command discards a landing that was not yet renamed, and finishes one that was.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use serde::{Deserialize, Serialize};
use toprope_core::Dirs;
use toprope_core::files::{optional, write_durably};
use toprope_core::programs::distrust;

use crate::apply::Changes;
use crate::error::{Context, Error, Result, shown};
use crate::folder::{Folder, present, size, split};
use crate::git::Git;
use crate::repository::{GitDir, Head};
use crate::scan::STAGING;
use crate::state::{self, Base, State};
use crate::store::{Id, Store};
use crate::tree::{Delta, Kind};
use crate::{index, land};

const PLANNED: &str = "landing.planned";
const DECIDED: &str = "landing.decided";
/// The new index, beside the user's. Git's lock is a second name for it, which shows whose lock it is.
const NEW_INDEX: &str = "index.toprope";

#[derive(Serialize, Deserialize)]
pub(crate) struct Journal {
    root: PathBuf,
    deltas: Vec<Delta>,
    pub moves: Vec<Move>,
    /// The session's state, which gets `base`.
    state: PathBuf,
    pub base: Base,
    session: String,
}

/// What happens to one repository.
#[derive(Serialize, Deserialize)]
pub(crate) struct Move {
    git: GitDir,
    pub from: Head,
    pub to: Option<String>,
    /// A commit that holds the objects of the new index.
    pub staged: Option<String>,
    pub index_changes: Vec<u8>,
}

/// Finishes or undoes a landing that was interrupted.
pub fn recover(dirs: &Dirs) -> Result<()> {
    match [PLANNED, DECIDED].iter().any(|name| dirs.state.join(name).exists()) {
        true => Journal::lock(dirs).map(drop),
        false => Ok(()),
    }
}

impl Journal {
    pub fn new(
        root: &Path,
        deltas: Vec<Delta>,
        moves: Vec<Move>,
        state: PathBuf,
        base: Base,
        session: &str,
    ) -> Self {
        Self { root: root.into(), deltas, moves, state, base, session: session.into() }
    }

    /// Waits for any other landing to end, and settles it if it was killed.
    pub fn lock(dirs: &Dirs) -> Result<File> {
        let path = dirs.state.join("landing.lock");
        let lock =
            File::create(&path).and_then(|file| file.lock().map(|()| file)).to("lock", &path)?;
        if let Some(journal) = state::load::<Self>(&dirs.state.join(PLANNED))? {
            distrust(&journal.root);
            journal.undo(&dirs.state.join(PLANNED))?;
        }
        if let Some(mut journal) = state::load::<Self>(&dirs.state.join(DECIDED))? {
            distrust(&journal.root);
            journal.finish(dirs)?;
        }
        Ok(lock)
    }

    pub fn run(&mut self, dirs: &Dirs, store: &Store) -> Result<()> {
        let planned = dirs.state.join(PLANNED);
        state::encode(self)
            .and_then(|bytes| write_durably(&planned, &bytes))
            .to("write", &planned)?;
        let decided = self
            .prepare(store)
            .and_then(|()| fs::rename(&planned, dirs.state.join(DECIDED)).to("write", &planned));
        if let Err(error) = decided {
            return self.undo(&planned).and(Err(error));
        }
        File::open(&dirs.state).and_then(|folder| folder.sync_all()).to("write", &dirs.state)?;
        self.finish(dirs)
    }

    fn changes(&self) -> Changes<'_> {
        Changes { root: &self.root, deltas: &self.deltas, aside: None }
    }

    fn prepare(&self, store: &Store) -> Result<()> {
        let device = fs::metadata(&self.root).to("open", &self.root)?.dev();
        for delta in &self.deltas {
            let path = self.root.join(&delta.path);
            let folder = path.ancestors().skip(1).find_map(|folder| {
                Some((folder, fs::symlink_metadata(folder).ok().filter(fs::Metadata::is_dir)?))
            });
            let is_usable = |(folder, found): (&Path, fs::Metadata)| {
                found.dev() == device
                    && (found.uid() == rustix::process::geteuid().as_raw()
                        || rustix::fs::access(folder, Access::WRITE_OK).is_ok())
            };
            if !folder.is_some_and(is_usable) {
                return Err(Error::Refused(format!(
                    "cannot replace `{}`: its folder is someone else's, or on another file system\nhelp: change that, and land again",
                    shown(&path)
                )));
            }
        }
        self.changes().stage(store, true)?;
        self.moves.iter().filter(|step| step.changes_anything()).try_for_each(Move::prepare)
    }

    fn undo(&self, file: &Path) -> Result<()> {
        self.changes().discard()?;
        self.moves.iter().try_for_each(Move::unlock)?;
        fs::remove_file(file).to("remove", file)
    }

    fn finish(&mut self, dirs: &Dirs) -> Result<()> {
        let file = dirs.state.join(DECIDED);
        if !self.root.exists() {
            return self.undo(&file);
        }
        let mut failure = None;
        for (number, step) in self.moves.iter().filter(|step| step.changes_anything()).enumerate() {
            match step.move_head(&self.session) {
                // Until the first ref has moved, nothing has changed.
                Err(error) if number == 0 => return self.undo(&file).and(Err(error)),
                other => failure = failure.or(other.err()),
            }
        }
        self.spare_new_edits()?;
        self.changes().commit()?;
        self.moves.iter().try_for_each(Move::replace_index)?;
        if let Some(mut state) = state::load::<State>(&self.state)? {
            state.base = self.base.clone();
            state::save(&self.state, &state)?;
        }
        self.undo(&file).and(failure.map_or(Ok(()), Err))
    }

    /// A file that the user has edited since the landing was planned stays, and the landed one goes beside it.
    fn spare_new_edits(&mut self) -> Result<()> {
        let root = Folder::open(&self.root).to("open", &self.root)?;
        for (number, delta) in self.deltas.iter_mut().enumerate() {
            let is_done = delta.new.is_some()
                && root
                    .stat(Path::new(STAGING).join(number.to_string()))
                    .to("read", &self.root)?
                    .is_none();
            let Some((file, stat)) =
                present(root.file(&delta.path)).to("read", &delta.path)?.filter(|_| !is_done)
            else {
                continue;
            };
            let planned = delta.old.filter(|old| old.kind == Kind::File).map(|old| old.id);
            if planned != Some(Id::of_file(&file, size(&stat)).to("read", &delta.path)?) {
                let mut beside = split(&delta.path).1.to_owned();
                beside.push(".landed");
                (delta.path, delta.old) = (delta.path.with_file_name(beside), None);
            }
        }
        Ok(())
    }
}

impl Move {
    pub fn none(git: GitDir, from: Head) -> Self {
        Self { git, to: from.commit.clone(), from, staged: None, index_changes: Vec::new() }
    }

    pub fn changes_anything(&self) -> bool {
        self.to != self.from.commit || !self.index_changes.is_empty()
    }

    /// Writes the new index and takes git's lock, which keeps the user's git from committing meanwhile.
    fn prepare(&self) -> Result<()> {
        let (new, lock) = (self.git.own.join(NEW_INDEX), self.git.own.join("index.lock"));
        let stamp = || {
            fs::metadata(self.git.own.join("index"))
                .ok()
                .map(|index| (index.ino(), index.mtime(), index.mtime_nsec()))
        };
        let before = stamp();
        index::copy(&self.git, &self.git.open()?, NEW_INDEX)?;
        land::updated_index(&Git::of_user(&self.git), &new, &self.index_changes)?;
        File::open(&new).and_then(|file| file.sync_all()).to("write", &new)?;
        match fs::hard_link(&new, &lock) {
            Ok(()) if stamp() == before && self.git.head()? == self.from => Ok(()),
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(error).to("create", &lock)
            }
            _ => Err(Error::Refused(format!(
                "another git command is at work in the checkout, so nothing has changed\nhelp: land again when it is done; if none runs, remove `{}`",
                shown(&lock)
            ))),
        }
    }

    /// Whether a file of the git directory is another name for the new index.
    fn is_new_index(&self, name: &str) -> bool {
        let inode = |name| fs::metadata(self.git.own.join(name)).ok().map(|file| file.ino());
        inode(NEW_INDEX).is_some() && inode(NEW_INDEX) == inode(name)
    }

    fn replace_index(&self) -> Result<()> {
        let index = self.git.own.join("index");
        if self.is_new_index("index.lock") {
            fs::rename(self.git.own.join("index.lock"), &index).to("write", &index)
        } else if self.git.own.join(NEW_INDEX).exists() && !self.is_new_index("index") {
            // After a kill, the user has removed the lock, as git advises.
            land::updated_index(&Git::of_user(&self.git), &index, &self.index_changes)
        } else {
            Ok(())
        }
    }

    fn unlock(&self) -> Result<()> {
        let names = [self.is_new_index("index.lock").then_some("index.lock"), Some(NEW_INDEX)];
        names.into_iter().flatten().try_for_each(|name| {
            optional(fs::remove_file(self.git.own.join(name)))
                .map(drop)
                .to("remove", self.git.own.join(name))
        })
    }

    fn move_head(&self, session: &str) -> Result<()> {
        let (git, name) = (Git::of_user(&self.git), self.from.branch.as_deref().unwrap_or("HEAD"));
        let Some(to) = self.to.as_deref().filter(|_| self.to != self.from.commit) else {
            return Ok(());
        };
        let has_moved = || {
            git.attempt(["merge-base", "--is-ancestor", to, name], &[]).is_ok_and(|(yes, _)| yes)
        };
        let (reason, old) =
            (format!("toprope land {session}"), self.from.commit.as_deref().unwrap_or_default());
        git.run(["update-ref", "-m", &reason, name, to, old])
            .map(drop)
            .or_else(|error| if has_moved() { Ok(()) } else { Err(error) })
    }
}
