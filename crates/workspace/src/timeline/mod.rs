//! Checkpoints: the files, and git's `HEAD` and index, at one moment.

mod git_state;

use git_state::last_action;
pub(crate) use git_state::{GitState, state_files};

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toprope_core::Dirs;
use toprope_core::files::optional;

use crate::error::{Context, Error, Result};
use crate::stamp::Stamp;
use crate::state::{Base, Layout, State};
use crate::store::Id;
use crate::workspace::{Look, Workspace};

const FILE: &str = "timeline.jsonl";
const MAX_TITLE_CHARACTERS: usize = 200;

toprope_core::words! {
    pub enum CheckpointKind {
        Start,
        /// After a tool call.
        Tool,
        Commit,
        Step,
        Manual,
        /// Before a write that was out of bounds was undone.
        Quarantine,
        /// Before a rollback or a sync, so that it can be undone.
        Before,
        Rollback,
        Sync,
        Fork,
        Land,
        End,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Counts up from 0, the session's start.
    pub id: String,
    pub kind: CheckpointKind,
    pub title: String,
    pub time: Timestamp,
    /// The commit that the agent's `HEAD` was at.
    pub commit: Option<String>,
    pub tags: Vec<String>,
    #[serde(with = "as_hex")]
    pub(crate) tree: Id,
    /// A [`Snapshot`].
    #[serde(with = "as_hex")]
    pub(crate) git: Id,
}

/// What a checkpoint holds besides the files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub base: Base,
    /// One for each pair.
    pub repositories: Vec<GitState>,
}

/// What is remembered between checkpoints, so that each costs only what has changed.
#[derive(Default)]
pub(crate) struct Recorder {
    last: Option<Checkpoint>,
    files: HashMap<PathBuf, (Stamp, Id)>,
    object_folders: HashMap<PathBuf, Stamp>,
}

/// A session's checkpoints, oldest first. It needs no lock.
pub fn timeline(dirs: &Dirs, session_id: &str) -> Result<Vec<Checkpoint>> {
    read(&Layout::of(dirs, session_id))
}

fn read(layout: &Layout) -> Result<Vec<Checkpoint>> {
    let text = optional(fs::read(layout.join(FILE)))
        .to("read", layout.join(FILE))?
        .ok_or(Error::NoWorkspace)?;
    // A line that a kill cut short is skipped, and a later line for the same checkpoint replaces the earlier.
    let lines = text
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Checkpoint>(line).ok());
    let by_number: BTreeMap<_, _> =
        lines.map(|checkpoint| (checkpoint.number(), checkpoint)).collect();
    Ok(by_number.into_values().collect())
}

impl Checkpoint {
    fn number(&self) -> u64 {
        self.id.parse().unwrap_or_default()
    }

    /// Whether the two hold the same files and commit.
    pub fn has_same_work(&self, other: &Self) -> bool {
        (self.tree, &self.commit) == (other.tree, &other.commit)
    }
}

impl Workspace {
    pub fn timeline(&self) -> Result<Vec<Checkpoint>> {
        read(&self.layout)
    }

    pub fn last_checkpoint(&self) -> Result<Checkpoint> {
        let known = self.recorder.lock().last.clone();
        known.map_or_else(|| self.timeline()?.pop().ok_or(Error::NoWorkspace), Ok)
    }

    /// Whether the agent's `HEAD` has moved since the last checkpoint.
    pub fn has_new_commit(&self) -> Result<bool> {
        Ok(self.head()?.commit != self.last_checkpoint()?.commit)
    }

    /// Finds a checkpoint by its id, or the latest with that tag. `start` names the first.
    pub fn find_checkpoint(&self, name: &str) -> Result<Checkpoint> {
        let is_named = |checkpoint: &Checkpoint| {
            checkpoint.id == name
                || checkpoint.tags.iter().any(|tag| tag == name)
                || (name == "start" && checkpoint.id == "0")
        };
        self.timeline()?
            .into_iter()
            .rfind(is_named)
            .ok_or_else(|| Error::UnknownCheckpoint(name.into()))
    }

    /// Takes a checkpoint. After a tool call or a commit that changed nothing, it gives the last one instead.
    pub fn checkpoint(&self, kind: CheckpointKind, title: &str, look: Look) -> Result<Checkpoint> {
        self.scan(look)?;
        self.record_checkpoint(
            kind,
            title,
            !matches!(kind, CheckpointKind::Tool | CheckpointKind::Commit | CheckpointKind::End),
        )
    }

    pub fn tag(&self, id: &str, tag: &str) -> Result<()> {
        let _one_writer = self.recorder.lock();
        let mut checkpoint = self.find_checkpoint(id)?;
        checkpoint.tags.push(tag.to_owned());
        self.append(&checkpoint)
    }

    pub(crate) fn snapshot_of(&self, checkpoint: &Checkpoint) -> Result<Snapshot> {
        self.store.get_value(checkpoint.git)
    }

    /// Makes a checkpoint of the last scan.
    pub(crate) fn record_checkpoint(
        &self,
        kind: CheckpointKind,
        title: &str,
        even_if_same: bool,
    ) -> Result<Checkpoint> {
        let mut recorder = self.recorder.lock();
        if recorder.last.is_none() && kind != CheckpointKind::Start {
            recorder.last = self.timeline()?.pop();
        }
        let (tree, State { pairs, base, .. }) =
            (self.with_files(|tree| Ok(tree.entry.id))?, self.state());
        let states: Vec<_> =
            pairs.iter().map(|pair| self.git_state(&mut recorder, pair)).collect::<Result<_>>()?;
        let commit = states[0].head.commit.clone();
        let git = self.store.put_value(&Snapshot { base, repositories: states })?;
        let last = recorder.last.clone();
        if let Some(last) =
            last.as_ref().filter(|last| !even_if_same && (last.tree, last.git) == (tree, git))
        {
            return Ok(last.clone());
        }
        if last.as_ref().is_some_and(|last| last.git != git) {
            self.keep_objects_with(&mut recorder, &pairs)?;
        }
        let has_committed = last.as_ref().is_some_and(|last| last.commit != commit);
        let (kind, title) = match has_committed && !even_if_same {
            true => {
                (CheckpointKind::Commit, last_action(&pairs[0]).unwrap_or_else(|| title.into()))
            }
            false => (kind, title.into()),
        };
        let checkpoint = Checkpoint {
            id: last.map_or(0, |last| last.number() + 1).to_string(),
            kind,
            title: title
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(MAX_TITLE_CHARACTERS)
                .collect(),
            time: Timestamp::now(),
            commit,
            tags: Vec::new(),
            tree,
            git,
        };
        self.append(&checkpoint)?;
        Ok(recorder.last.insert(checkpoint).clone())
    }

    pub(crate) fn append(&self, checkpoint: &Checkpoint) -> Result<()> {
        let path = self.layout.join(FILE);
        let append = || {
            let line = [b"\n".to_vec(), serde_json::to_vec(checkpoint)?].concat();
            File::options().append(true).create(true).open(&path)?.write_all(&line)
        };
        append().to("write", &path)
    }
}

mod as_hex {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::store::Id;

    pub fn serialize<S: Serializer>(id: &Id, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Id, D::Error> {
        Id::parse(&String::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("not an id"))
    }
}
