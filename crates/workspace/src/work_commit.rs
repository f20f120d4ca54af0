//! One commit of all of a session's work, for a pull request.

use std::collections::BTreeMap;
use std::path::Path;

use crate::diff::Change;
use crate::error::{Error, Result};
use crate::git::line;
use crate::history::scaffold;
use crate::store::Id;
use crate::timeline::CheckpointKind;
use crate::tree::{Delta, Entry, Kind};
use crate::workspace::{Look, Workspace};

impl Workspace {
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
