//! What a checkpoint keeps of the agent's git directory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Recorder;
use crate::error::{Context, Result};
use crate::folder::{Folder, present, size};
use crate::git_dir::{OPERATION_FILES, OPERATION_FOLDERS};
use crate::pool::{Sharing, mirror_objects};
use crate::repository::Head;
use crate::stamp::Stamp;
use crate::state::Pair;
use crate::store::Id;
use crate::workspace::Workspace;

/// What a rollback restores of a git directory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct GitState {
    pub head: Head,
    /// The index, and any merge or rebase that is under way.
    pub files: BTreeMap<OsString, Id>,
}

impl Workspace {
    pub(super) fn git_state(&self, recorder: &mut Recorder, pair: &Pair) -> Result<GitState> {
        // A nested repository may have been removed.
        let Ok(git) = pair.agent.open() else { return Ok(GitState::default()) };
        let mut state = GitState { head: pair.agent.head_from_files()?, files: BTreeMap::new() };
        for path in state_files(&git).to("read", &pair.agent.own)? {
            let now = Stamp::now();
            let Some((file, stat)) = present(git.file(&path)).to("read", &path)? else { continue };
            let key = pair.agent.own.join(&path);
            let id = match recorder.files.get(&key).filter(|(stamp, _)| *stamp == Stamp::of(&stat))
            {
                Some((_, id)) => *id,
                None if path == Path::new("index") => self.store.put_index(file, size(&stat))?,
                None => self.store.put_file(file, size(&stat))?,
            };
            recorder.files.extend(Stamp::settled(&stat, now).map(|stamp| (key, (stamp, id))));
            state.files.insert(path.into(), id);
        }
        Ok(state)
    }

    /// Copies the agent's new objects out of its reach, so that no `git gc` of its own breaks a checkpoint.
    pub(crate) fn keep_objects(&self) -> Result<()> {
        self.keep_objects_with(&mut self.recorder.lock(), &self.state().pairs)
    }

    pub(super) fn keep_objects_with(&self, recorder: &mut Recorder, pairs: &[Pair]) -> Result<()> {
        let kept = self.layout.join("kept/objects");
        let target = Folder::create(&kept).to("create", &kept)?;
        for pair in pairs {
            let Some(objects) = pair.agent.open().ok().and_then(|git| git.folder("objects").ok())
            else {
                continue;
            };
            let mut seen = Vec::new();
            let is_new = |name: &std::ffi::OsStr, stamp: Option<Stamp>| {
                let key = pair.agent.own.join(name);
                let is_new = stamp.is_none() || recorder.object_folders.get(&key) != stamp.as_ref();
                seen.extend(stamp.map(|stamp| (key, stamp)));
                is_new
            };
            mirror_objects(&objects, &target, Sharing::Copy, is_new).to("write to", &kept)?;
            recorder.object_folders.extend(seen);
        }
        Ok(())
    }
}

/// What git's log says last moved `HEAD`, such as `commit: Fix the parser`.
pub(super) fn last_action(pair: &Pair) -> Option<String> {
    let log = pair.agent.open().ok()?.read("logs/HEAD").ok()??;
    Some(String::from_utf8_lossy(&log).lines().last()?.split_once('\t')?.1.to_owned())
}

/// The files of a git directory that a checkpoint holds.
pub(crate) fn state_files(git: &Folder) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for (name, _) in git.list()? {
        if OPERATION_FOLDERS.iter().any(|known| name == *known) {
            files.extend(git.files_below(&name)?);
        } else if name == "index"
            || name.as_bytes().starts_with(b"sharedindex.")
            || OPERATION_FILES.iter().any(|known| name == *known)
        {
            files.push(Path::new(&name).to_owned());
        }
    }
    Ok(files)
}
