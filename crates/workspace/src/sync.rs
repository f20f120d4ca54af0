//! Merging the user's checkout into a session, where any conflict can be resolved.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::folder::Folder;
use crate::index::{self, Index};
use crate::join::{Joined, Joiner};
use crate::land::{Meeting, updated_index};
use crate::merge::Sides;
use crate::pool::{Sharing, mirror_objects};
use crate::repository::{GitDir, Head};
use crate::rollback::set_head;
use crate::state::{AnyPath, Met, Pair, plain};
use crate::timeline::{CheckpointKind, GitState};
use crate::workspace::{Look, Workspace};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Synced {
    pub files: usize,
    /// Paths, as text to show.
    pub conflicts: Vec<String>,
    /// Whether a merge is left for the agent to commit.
    pub merging: bool,
    /// The checkpoint that undoes it.
    pub undo: String,
}

/// What one of the agent's repositories becomes.
struct Update {
    head: Head,
    index: Vec<u8>,
    merge_head: Option<String>,
}

impl Workspace {
    /// Nothing may write to the tree meanwhile.
    pub fn sync(&self) -> Result<Synced> {
        self.refuse_here("sync")?;
        self.scan_for_overwriting()?;
        let before = self.record_checkpoint(CheckpointKind::Before, "before the sync", true)?;
        let (state, snapshot) = (self.state(), self.snapshot_of(&before)?);
        let (mut base, mut updates, mut conflicts) = (state.base.clone(), Vec::new(), Vec::new());
        for meeting in Meeting::each(&state.pairs, &snapshot.repositories, &mut base.repositories) {
            if *meeting.agent != GitState::default()
                && GitDir::of(&self.record.project.join(&meeting.pair.place)).is_some()
            {
                updates.push((meeting.pair, self.plan_update(meeting, &mut conflicts)?));
            }
        }
        let checkout = self.scan_checkout()?.entry.id;
        let sides = Sides {
            base: base.files,
            ours: (before.tree, "session"),
            theirs: (checkout, "checkout"),
        };
        let merge = self.merge_files(&sides, |_| true)?;
        conflicts.extend(merge.conflicts);
        conflicts.sort();
        conflicts.dedup();

        self.change_files(&merge.deltas, None)?;
        updates.iter().try_for_each(|(pair, update)| self.carry_out(pair, update))?;
        let now = self.scan(Look::Exact)?;
        (base.files, base.checkout) = (checkout, checkout);
        base.conflicts.extend(conflicts.iter().cloned().map(AnyPath));
        self.change_state(|state| (state.base, state.accepted) = (base, now))?;
        self.record_checkpoint(
            CheckpointKind::Sync,
            &format!("synced with {}", self.origin().1.short_name()),
            true,
        )?;
        Ok(Synced {
            files: merge.deltas.iter().filter(|delta| !delta.is_only_folder()).count(),
            conflicts: conflicts.iter().map(|path| crate::error::shown(path)).collect(),
            merging: updates.iter().any(|(_, update)| update.merge_head.is_some()),
            undo: before.id,
        })
    }

    fn plan_update(
        &self,
        Meeting { number, pair, agent, met }: Meeting,
        conflicts: &mut Vec<PathBuf>,
    ) -> Result<Update> {
        let (joiner, user) = (self.joiner()?, pair.user.head()?);
        let (staged, users_staged) =
            (self.staged_by_agent(pair, agent)?, self.staged_by_user(pair, &user)?);
        let (tip, onto) = (agent.head.commit.as_deref(), user.commit.as_deref());
        let joined = match (
            joiner.join(met.onto.commit.as_deref(), met.commit.as_deref(), tip, onto)?,
            tip.zip(onto),
        ) {
            (Joined::At(commit), _) if joiner.is_ancestor(onto, commit.as_deref())? => {
                Joined::At(commit)
            }

            (_, Some((tip, onto))) => {
                joiner.merge(tip, onto, &format!("Merge {} into the session", user.short_name()))?
            }
            (_, None) => Joined::At(onto.or(tip).map(str::to_owned)),
        };
        let merged = joiner.merge_trees(
            Some(&self.staged_at_base(number, pair, met)?),
            Some(&staged),
            Some(&users_staged),
        )?;
        conflicts.extend(merged.conflicts().iter().map(|path| pair.place.join(path)));
        let mut changes = joiner.index_changes(&staged, &merged.tree)?;
        for path in merged.conflicts() {
            changes.extend(
                [format!("0 {:040}\t", 0).as_bytes(), path.as_os_str().as_encoded_bytes(), b"\0"]
                    .concat(),
            );
        }
        changes.extend(merged.stages.iter().flat_map(|stage| [stage, &b"\0"[..]].concat()));
        let (commit, merge_head) = match joined {
            Joined::At(commit) => (commit, None),
            _ => (agent.head.commit.clone(), user.commit.clone()),
        };
        let index = self.changed_index(&joiner, pair, &changes)?;
        *met = Met { commit: user.commit.clone(), onto: user, index: Some(users_staged) };
        Ok(Update { head: Head { commit, ..agent.head.clone() }, index, merge_head })
    }

    fn changed_index(&self, joiner: &Joiner, pair: &Pair, changes: &[u8]) -> Result<Vec<u8>> {
        let scratch = self.scratch()?;
        let (folder, path) = (GitDir::alone(scratch.path().into()), scratch.path().join("index"));
        index::copy(&pair.agent, &folder.open()?, "index")?;

        updated_index(&joiner.git, &path, changes)?;
        let mut hidden = Index::read(&folder);
        match hidden
            .as_mut()
            .is_some_and(|index| index.overlook(&pair.within(&plain(&self.state().withheld)), true))
        {
            true => hidden.map_or(Ok(Vec::new()), Index::bytes),
            false => fs::read(&path),
        }
        .to("read", &path)
    }

    fn carry_out(&self, pair: &Pair, update: &Update) -> Result<()> {
        let (git, clean) = (pair.agent.open()?, self.clean_objects()?);
        let write = || {
            mirror_objects(
                &Folder::open(&clean)?,
                &git.make_folders("objects")?,
                Sharing::Copy,
                |_, _| true,
            )?;

            git.write("index", &update.index)?;
            if let Some(commit) = &update.merge_head {
                git.write("MERGE_MSG", b"Merge the checkout into the session\n")?;
                git.write("MERGE_HEAD", format!("{commit}\n").as_bytes())?;
            }
            std::io::Result::Ok(())
        };
        write().to("write to", &pair.agent.own)?;
        set_head(&pair.agent, &update.head)
    }
}
