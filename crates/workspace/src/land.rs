//! Landing: leaving the user's checkout as if the agent had worked there.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, listed, shown};
use crate::git::Git;
use crate::git_dir::{OPERATION_FILES, OPERATION_FOLDERS};
use crate::history::scaffold;
use crate::index::Index;
use crate::join::{Joined, Joiner};
use crate::journal::{Journal, Move};
use crate::merge::Sides;
use crate::repository::{GitDir, Head};
use crate::state::{Met, Pair, plain};
use crate::timeline::{Checkpoint, CheckpointKind, GitState};
use crate::workspace::{Look, Workspace};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Landed {
    pub branch: String,
    pub commits: usize,
    pub files: usize,
    pub remarks: Vec<String>,
}

impl Workspace {
    /// Says why the work at a checkpoint cannot land now, if it cannot. It changes nothing.
    pub fn try_landing(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.plan_landing(checkpoint).map(drop)
    }

    /// Lands the work at a checkpoint, whole or not at all. The caller has taken it through the door.
    pub fn land(&self, checkpoint: &Checkpoint) -> Result<Landed> {
        let _one_at_a_time = Journal::lock(&self.dirs)?;
        let (mut journal, landed) = self.plan_landing(checkpoint)?;
        for (pair, step) in self.state().pairs.iter().zip(&journal.moves) {
            let ids: Vec<_> = step.to.iter().chain(&step.staged).cloned().collect();
            if step.changes_anything() {
                self.deliver(pair, &ids)?;
            }
        }
        let base = journal.base.clone();
        journal.run(&self.dirs, &self.store)?;
        self.state.lock().base = base;
        self.checkpoint(
            CheckpointKind::Land,
            &format!("landed on {}", landed.branch),
            Look::Hinted,
        )?;
        Ok(landed)
    }

    fn plan_landing(&self, checkpoint: &Checkpoint) -> Result<(Journal, Landed)> {
        self.refuse_here("land")?;
        let (state, snapshot) = (self.state(), self.snapshot_of(checkpoint)?);
        self.refuse_markers(checkpoint, &plain(&state.base.conflicts))?;
        let (mut base, mut moves) = (state.base.clone(), Vec::new());
        let mut landed = Landed {
            branch: state.base.repositories[0].onto.short_name().into(),
            ..Landed::default()
        };
        let mut conflicts = Vec::new();
        for (number, (pair, agent)) in state.pairs.iter().zip(&snapshot.repositories).enumerate() {
            moves.push(self.plan_move(
                number,
                pair,
                agent,
                &mut base.repositories[number],
                &mut conflicts,
            )?);
        }
        let foreign = self.foreign_submodules(&snapshot.repositories[0])?;
        let checkout = self.scan_checkout()?.entry.id;
        let sides = Sides {
            base: base.files,
            ours: (checkout, "checkout"),
            theirs: (checkpoint.tree, "session"),
        };
        let merge =
            self.merge_files(&sides, |path| !foreign.iter().any(|place| path.starts_with(place)))?;
        conflicts.extend(merge.conflicts);
        if !conflicts.is_empty() {
            conflicts.sort();
            conflicts.dedup();
            return Err(Error::Refused(format!(
                "the session's work conflicts with yours in {}, so nothing has changed\nhelp: `toprope sync {}` merges your work \
                 into the session; resolve the conflict there, and land again",
                listed(&conflicts),
                self.record.name
            )));
        }
        if let Some(to) = moves[0].to.as_deref().filter(|_| moves[0].to != moves[0].from.commit) {
            let count = ["rev-list", "--count", to, "--not"]
                .into_iter()
                .chain(moves[0].from.commit.as_deref());
            landed.commits = self.clean_repository()?.text(count)?.parse().unwrap_or_default();
        }
        landed.files = merge.deltas.iter().filter(|delta| !delta.is_only_folder()).count();
        let mut remark = |paths: &[PathBuf], text: &str| {
            landed.remarks.extend((!paths.is_empty()).then(|| format!("{}: {text}", listed(paths))))
        };
        remark(
            &merge.withheld,
            "your own secret stays, and the session's file of that name did not land",
        );
        remark(&foreign, "run `git submodule update --init` to get this submodule's files");
        remark(
            &self.stranded_refs()?,
            "not part of the session's HEAD, so still only in the session",
        );
        (base.files, base.conflicts) = (checkpoint.tree, Vec::new());
        let journal = Journal::new(
            &self.record.project,
            merge.deltas,
            moves,
            self.layout.state(),
            base,
            &self.record.name,
        );
        Ok((journal, landed))
    }

