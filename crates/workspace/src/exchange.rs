//! With `--here`, keeping the agent's git directory and the user's in step.
//!
//! The agent never sees the user's git directory, so no hook or configuration can get into it. What does
//! cross is data: objects, refs, `HEAD` and the index. Where both sides changed a thing, the user's stands.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result, listed};
use crate::folder::{Folder, set_times};
use crate::git::Git;
use crate::git_dir::{OPERATION_FILES, OPERATION_FOLDERS, copy_operation};
use crate::index::Index;
use crate::repository::{GitDir, Head, Refs, commit_id};
use crate::rollback::{set_head, set_ref};
use crate::stamp::Stamp;
use crate::state::{self, Layout, Pair, plain};
use crate::workspace::Workspace;

const FILE: &str = "agreed";
const SHARED_REFS: [&str; 5] =
    ["refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", "refs/stash"];
const STASH_LOG: &str = "logs/refs/stash";

/// What both sides had after the last exchange.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agreed {
    pub head: Head,
    refs: Refs,
    /// A digest of what was staged, unless it is still what the first checkpoint holds.
    index: Option<u64>,
    user: Stamps,
    agent: Stamps,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamps {
    index: Option<Stamp>,
    operation: Vec<Option<Stamp>>,
}

impl Agreed {
    pub fn new(head: Head, refs: Refs, user: Stamps) -> Self {
        Self { head, refs, index: None, user, agent: Stamps::default() }
    }

    pub fn with_stamps_of(self, pair: &Pair) -> Self {
        Self { agent: stamps(&pair.agent), ..self }
    }
}

pub(crate) fn stamps(git: &GitDir) -> Stamps {
    let Ok(folder) = git.open() else { return Stamps::default() };
    let stamp = |name: &&str| folder.stat(name).ok().flatten().map(|stat| Stamp::of(&stat));
    Stamps {
        index: stamp(&"index"),
        operation: OPERATION_FILES.iter().chain(&OPERATION_FOLDERS).map(stamp).collect(),
    }
}

pub(crate) fn save(layout: &Layout, agreements: &[Agreed]) -> Result<()> {
    state::save(&layout.join(FILE), &agreements)
}

impl Workspace {
    /// Carries what each side did in git to the other, and gives remarks for the user. A private session has nothing to carry.
    pub fn exchange(&self) -> Result<Vec<String>> {
        let (_one_at_a_time, mut remarks) = (self.exchanging.lock(), Vec::new());
        let mut agreements: Vec<Agreed> = self
            .record
            .here
            .then(|| state::load(&self.layout.join(FILE)))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        let before = agreements.clone();
        let outcome = self.state().pairs.iter().zip(&mut agreements).enumerate().try_for_each(
            |(number, (pair, agreed))| {
                let is_busy = |git: &GitDir| git.own.join("index.lock").exists();
                if pair.agent.open().is_err() || !pair.user.own.exists() || is_busy(&pair.user) {
                    return Ok(());
                }
                let mut exchange =
                    Exchange { workspace: self, number, pair, agreed, remarks: &mut remarks };
                let agent_committed = exchange.refs()?;
                exchange.index(agent_committed)?;
                exchange.operation()
            },
        );
        if agreements != before {
            save(&self.layout, &agreements)?;
        }
        outcome.map(|()| remarks)
    }

