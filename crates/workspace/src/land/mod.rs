//! Landing: leaving the user's checkout as if the agent had worked there.

mod commits;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::commits::Meeting;
use crate::error::{Error, Result, listed};
use crate::git::Git;
use crate::index::Index;
use crate::journal::Journal;
use crate::merge::Sides;
use crate::state::plain;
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
        self.change_state(|state| state.base = base)?;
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
        for meeting in Meeting::each(&state.pairs, &snapshot.repositories, &mut base.repositories) {
            moves.push(self.plan_move(meeting, &mut conflicts)?);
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

    pub(crate) fn refuse_here(&self, verb: &str) -> Result<()> {
        match self.record.here {
            true => Err(Error::Refused(format!(
                "session `{}` works in the checkout itself, so there is nothing to {verb}\nhelp: `git status` shows its work",
                self.record.name
            ))),
            false => Ok(()),
        }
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
}

/// Applies `changes` to the index at `path`, which is a copy.
pub(crate) fn updated_index(git: &Git, path: &Path, changes: &[u8]) -> Result<()> {
    let git = git.clone().with("GIT_INDEX_FILE", path);
    if !path.exists() {
        git.run(["read-tree", "--empty"])?;
    }
    git.feed(["update-index", "-z", "--index-info"], changes).map(drop)
}
