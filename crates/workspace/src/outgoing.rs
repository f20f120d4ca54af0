//! What is about to leave a session, for the checks at the door.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::diff::Change;
use crate::error::Result;
use crate::git::line;
use crate::join::{RawChange, raw_changes};
use crate::scope::Breach;
use crate::state::{Pair, plain};
use crate::store::Id;
use crate::timeline::Checkpoint;
use crate::workspace::{Look, Workspace};

#[derive(Debug, Default)]
pub struct Outgoing {
    /// The sum of it.
    pub changes: Vec<Change>,
    /// Each path that any part of it touches, and the commit that does, if one does.
    pub touched: BTreeMap<PathBuf, Option<String>>,
    /// The lines that the commits add, by path. A later commit may remove them, but they leave all the same.
    pub committed_text: Vec<u8>,
}

impl Workspace {
    /// What a landing of a checkpoint would bring: files, staged changes and commits.
    pub fn outgoing_at(&self, checkpoint: &Checkpoint) -> Result<Outgoing> {
        let (state, snapshot) = (self.state(), self.snapshot_of(checkpoint)?);
        let changes = self.changes_between(state.base.files, checkpoint.tree)?;
        let mut outgoing = Outgoing {
            touched: changes.iter().map(|change| (change.path.clone(), None)).collect(),
            changes,
            ..Outgoing::default()
        };
        for (number, (pair, agent)) in state
            .pairs
            .iter()
            .zip(&snapshot.repositories)
            .enumerate()
            .filter(|(_, (_, agent))| !agent.files.is_empty())
        {
            let met = &state.base.repositories[number];
            let (staged, was_staged) =
                (self.staged_by_agent(pair, agent)?, self.staged_at_base(number, pair, met)?);
            let output = self.clean_repository()?.run([
                "diff-tree",
                "-r",
                "-z",
                "--no-renames",
                &was_staged,
                &staged,
            ])?;
            self.note_touched(&mut outgoing, pair, &output, None)?;
            if let Some(tip) =
                agent.head.commit.as_ref().filter(|_| agent.head.commit != met.commit)
            {
                let known: Vec<_> =
                    self.user_tips(pair)?.into_iter().chain(met.commit.clone()).collect();
                self.note_commits(&mut outgoing, pair, tip, &known)?;
            }
        }
        Ok(outgoing)
    }

    /// What a push of a clean commit would bring, where the remote has `known` already.
    pub fn outgoing_commits(&self, tip: &str, known: &[String]) -> Result<Outgoing> {
        let (state, mut outgoing) = (self.state(), Outgoing::default());
        let (pair, mut known) = (&state.pairs[0], known.to_vec());
        // With `--here` the agent's commits are among the user's at once, and have passed no door.
        known.extend(if self.record.here { Vec::new() } else { self.user_tips(pair)? });
        known.extend(state.base.repositories[0].onto.commit.clone());
        self.note_commits(&mut outgoing, pair, tip, &known)?;
        outgoing.changes = self.changes_since(None, Look::Hinted)?;
        outgoing.changes.retain(|change| outgoing.touched.contains_key(&change.path));
        Ok(outgoing)
    }

    fn note_commits(
        &self,
        outgoing: &mut Outgoing,
        pair: &Pair,
        tip: &str,
        known: &[String],
    ) -> Result<()> {
        let git = self.clean_repository()?;
        let known = known.iter().filter(|id| Id::parse(id).is_some()).map(|id| format!("^{id}\n"));
        let listed = git.feed(
            ["rev-list", "--ignore-missing", "--reverse", "--stdin"],
            format!("{tip}\n{}", known.collect::<String>()).as_bytes(),
        )?;
        let output = git.feed(
            ["diff-tree", "--stdin", "--root", "-r", "-c", "--raw", "-z", "--no-renames"],
            &listed,
        )?;
        let commits: HashSet<_> =
            listed.split(|byte| *byte == b'\n').filter(|id| !id.is_empty()).collect();
        // Each commit's id is followed by its changes, and each change by its path.
        let (mut commit, mut fields) = (None, output.split(|byte| *byte == 0));
        while let Some(field) = fields.next() {
            if commits.contains(field) {
                commit = Some(line(field));
            } else if let Some(path) = fields.next() {
                self.note_touched(outgoing, pair, &[field, path].join(&0), commit.as_deref())?;
            }
        }
        outgoing.committed_text.extend(git.setting("core.quotePath", "false").feed(
            [
                "diff-tree",
                "--stdin",
                "--root",
                "-p",
                // Without it, git shows nothing of a merge.
                "-c",
                "-U0",
                "--no-renames",
                "--no-ext-diff",
                "--no-textconv",
            ],
            &listed,
        )?);
        Ok(())
    }

    fn note_touched(
        &self,
        outgoing: &mut Outgoing,
        pair: &Pair,
        raw: &[u8],
        commit: Option<&str>,
    ) -> Result<()> {
        let (files, submodules) = {
            let state = self.state.lock();
            (
                state.base.checkout,
                state.pairs.iter().map(|pair| pair.place.clone()).collect::<Vec<_>>(),
            )
        };
        let users = self.store.reader(files);
        for RawChange { mode, id, path } in raw_changes(raw) {
            let path = pair.place.join(path);
            // To commit what the user left uncommitted is not to write it. A submodule's own commits are looked at too.
            let is_users = match users.entry(&path)? {
                Some(entry) => {
                    entry.has_content()
                        && entry.git_mode() == mode
                        && Id::parse(&id) == Some(entry.id)
                }
                None => {
                    mode == "000000"
                        && !self
                            .state
                            .lock()
                            .withheld
                            .iter()
                            .any(|hidden| path.starts_with(&hidden.0))
                }
            };
            let is_submodule = mode == "160000" && submodules.contains(&path);
            if !is_users && !is_submodule {
                outgoing.touched.insert(path, commit.map(str::to_owned));
            }
        }
        Ok(())
    }

    /// The touched paths that are out of bounds, less those that a person chose to keep.
    pub fn breaches_in(&self, outgoing: &Outgoing) -> Vec<(PathBuf, Breach)> {
        let kept: HashSet<_> = plain(&self.state().kept).into_iter().collect();
        // What git ignored at the start is exempt only while it stays in the session.
        let breach = |path: &PathBuf| {
            Some((path.clone(), self.bounds.read().breach(path, false, || false)?))
        };
        outgoing.touched.keys().filter(|path| !kept.contains(*path)).filter_map(breach).collect()
    }

    /// Whether the user's git runs or obeys a file of the project, by the user's own configuration.
    pub fn is_obeyed(&self, path: &Path) -> bool {
        self.state.lock().obeyed.iter().any(|obeyed| path.starts_with(obeyed))
    }
}
