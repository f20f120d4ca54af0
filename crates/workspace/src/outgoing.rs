//! What is about to leave a session, for the checks at the door.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::diff::Change;
use crate::error::{Error, Result};
use crate::git::line;
use crate::history::scaffold;
use crate::join::{RawChange, raw_changes};
use crate::scope::Breach;
use crate::state::{Pair, plain};
use crate::store::Id;
use crate::timeline::{Checkpoint, CheckpointKind};
use crate::tree::{Delta, Entry, Kind};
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
        outgoing.committed_text.extend(git.feed(
            [
                "diff-tree",
                "--stdin",
                "--root",
                "-p",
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
            if !is_users && !(mode == "160000" && submodules.contains(&path)) {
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

    /// Whether removing the session would lose anything.
    pub fn has_unlanded_work(&self) -> Result<bool> {
        match self.record.here {
            // What could not be carried is still there, which is the answer.
            true => drop(self.exchange()),
            false => drop(self.scan(Look::Exact)?),
        }
        self.had_unlanded_work()
    }

    /// As [`Self::has_unlanded_work`], going by the last scan.
    pub fn had_unlanded_work(&self) -> Result<bool> {
        if self.record.here {
            return self.has_uncarried_commits();
        }
        let (tree, state) = (self.with_files(|files| Ok(files.entry.id))?, self.state());
        let is_same = |base| Ok::<_, Error>(self.changes_between(base, tree)?.is_empty());
        let mut heads = state
            .pairs
            .iter()
            .zip(&state.base.repositories)
            .filter_map(|(pair, met)| Some((pair.agent.head_from_files().ok()?.commit, met)));
        let root = heads.next().map(|(commit, met)| (commit.clone(), commit == met.commit));
        let nested_are_landed = heads.all(|(commit, met)| commit == met.commit);
        let is_landed =
            root.as_ref().is_none_or(|(_, is_landed)| *is_landed) && is_same(state.base.files)?;
        let is_pushed = match (&state.pushed, root) {
            (Some((files, pushed)), Some((commit, _))) => *pushed == commit && is_same(*files)?,
            _ => false,
        };
        Ok(!(nested_are_landed && (is_landed || is_pushed)) || !self.stranded_refs()?.is_empty())
    }

    /// Notes that a clean commit has reached a remote. If it holds all of the session's work, none is unlanded any more.
    pub fn mark_pushed(&self, commit: &str) -> Result<()> {
        let now = self.checkpoint(CheckpointKind::Tool, "before a push", Look::Exact)?;
        let (joiner, work) = (self.joiner()?, self.work_commit("")?);
        if joiner.is_ancestor(now.commit.as_deref(), Some(commit))?
            && joiner.tree(work.as_deref())? == joiner.tree(Some(commit))?
        {
            self.change_state(|state| state.pushed = Some((now.tree, now.commit)))?;
        }
        Ok(())
    }

    /// A clean commit of all the session's work: its `HEAD`, and on top of that one commit of what the
    /// session left uncommitted, if anything. Files that only the user had left uncommitted are not in it.
    pub fn work_commit(&self, message: &str) -> Result<Option<String>> {
        let now =
            self.checkpoint(CheckpointKind::Tool, "before the work was committed", Look::Exact)?;
        self.bring_out(now.commit.as_slice())?;
        let (state, joiner, scratch) = (self.state(), self.joiner()?, self.scratch()?);
        let is_nested = |change: &Change| {
            state.pairs[1..].iter().any(|pair| change.path.starts_with(&pair.place))
        };
        let mut changes = self.work_at(&now)?;
        changes.retain(|change| !is_nested(change));

        // Git converts line endings as the user's would. It has no filter here, so it runs no program.
        let tree = scratch.path().join("tree");
        let (files, mut deltas) = (self.store.reader(now.tree), BTreeMap::new());
        for change in &changes {
            let rules = change.path.ancestors().skip(1).map(|folder| folder.join(".gitattributes"));
            for path in rules.chain([change.path.clone()]) {
                let new = files.entry(&path)?.filter(Entry::has_content);
                deltas.insert(path.clone(), Delta { path, old: None, new });
            }
        }
        std::fs::create_dir(&tree).map_err(|cause| Error::Io {
            verb: "create",
            path: tree.clone(),
            cause,
        })?;
        crate::apply::Changes {
            root: &tree,
            deltas: &deltas.into_values().collect::<Vec<_>>(),
            aside: None,
        }
        .apply(&self.store)?;
        let git = joiner
            .git
            .clone()
            .with("GIT_INDEX_FILE", scratch.path().join("index"))
            .with("GIT_WORK_TREE", &tree);
        let git = git
            .setting("core.autocrlf", self.config()?.get("core", "autocrlf").unwrap_or("false"))
            .inside(&tree);
        git.run(["read-tree", now.commit.as_deref().unwrap_or("--empty")])?;
        let names = |changes: &[Change]| {
            changes
                .iter()
                .flat_map(|change| [change.path.as_os_str().as_encoded_bytes(), b"\0"].concat())
                .collect::<Vec<_>>()
        };
        let filtered = git.feed(["check-attr", "-z", "--stdin", "filter"], &names(&changes))?;
        let filtered: Vec<_> = filtered.split(|byte| *byte == 0).collect();
        let filtered: Vec<_> = filtered
            .chunks_exact(3)
            .filter(|found| !matches!(found[2], b"unspecified" | b"unset"))
            .map(|found| crate::index::as_path(found[0]))
            .collect();
        self.refuse_uncommitted_filtered(&changes, &filtered, now.commit.as_deref())?;
        changes.retain(|change| change.new.is_none() || !filtered.contains(&&*change.path));
        git.feed(
            ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
            &names(&changes),
        )?;
        let written = git.text(["write-tree", "--missing-ok"])?;
        match written == joiner.tree(now.commit.as_deref())? {
            true => Ok(now.commit),
            false if message.is_empty() => {
                scaffold(&joiner.git, &written, now.commit.as_deref().as_slice()).map(Some)
            }
            false => joiner.commit(&written, now.commit.as_deref().as_slice(), message).map(Some),
        }
    }

    /// A filter, such as that of LFS, is a program, and only the sandbox may run the agent's.
    fn refuse_uncommitted_filtered(
        &self,
        changes: &[Change],
        filtered: &[&Path],
        head: Option<&str>,
    ) -> Result<()> {
        let (git, mut waiting) = (self.clean_repository()?, Vec::new());
        for change in changes.iter().filter(|change| filtered.contains(&&*change.path)) {
            let Some(entry) = change.new.filter(|entry| entry.kind == Kind::File) else { continue };
            let mut name = std::ffi::OsString::from(format!("{}:", head.unwrap_or_default()));
            name.push(&change.path);
            let committed = git.run(["cat-file".into(), "blob".into(), name]).unwrap_or_default();
            let digest = hex::encode(ring::digest::digest(
                &ring::digest::SHA256,
                &self.store.get(entry.id)?,
            ));
            if !line(&committed).contains(&format!("oid sha256:{digest}"))
                && Id::of(&committed).ok() != Some(entry.id)
            {
                waiting.push(&change.path);
            }
        }
        match waiting.is_empty() {
            true => Ok(()),
            false => Err(Error::Refused(format!(
                "{} must pass through a git filter, such as LFS, and is not committed\nhelp: commit it with `toprope exec {} -- git commit`",
                crate::listed(&waiting),
                self.record.name
            ))),
        }
    }
}
