//! Carrying the index across.

use std::io::{self, Write};

use super::{Exchange, stamps};
use crate::error::{Context, Result, listed};
use crate::folder::{Folder, set_times};
use crate::index::Index;
use crate::repository::GitDir;
use crate::stamp::Stamp;
use crate::state::{Pair, plain};

impl Exchange<'_> {
    pub(super) fn index(&mut self, agent_committed: bool) -> Result<()> {
        let Pair { user, agent, .. } = self.pair;
        let (users_stamp, agents_stamp) = (stamps(user).index, stamps(agent).index);
        if (users_stamp, agents_stamp) == (self.agreed.user.index, self.agreed.agent.index) {
            return Ok(());
        }
        let (users, agents) = (Index::read(user), Index::read(agent).filter(Index::is_sound));
        let old = match self.agreed.index {
            Some(digest) => Some(digest),
            None => self.first_index()?.map(|index| index.digest()),
        };
        let (ours, theirs) =
            (users.as_ref().map(Index::digest), agents.as_ref().map(Index::digest));
        let hidden = self.pair.within(&plain(&self.workspace.state().withheld));
        let mut stamps = (users_stamp, agents_stamp);
        match (users, agents) {
            _ if ours == theirs => self.agreed.index = ours,
            (users, Some(mut index)) if theirs != old && (ours == old || agent_committed) => {
                // The user's git would obey the configuration of a repository that the agent made, were it a submodule.
                let pairs = self.workspace.state().pairs;
                let is_agents = |link: &std::path::PathBuf| {
                    let place = self.pair.place.join(link);
                    !pairs.iter().any(|pair| pair.place == place)
                        && !users.as_ref().is_some_and(|users| users.gitlinks().contains(link))
                };
                let foreign: Vec<_> = index.gitlinks().into_iter().filter(is_agents).collect();
                self.remarks.extend((!foreign.is_empty()).then(|| format!("{}: a new submodule is left out of your index; look at its `.git` before you add it", listed(&foreign))));
                index.strip(&foreign);
                index.overlook(&hidden, false);
                self.hand_over(&index.blobs_not_in(users.as_ref()))?;
                let digest = index.digest();
                let Some(written) = replace_index(user, index, agent, users_stamp)? else {
                    return Ok(());
                };
                (stamps.0, self.agreed.index) = (Some(written), Some(digest));
            }
            (Some(mut index), _) if ours != old || theirs.is_none() => {
                self.workspace.store.borrow_from(user)?;
                index.overlook(&hidden, true);
                let Some(written) = replace_index(agent, index, user, agents_stamp)? else {
                    return Ok(());
                };
                (stamps.1, self.agreed.index) = (Some(written), ours);
            }
            _ => {}
        }
        (self.agreed.user.index, self.agreed.agent.index) = stamps;
        Ok(())
    }

    fn first_index(&self) -> Result<Option<Index>> {
        let start = self.workspace.snapshot_of(&self.workspace.find_checkpoint("0")?)?;
        let id = start.repositories[self.number].files.get(std::ffi::OsStr::new("index"));
        Ok(id
            .map(|id| self.workspace.store.get(*id))
            .transpose()?
            .and_then(|bytes| Index::parse(&bytes)))
    }
}

/// Replaces an index under git's own lock, unless that is taken or the index is no longer `expected`.
fn replace_index(
    git: &GitDir,
    index: Index,
    source: &GitDir,
    expected: Option<Stamp>,
) -> Result<Option<Stamp>> {
    let (folder, source): (Folder, Folder) = (git.open()?, source.open()?);
    let mut lock = match folder.create_file("index.lock", 0o666) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
        other => other.to("lock the index in", &git.own)?,
    };
    let write = || {
        if stamps(git).index != expected {
            return folder.remove("index.lock").map(|()| None);
        }
        lock.write_all(&index.bytes()?)?;
        source.stat("index")?.map(|stat| set_times(&lock, &stat)).transpose()?;
        rustix::fs::renameat(&folder, "index.lock", &folder, "index")?;
        Ok(Some(Stamp::of(&rustix::fs::fstat(&lock)?)))
    };
    write().inspect_err(|_| drop(folder.remove("index.lock"))).to("write the index in", &git.own)
}
