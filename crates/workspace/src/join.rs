//! Joining the agent's commits and staged changes with the user's, in the clean repository.

use std::path::PathBuf;

use gix::bstr::ByteSlice;

use crate::error::Result;
use crate::git::{Git, line};
use crate::history::{EMPTY_TREE, scaffold, write_commit};
use crate::index::as_path;

/// A merge of trees. With conflicts, `tree` holds markers.
pub(crate) struct Merged {
    pub tree: String,
    /// Lines for `git update-index --index-info`, one for each side of each conflict.
    pub stages: Vec<Vec<u8>>,
}

impl Merged {
    pub fn conflicts(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self
            .stages
            .iter()
            .filter_map(|stage| Some(as_path(stage.split_once_str("\t")?.1).to_owned()))
            .collect();
        paths.dedup();
        paths
    }
}

pub(crate) enum Joined {
    /// The commit that holds both sides' work.
    At(Option<String>),
    Conflict(Vec<PathBuf>),
    /// The agent dropped or rewrote commits that are the user's.
    Rewritten,
}

pub(crate) struct Joiner {
    pub git: Git,
    /// The author and committer of a merge commit, as git writes them.
    pub identity: String,
}

impl Joiner {
    /// No commit at all is the ancestor of every commit.
    pub fn is_ancestor(&self, old: Option<&str>, new: Option<&str>) -> Result<bool> {
        match (old, new) {
            _ if old == new => Ok(true),
            (Some(old), Some(new)) => {
                Ok(self.git.attempt(["merge-base", "--is-ancestor", old, new], &[])?.0)
            }
            _ => Ok(old.is_none()),
        }
    }

    /// Puts the agent's commits from `base` to `tip` after the user's `onto`. `start` is the user's own last commit in `base`.
    pub fn join(
        &self,
        start: Option<&str>,
        base: Option<&str>,
        tip: Option<&str>,
        onto: Option<&str>,
    ) -> Result<Joined> {
        let at = |commit: Option<&str>| Ok(Joined::At(commit.map(str::to_owned)));
        if tip == base || tip == onto {
            return at(onto);
        }
        if !self.is_ancestor(base, tip)? {
            // It may amend what it has landed, until the user builds on that.
            let is_own = onto == base && tip.is_some() && self.is_ancestor(start, tip)?;
            return if is_own { at(tip) } else { Ok(Joined::Rewritten) };
        }
        let (Some(tip), Some(onto)) = (tip, onto) else { return at(tip) };
        if self.is_ancestor(base, Some(onto))? && self.is_ancestor(Some(onto), Some(tip))? {
            return at(Some(tip));
        }
        let listed = self.git.text(
            ["rev-list", "--reverse", "--topo-order", "--parents", tip, "--not", onto]
                .into_iter()
                .chain(base),
        )?;
        let commits: Vec<Vec<_>> = listed.lines().map(|line| line.split(' ').collect()).collect();
        if commits.iter().any(|commit| commit.len() > 2) {
            return self.merge(onto, tip, "Merge the work of a toprope session");
        }
        let mut head = onto.to_owned();
        for commit in commits {
            let merged = self.merge_trees(commit.get(1).copied(), Some(&head), Some(commit[0]))?;
            if !merged.stages.is_empty() {
                return Ok(Joined::Conflict(merged.conflicts()));
            }
            // A commit whose change the user has made too is left out, as `git rebase` does.
            if merged.tree != self.tree(Some(&head))?
                || self.tree(commit.get(1).copied())? == self.tree(Some(commit[0]))?
            {
                head =
                    write_commit(&self.git, &merged.tree, &[&head], &self.authorship(commit[0])?)?;
            }
        }
        at(Some(&head))
    }

    pub fn merge(&self, ours: &str, theirs: &str, message: &str) -> Result<Joined> {
        let merged = self.merge_commits(ours, theirs)?;
        if !merged.stages.is_empty() {
            return Ok(Joined::Conflict(merged.conflicts()));
        }
        Ok(Joined::At(Some(self.commit(&merged.tree, &[ours, theirs], message)?)))
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let rest = format!("author {0}\ncommitter {0}\n\n{1}\n", self.identity, message.trim_end());
        write_commit(&self.git, tree, parents, rest.as_bytes())
    }

