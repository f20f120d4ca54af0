//! Carrying refs and `HEAD` across.

use std::collections::BTreeSet;
use std::fs;

use super::Exchange;
use crate::error::{Context, Result};
use crate::git::Git;
use crate::repository::{GitDir, Head, commit_id};
use crate::rollback::{set_head, set_ref};
use crate::state::Pair;

const SHARED_REFS: [&str; 5] =
    ["refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", "refs/stash"];
const STASH_LOG: &str = "logs/refs/stash";

impl Exchange<'_> {
    /// Says whether the agent moved `HEAD`.
    pub(super) fn refs(&mut self) -> Result<bool> {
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
        let moves_stash = outward.iter().any(|(name, ..)| name == "refs/stash");
        let stash = if moves_stash { stash_log(agent) } else { Vec::new() };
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
}

/// The stash's entries: each commit, and its line in the log.
fn stash_log(git: &GitDir) -> Vec<(String, Vec<u8>)> {
    let log = git.open().ok().and_then(|git| git.read(STASH_LOG).ok()?).unwrap_or_default();
    log.split_inclusive(|byte| *byte == b'\n')
        .filter_map(|line| Some((commit_id(line.get(41..81)?)?, line.to_vec())))
        .collect()
}