    /// Plans what happens to one of the user's repositories, and makes `met` what it will be afterwards.
    fn plan_move(
        &self,
        number: usize,
        pair: &Pair,
        agent: &GitState,
        met: &mut Met,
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
            && joiner.tree(Some(&staged))? == joiner.tree(Some(&was_staged))?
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
            .any(|name| is_operation(name.as_ref()) && pair.user.own.join(name).exists());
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

    pub(crate) fn refuse_here(&self, verb: &str) -> Result<()> {
        match self.record.here {
            true => Err(Error::Refused(format!(
                "session `{}` works in the checkout itself, so there is nothing to {verb}\nhelp: `git status` shows its work",
                self.record.name
            ))),
            false => Ok(()),
        }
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

    fn refuse_markers(&self, checkpoint: &Checkpoint, conflicts: &[PathBuf]) -> Result<()> {
        let mut marked = Vec::new();
        for path in conflicts {
            let text = self.text_of(self.store.entry(checkpoint.tree, path)?)?.unwrap_or_default();
            marked.extend(
                text.split(|byte| *byte == b'\n')
                    .any(|line| line.starts_with(b"<<<<<<< session"))
                    .then_some(path),
            );
        }
        match marked.is_empty() {
            true => Ok(()),
            false => Err(Error::Refused(format!(
                "the conflict in {} is not resolved\nhelp: have the agent resolve it with `toprope resume {1}`, or edit it in the folder of `toprope path {1}`",
                listed(&marked),
                self.record.name
            ))),
        }
    }

    /// Submodules that the agent added or filled. Their git directories are the agent's, and never leave.
    fn foreign_submodules(&self, root: &GitState) -> Result<Vec<PathBuf>> {
        let index = root
            .files
            .get(std::ffi::OsStr::new("index"))
            .map(|id| self.store.get(*id))
            .transpose()?;
        let mut links = index
            .and_then(|bytes| Index::parse(&bytes))
            .map(|index| index.gitlinks())
            .unwrap_or_default();
        let (pairs, tree) = (self.state().pairs, self.tree()?);
        links.retain(|link| {
            !pairs.iter().any(|pair| pair.place == *link)
                && tree.stat(link.join(".git")).is_ok_and(|found| found.is_some())
        });
        Ok(links)
    }

    /// The agent's branches and stash that hold commits which neither its `HEAD` nor the user has.
    pub(crate) fn stranded_refs(&self) -> Result<Vec<PathBuf>> {
        let (pair, head) = (&self.state().pairs[0], self.head()?);
        let is_users = |id: &str| {
            crate::store::Id::parse(id).and_then(|id| self.store.borrowed_size(id)).is_some()
        };
        let mut stranded = Vec::new();
        for (name, id) in pair.agent.refs_from_files()? {
            if (name.starts_with("refs/heads/") || name == "refs/stash")
                && Some(&id) != head.commit.as_ref()
                && !is_users(&id)
            {
                let both: Vec<_> = head.commit.iter().chain([&id]).cloned().collect();
                let is_merged = self
                    .bring_out(&both)
                    .and_then(|()| self.joiner()?.is_ancestor(Some(&id), head.commit.as_deref()));
                stranded.extend(
                    (!is_merged.unwrap_or(false)).then(|| {
                        name.trim_start_matches("refs/").trim_start_matches("heads/").into()
                    }),
                );
            }
        }
        Ok(stranded)
    }
}

/// Whether a path of a git directory means that a merge, rebase or the like is unfinished.
fn is_operation(path: &Path) -> bool {
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"]
        .iter()
        .chain(&OPERATION_FOLDERS)
        .any(|name| path.starts_with(name))
}

/// Applies `changes` to the index at `path`, which is a copy.
pub(crate) fn updated_index(git: &Git, path: &Path, changes: &[u8]) -> Result<()> {
    let git = git.clone().with("GIT_INDEX_FILE", path);
    if !path.exists() {
        git.run(["read-tree", "--empty"])?;
    }
    git.feed(["update-index", "-z", "--index-info"], changes).map(drop)
}