    /// A commit's author, committer and message. Its signature would not fit another parent.
    fn authorship(&self, commit: &str) -> Result<Vec<u8>> {
        let object = self.git.run(["cat-file", "commit", commit])?;
        let (head, message) = object.split_once_str("\n\n").unwrap_or((&object, &[]));
        let kept = head.lines().filter(|line| {
            ["author ", "committer ", "encoding "].iter().any(|key| line.starts_with_str(key))
        });
        Ok(kept.flat_map(|line| [line, b"\n"]).chain([b"\n", message]).collect::<Vec<_>>().concat())
    }

    pub fn tree(&self, commit: Option<&str>) -> Result<String> {
        commit.map_or(Ok(EMPTY_TREE.into()), |commit| {
            self.git.text(["rev-parse", &format!("{commit}^{{tree}}")])
        })
    }

    /// Merges the trees of two commits from that of a third, whatever their history.
    pub fn merge_trees(
        &self,
        base: Option<&str>,
        ours: Option<&str>,
        theirs: Option<&str>,
    ) -> Result<Merged> {
        let names =
            [base, ours, theirs].map(|commit| format!("{}^{{tree}}", commit.unwrap_or(EMPTY_TREE)));
        let trees =
            self.git.text(["rev-parse"].into_iter().chain(names.iter().map(String::as_str)))?;
        let mut trees = trees.lines().map(str::to_owned);
        let [base, ours, theirs] = [(); 3].map(|()| trees.next().unwrap_or_default());
        if base == ours || base == theirs || ours == theirs {
            return Ok(Merged {
                tree: if base == ours { theirs } else { ours },
                stages: Vec::new(),
            });
        }
        let base = scaffold(&self.git, &base, &[])?;
        self.merge_commits(
            &scaffold(&self.git, &ours, &[&base])?,
            &scaffold(&self.git, &theirs, &[&base])?,
        )
    }

    pub fn merge_commits(&self, ours: &str, theirs: &str) -> Result<Merged> {
        let arguments = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--no-messages",
            "--allow-unrelated-histories",
            ours,
            theirs,
        ];
        let (is_clean, output) = self.git.attempt(arguments, &[])?;
        let mut fields = output.split(|byte| *byte == 0).filter(|field| !field.is_empty());
        let merged = Merged {
            tree: line(fields.next().unwrap_or_default()),
            stages: fields.map(<[u8]>::to_vec).collect(),
        };
        if !is_clean && merged.stages.is_empty() {
            return Err(crate::Error::Refused(
                "git cannot merge these histories by itself\nhelp: merge them inside the session"
                    .into(),
            ));
        }
        Ok(merged)
    }

    /// Input for `git update-index -z --index-info` that turns the entries of one tree into those of another.
    pub fn index_changes(&self, from: &str, to: &str) -> Result<Vec<u8>> {
        let changes = raw_changes(&self.git.run([
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
            from,
            to,
        ])?);
        let line = |change: &RawChange| {
            [
                format!("{} {}\t", change.mode, change.id).as_bytes(),
                change.path.as_os_str().as_encoded_bytes(),
                b"\0",
            ]
            .concat()
        };
        Ok(changes.iter().flat_map(line).collect())
    }
}

/// What a commit leaves at a path. A removal has mode `000000`.
pub(crate) struct RawChange {
    pub mode: String,
    pub id: String,
    pub path: PathBuf,
}

/// Reads git's raw diff format, with `-z`, for merges too.
pub(crate) fn raw_changes(output: &[u8]) -> Vec<RawChange> {
    let (mut fields, mut changes) = (output.split(|byte| *byte == 0), Vec::new());
    while let Some(field) = fields.next() {
        let field = line(field.trim_start());
        let parents = field.bytes().take_while(|byte| *byte == b':').count();
        let words: Vec<_> = field[parents..].split(' ').collect();
        if let Some((mode, id)) =
            words.get(parents).zip(words.get(2 * parents + 1)).filter(|_| parents > 0)
        {
            changes.extend(fields.next().map(|path| RawChange {
                mode: (*mode).into(),
                id: (*id).into(),
                path: as_path(path).into(),
            }));
        }
    }
    changes
}