    /// Changes when either side does almost anything in git, and costs next to nothing.
    pub fn git_activity(&self) -> u64 {
        const SIGNS: [&str; 8] = [
            "HEAD",
            "index",
            "logs/HEAD",
            "FETCH_HEAD",
            "packed-refs",
            "refs",
            "refs/heads",
            "refs/tags",
        ];
        let mut hasher = std::hash::DefaultHasher::new();
        for pair in &self.state.lock().pairs {
            for git in
                [Some(&pair.agent), self.record.here.then_some(&pair.user)].into_iter().flatten()
            {
                SIGNS
                    .map(|name| {
                        rustix::fs::lstat(git.own.join(name)).ok().map(|stat| Stamp::of(&stat))
                    })
                    .hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Whether the agent has commits that the user's repository still lacks.
    pub(crate) fn has_uncarried_commits(&self) -> Result<bool> {
        let agreements: Vec<Agreed> = state::load(&self.layout.join(FILE))?.unwrap_or_default();
        let is_ahead = |(pair, agreed): (&Pair, &Agreed)| {
            pair.agent
                .head_from_files()
                .is_ok_and(|head| head.commit.is_some() && head.commit != agreed.head.commit)
        };
        Ok(self.state().pairs.iter().zip(&agreements).any(is_ahead))
    }
}

struct Exchange<'a> {
    workspace: &'a Workspace,
    number: usize,
    pair: &'a Pair,
    agreed: &'a mut Agreed,
    remarks: &'a mut Vec<String>,
}

impl Exchange<'_> {
    fn hand_over(&self, ids: &[String]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.workspace.bring_out_of(self.pair, ids)?;
        self.workspace.deliver(self.pair, ids)
    }

    /// Says whether the agent moved `HEAD`.
    fn refs(&mut self) -> Result<bool> {
        let Pair { user, agent, .. } = self.pair;
        let (users_head, users, agents_head, agents) =
            (user.head()?, user.refs()?, agent.head_from_files()?, agent.refs_from_files()?);
        // A wrecked git directory is no request to delete the user's branches.
        if agents_head == Head::default() || (agents.is_empty() && !self.agreed.refs.is_empty()) {
            return Ok(false);
        }
        let (mut inward, mut outward) = (Vec::new(), Vec::new());
        for name in users
            .keys()
            .chain(agents.keys())
            .chain(self.agreed.refs.keys())
            .collect::<BTreeSet<_>>()
        {
            let (old, ours, theirs) =
                (self.agreed.refs.get(name), users.get(name), agents.get(name));
            let is_shared = SHARED_REFS.iter().any(|start| name.starts_with(start));
            let rescued = || {
                format!("refs/toprope/{}/{}", self.workspace.record.name, &name["refs/".len()..])
            };
            if ours != theirs && ours != old {
                inward.push((name.clone(), ours));
                if theirs != old
                    && theirs.is_some()
                    && is_shared
                    && !name.starts_with("refs/remotes/")
                {
                    self.remarks.push(format!(
                        "you and the agent both moved {name}; the agent's commit is kept as {}",
                        rescued()
                    ));
                    outward.push((rescued(), theirs, users.get(&rescued())));
                }
            } else if ours != theirs && is_shared {
                // Git forgets a deleted ref's log, so what it named is kept under another name.
                if theirs.is_none() && !name.starts_with("refs/remotes/") {
                    outward.push((rescued(), ours, users.get(&rescued())));
                }
                outward.push((name.clone(), theirs, ours));
            }
        }
        let moves_head = agents_head.text() != self.agreed.head.text()
            && users_head.text() == self.agreed.head.text();
        let stash = outward
            .iter()
            .any(|(name, ..)| name == "refs/stash")
            .then(|| stash_log(agent))
            .unwrap_or_default();
        let tips = outward
            .iter()
            .filter_map(|(_, new, _)| new.cloned())
            .chain(agents_head.commit.clone().filter(|_| moves_head));
        self.hand_over(&tips.chain(stash.iter().map(|(id, _)| id.clone())).collect::<Vec<_>>())?;

        let (git, reason) =
            (Git::of_user(user), format!("toprope session {}", self.workspace.record.name));
        if !outward.is_empty() {
            let id = |id: &Option<&String>| id.cloned().unwrap_or_else(|| "0".repeat(40));
            let lines: String = outward
                .iter()
                .map(|(name, new, old)| format!("update {name} {} {}\n", id(new), id(old)))
                .collect();
            git.feed(["update-ref", "-m", &reason, "--stdin"], lines.as_bytes())?;
        }
        if !stash.is_empty() && !user.uses_reftable() {
            let lines: Vec<_> = stash.into_iter().flat_map(|(_, line)| line).collect();
            user.open_common()?.write(STASH_LOG, &lines).to("write to", &user.common)?;
        }
        match (&agents_head.branch, &agents_head.commit) {
            (Some(branch), _) if moves_head && branch.starts_with("refs/heads/") => {
                drop(git.run(["symbolic-ref", "-m", &reason, "HEAD", branch])?)
            }
            (None, Some(commit)) if moves_head => {
                drop(git.run(["update-ref", "--no-deref", "-m", &reason, "HEAD", commit])?)
            }
            _ => {}
        }
        let takes_head =
            users_head.text() != self.agreed.head.text() && users_head.text() != agents_head.text();
        if !inward.is_empty() || takes_head {
            self.workspace.store.borrow_from(user)?;
        }
        inward.iter().try_for_each(|(name, id)| set_ref(agent, name, id.map(String::as_str)))?;
        if inward.iter().any(|(name, _)| name == "refs/stash") {
            let log = fs::read(user.common.join(STASH_LOG)).unwrap_or_default();
            agent.open()?.write(STASH_LOG, &log).to("write to", &agent.own)?;
        }
        takes_head.then(|| set_head(agent, &users_head)).transpose()?;

        let agent_committed = agents_head.commit != self.agreed.head.commit
            && users_head.commit == self.agreed.head.commit;
        let mut refs = users.clone();
        for (name, new, _) in outward.iter().filter(|(name, ..)| !name.starts_with("refs/toprope/"))
        {
            match new {
                Some(id) => refs.insert(name.clone(), (*id).clone()),
                None => refs.remove(name),
            };
        }
        let head = if moves_head { agents_head } else { users_head };
        let commit =
            head.branch.as_ref().map_or(head.commit.clone(), |branch| refs.get(branch).cloned());
        (self.agreed.refs, self.agreed.head) = (refs, Head { commit, ..head });
        Ok(agent_committed)
    }

    fn index(&mut self, agent_committed: bool) -> Result<()> {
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

    /// A merge crosses both ways. A rebase's list of steps can hold commands, so only its end reaches the user.
    fn operation(&mut self) -> Result<()> {
        let Pair { user, agent, .. } = self.pair;
        if stamps(user).operation != self.agreed.user.operation {
            copy_operation(user, agent)?;
        } else if stamps(agent).operation != self.agreed.agent.operation {
            let (from, to) = (agent.open()?, user.open()?);
            let carry = || {
                for name in OPERATION_FILES {
                    from.read(name)?
                        .map_or_else(|| to.remove(name), |text| to.write(name, &text))?;
                }
                OPERATION_FOLDERS
                    .iter()
                    .filter(|name| from.folder(name).is_err())
                    .try_for_each(|name| to.remove_all(name))
            };
            carry().to("write to", &user.own)?;
        } else {
            return Ok(());
        }
        (self.agreed.user.operation, self.agreed.agent.operation) =
            (stamps(user).operation, stamps(agent).operation);
        Ok(())
    }
}

/// The stash's entries: each commit, and its line in the log.
fn stash_log(git: &GitDir) -> Vec<(String, Vec<u8>)> {
    let log = git.open().ok().and_then(|git| git.read(STASH_LOG).ok()?).unwrap_or_default();
    log.split_inclusive(|byte| *byte == b'\n')
        .filter_map(|line| Some((commit_id(line.get(41..81)?)?, line.to_vec())))
        .collect()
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
