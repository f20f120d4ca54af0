//! Planning what a landing does to each repository: its branch and its index.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result, shown};
use crate::git_dir::{OPERATION_FILES, OPERATION_FOLDERS};
use crate::history::scaffold;
use crate::join::{Joined, Joiner};
use crate::journal::Move;
use crate::repository::{GitDir, Head};
use crate::state::{Met, Pair};
use crate::timeline::GitState;
use crate::workspace::Workspace;

/// One repository as a landing or a sync finds it.
pub(crate) struct Meeting<'a, 'm> {
    /// Its place in the session's list; the project's own is 0.
    pub number: usize,
    pub pair: &'a Pair,
    pub agent: &'a GitState,
    pub met: &'m mut Met,
}

impl<'a, 'm> Meeting<'a, 'm> {
    pub fn each(
        pairs: &'a [Pair],
        agents: &'a [GitState],
        met: &'m mut [Met],
    ) -> impl Iterator<Item = Self> {
        let all = pairs.iter().zip(agents).zip(met).enumerate();
        all.map(|(number, ((pair, agent), met))| Self { number, pair, agent, met })
    }
}

impl Workspace {
    /// Plans what happens to one of the user's repositories, and makes `met` what it will be afterwards.
    pub(super) fn plan_move(
        &self,
        Meeting { number, pair, agent, met }: Meeting,
        conflicts: &mut Vec<PathBuf>,
    ) -> Result<Move> {
        let place = self.record.project.join(&pair.place);
        let is_gone =
            *agent == GitState::default() || GitDir::of(&place).as_ref() != Some(&pair.user);
        if is_gone && number == 0 {
            return Err(Error::Refused(format!(
                "the repository of `{}` or of the session is gone\nhelp: `toprope path` shows where the session's files are",
                shown(&place)
            )));
        }
        let from = if is_gone { Head::default() } else { pair.user.head()? };
        let mut step = Move::none(pair.user.clone(), from.clone());
        if is_gone {
            return Ok(step);
        }
        if number == 0 {
            self.refuse_other_branch(&from, &met.onto)?;
        }
        let (joiner, staged) = (self.joiner()?, self.staged_by_agent(pair, agent)?);
        let was_staged = self.staged_at_base(number, pair, met)?;
        let tip = agent.head.commit.as_deref();
        if tip == met.commit.as_deref()
            && (staged == was_staged
                || joiner.tree(Some(&staged))? == joiner.tree(Some(&was_staged))?)
        {
            return Ok(step);
        }
        let users_staged = self.staged_by_user(pair, &from)?;
        let (start, base, onto) =
            (met.onto.commit.as_deref(), met.commit.as_deref(), from.commit.as_deref());
        let is_free = number > 0 && from.branch.is_none() && onto == base;
        match if is_free {
            Joined::At(agent.head.commit.clone())
        } else {
            joiner.join(start, base, tip, onto)?
        } {
            Joined::At(commit) => step.to = commit,
            Joined::Conflict(paths) => {
                conflicts.extend(paths.iter().map(|path| pair.place.join(path)))
            }
            Joined::Rewritten => {
                return Err(Error::Refused(format!(
                    "the session rewrote or dropped commits of {}, and landing would lose them\nhelp: `toprope sync {}` merges them back \
                     in; then land again",
                    from.short_name(),
                    self.record.name
                )));
            }
        }
        let merged = joiner.merge_trees(Some(&was_staged), Some(&users_staged), Some(&staged))?;
        conflicts.extend(merged.conflicts().iter().map(|path| pair.place.join(path)));
        step.index_changes = joiner.index_changes(&users_staged, &merged.tree)?;
        step.staged = Some(scaffold(&joiner.git, &merged.tree, step.to.as_deref().as_slice())?);
        (met.commit, met.index) = (agent.head.commit.clone(), Some(staged));
        Ok(step)
    }

    pub(crate) fn staged_by_agent(&self, pair: &Pair, agent: &GitState) -> Result<String> {
        let is_busy = agent.files.keys().any(|name| is_operation(Path::new(name)));
        (!is_busy).then(|| self.commit_staged(pair, agent)).transpose()?.flatten().ok_or_else(|| {
            Error::Refused(format!(
                "a merge or rebase is under way in the session\nhelp: resolve it and commit, with `toprope resume {0}` or `toprope exec {0} -- git …`",
                self.record.name
            ))
        })
    }

    pub(crate) fn staged_by_user(&self, pair: &Pair, head: &Head) -> Result<String> {
        let is_busy = OPERATION_FILES
            .iter()
            .chain(&OPERATION_FOLDERS)
            .any(|name| is_operation(name.as_ref()) && pair.user.has_mark(name));
        (!is_busy)
            .then(|| self.commit_users_staged(pair, head.commit.as_deref()))
            .transpose()?
            .flatten()
            .ok_or_else(|| {
                let place = self.record.project.join(&pair.place);
                Error::Refused(format!(
                    "a merge or rebase is under way in `{}`\nhelp: finish or abort it first",
                    shown(&place)
                ))
            })
    }

    /// A commit of what was staged when the session and the checkout last met.
    pub(crate) fn staged_at_base(&self, number: usize, pair: &Pair, met: &Met) -> Result<String> {
        if let Some(commit) = &met.index {
            return Ok(commit.clone());
        }
        let start = self.snapshot_of(&self.find_checkpoint("0")?)?;
        match self.commit_staged(pair, &start.repositories[number])? {
            Some(commit) => Ok(commit),
            None => self.joiner().and_then(|joiner| {
                scaffold(&joiner.git, &joiner.tree(met.commit.as_deref())?, &[])
            }),
        }
    }

    pub(crate) fn joiner(&self) -> Result<Joiner> {
        let config = self.config()?;
        let part = |key, default: &str| {
            config.get("user", key).unwrap_or(default).replace(['<', '>', '\n'], "")
        };
        let now = jiff::Timestamp::now().as_second();
        let identity = format!(
            "{} <{}> {now} +0000",
            part("name", "toprope"),
            part("email", "toprope@localhost")
        );
        Ok(Joiner { git: self.clean_repository()?, identity })
    }

    fn refuse_other_branch(&self, now: &Head, then: &Head) -> Result<()> {
        if now.branch == then.branch {
            return Ok(());
        }
        let back = match &then.branch {
            Some(_) => then.short_name().to_owned(),
            None => format!("--detach {}", then.commit.as_deref().unwrap_or_default()),
        };
        Err(Error::Refused(format!(
            "the session started on {}, and your checkout is now on {}\nhelp: `git switch {back}`, or move the session here with `toprope sync {}`",
            then.short_name(),
            now.short_name(),
            self.record.name
        )))
    }
}

/// Whether a path of a git directory means that a merge, rebase or the like is unfinished.
fn is_operation(path: &Path) -> bool {
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"]
        .iter()
        .chain(&OPERATION_FOLDERS)
        .any(|name| path.starts_with(name))
}
