//! The stash, whose entries are the log of one ref. A reftable has no file for it, so there git is asked.

use std::fs;

use gix::bstr::ByteSlice;

use crate::error::{Context, Result};
use crate::git::Git;
use crate::repository::{GitDir, commit_id, no_id};

pub(crate) const REF: &str = "refs/stash";
const LOG: &str = "logs/refs/stash";

/// The text of the log, oldest entry first.
#[derive(Default)]
pub(crate) struct Stash(Vec<u8>);

impl Stash {
    pub fn of_agent(git: &GitDir) -> Self {
        Self(git.open().ok().and_then(|git| git.read(LOG).ok()?).unwrap_or_default())
    }

    pub fn of_user(git: &GitDir) -> Result<Self> {
        if !git.uses_reftable() {
            return Ok(Self(fs::read(git.common.join(LOG)).unwrap_or_default()));
        }
        let format = "--format=%H %gn <%ge> %ct +0000%x09%gs";
        let arguments = ["log", "-g", "--no-show-signature", "--ignore-missing", format, REF, "--"];
        let listed = Git::of_user(git).run(arguments)?;
        let (mut log, mut previous) = (Vec::new(), no_id());
        for line in listed.lines().rev() {
            log.extend([previous.as_bytes(), b" ", line, b"\n"].concat());
            previous = line.get(..40).and_then(commit_id).unwrap_or(previous);
        }
        Ok(Self(log))
    }

    /// Each entry's commit, and its line.
    fn entries(&self) -> impl Iterator<Item = (String, &[u8])> {
        self.0
            .lines_with_terminator()
            .filter_map(|line| Some((commit_id(line.get(41..81)?)?, line)))
    }

    pub fn commits(&self) -> Vec<String> {
        self.entries().map(|(id, _)| id).collect()
    }

    /// Writes the log of a repository that keeps its refs in files.
    pub fn write(&self, git: &GitDir) -> Result<()> {
        let lines: Vec<_> = self.entries().map(|(_, line)| line).collect();
        if lines.is_empty() {
            return Ok(());
        }
        git.open_common()?.write(LOG, &lines.concat()).to("write to", &git.common)
    }

    /// Has the user's git add the entries that it lacks, and only then drop those that are gone.
    pub fn replay(&self, user: &GitDir) -> Result<()> {
        let (git, had, kept) = (Git::of_user(user), Self::of_user(user)?.commits(), self.commits());
        for (id, line) in self.entries().filter(|(id, _)| !had.contains(id)) {
            let message = line.split_once_str("\t").map(|(_, message)| message.trim());
            let message = message.filter(|text| !text.is_empty()).unwrap_or(b"stash");
            let message = message.to_str_lossy().replace('\0', "");
            git.run(["update-ref", "--create-reflog", "-m", &message, REF, &id])?;
        }
        let all = Self::of_user(user)?.commits();
        for (number, id) in all.iter().rev().enumerate().rev() {
            if had.contains(id) && !kept.contains(id) {
                let entry = format!("{REF}@{{{number}}}");
                git.run(["reflog", "delete", "--updateref", "--rewrite", &entry])?;
            }
        }
        Ok(())
    }
}
