//! What a workspace keeps between runs, and where.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toprope_core::Dirs;
use toprope_core::files::{optional, write_atomically};

use crate::error::{Context, Error, Result};
use crate::repository::{GitDir, Head};
use crate::store::{Id, invalid};
use crate::tree::any_path;

const FORMAT: u32 = 1;

/// The workspace's part of a session's folder.
#[derive(Debug, Clone)]
pub(crate) struct Layout(pub PathBuf);

impl Layout {
    pub fn of(dirs: &Dirs, session: &str) -> Self {
        // What an agent can write is opened without following links, so the way there must have none.
        let dir = dirs.session(session);
        Self(fs::canonicalize(dir.path()).unwrap_or_else(|_| dir.path().to_owned()).join("work"))
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    pub fn tree(&self) -> PathBuf {
        self.join("tree")
    }

    /// The agent's git directory.
    pub fn git(&self) -> PathBuf {
        self.join("git")
    }

    /// What the last scan saw of the tree.
    pub fn scan(&self) -> PathBuf {
        self.join("scan")
    }

    pub fn state(&self) -> PathBuf {
        self.join("state")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct State {
    /// The folder that it shares with other sessions of the project.
    pub shared: PathBuf,
    /// The project's own repository, then those nested in it, parents first.
    pub pairs: Vec<Pair>,
    pub base: Base,
    /// The files as last found to be within bounds.
    pub accepted: Id,
    /// The files at the start, which say what was ignored then.
    pub start: Id,
    /// The ignore rules that lay outside the tree at the start.
    pub excludes: Vec<u8>,
    pub withheld: Vec<AnyPath>,
    pub overlays: Vec<Overlay>,
    /// Paths out of bounds that a person chose to keep.
    pub kept: Vec<AnyPath>,
    /// Folders and files of the project that git runs or obeys by the user's configuration.
    pub obeyed: Vec<PathBuf>,
    /// The files and the commit as they were when all of the work last left by a push.
    pub pushed: Option<(Id, Option<String>)>,
}

/// One of the user's repositories, and the agent's copy of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pair {
    /// Its working tree, from the project's root.
    pub place: PathBuf,
    pub user: GitDir,
    pub agent: GitDir,
}

/// Where the session and the checkout last met: at the start, a landing or a sync. It is part of each
/// checkpoint, so that a rollback to before a sync does not look like undoing the user's work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Base {
    pub files: Id,
    /// The checkout's files at the start or the last sync, which a diff starts from.
    pub checkout: Id,
    /// One for each pair.
    pub repositories: Vec<Met>,
    /// Files in which a sync left conflict markers.
    pub conflicts: Vec<AnyPath>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Met {
    /// The user's `HEAD` at the start, or at the last sync.
    pub onto: Head,
    /// The last commit of the agent's history that is not the agent's unlanded work.
    pub commit: Option<String>,
    /// A commit of what was staged, unless it is still what the first checkpoint holds.
    pub index: Option<String>,
}

/// A large ignored folder that the agent sees through a copy-on-write mount.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Overlay {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub snapshot: PathBuf,
    /// The name of the session's folder of changes.
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AnyPath(#[serde(with = "any_path")] pub PathBuf);

pub(crate) fn plain(paths: &[AnyPath]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.0.clone()).collect()
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    encode(value).and_then(|bytes| write_atomically(path, &bytes)).to("write", path)
}

pub(crate) fn encode(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    postcard::to_stdvec(&(FORMAT, value)).map_err(invalid)
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = optional(fs::read(path)).to("read", path)? else { return Ok(None) };
    match postcard::take_from_bytes::<u32>(&bytes).map_err(invalid).to("read", path)? {
        (FORMAT, rest) => postcard::from_bytes(rest).map_err(invalid).to("read", path),
        (other, _) => Err(Error::NewerFormat(other)),
    }
    .map(Some)
}
