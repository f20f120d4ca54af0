//! Carrying refs and `HEAD` across.

use std::collections::BTreeSet;

use super::Exchange;
use crate::error::Result;
use crate::git::Git;
use crate::repository::{Head, no_id};
use crate::rollback::{set_head, set_ref};
use crate::stash::{self, Stash};
use crate::state::Pair;

const SHARED_REFS: [&str; 5] =
    ["refs/heads/", "refs/tags/", "refs/remotes/", "refs/notes/", stash::REF];

/// A ref, its new id and its old one.
type Update<'a> = (String, Option<&'a String>, Option<&'a String>);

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
                let folder = format!("refs/toprope/{}", self.workspace.record.name);
                let usual = format!("{folder}/{}", &name["refs/".len()..]);
                match theirs.or(ours).filter(|_| users.keys().any(|other| clash(other, &usual))) {
                    Some(id) => format!("{folder}/{id}-{}", name.replace('/', "-")),
                    None => usual,
                }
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
        let moves_stash = outward.iter().any(|(name, ..)| name == stash::REF);
        let stash = if moves_stash { Stash::of_agent(agent) } else { Stash::default() };
        let tips = outward
            .iter()
            .filter_map(|(_, new, _)| new.cloned())
            .chain(agents_head.commit.clone().filter(|_| moves_head));
        self.hand_over(&tips.chain(stash.commits()).collect::<Vec<_>>())?;

        let (git, reason) =
            (Git::of_user(user), format!("toprope session {}", self.workspace.record.name));
        if user.uses_reftable() && !stash.commits().is_empty() {
            // The replay moves the stash's ref, so here it is only checked.
            let (top, others): (Vec<_>, Vec<_>) =
                outward.iter().cloned().partition(|(name, ..)| name == stash::REF);
            let unmoved = top.into_iter().map(|(name, _, old)| (name, old, old));
            update_refs(&git, &reason, &others.into_iter().chain(unmoved).collect::<Vec<_>>())?;
            stash.replay(user)?;
        } else {
            update_refs(&git, &reason, &outward)?;
            stash.write(user)?;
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
        // Deletions first, which may make room for a name.
        inward.sort_by_key(|(_, id)| id.is_some());
        inward.iter().try_for_each(|(name, id)| set_ref(agent, name, id.map(String::as_str)))?;
        if inward.iter().any(|(name, _)| name == stash::REF) {
            Stash::of_user(user)?.write(agent)?;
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

/// Git will not delete `a` and create `a/b` in one transaction, so such a ref waits for a second.
fn update_refs(git: &Git, reason: &str, updates: &[Update]) -> Result<()> {
    let deleted: Vec<_> = updates.iter().filter(|(_, new, _)| new.is_none()).collect();
    let must_wait = |(name, ..): &&Update| deleted.iter().any(|(other, ..)| clash(name, other));
    let (second, first): (Vec<_>, Vec<_>) = updates.iter().partition(must_wait);
    let id = |id: &Option<&String>| id.cloned().unwrap_or_else(no_id);
    for batch in [first, second].iter().filter(|batch| !batch.is_empty()) {
        let lines: String = batch
            .iter()
            .map(|(name, new, old)| format!("update {name} {} {}\n", id(new), id(old)))
            .collect();
        git.feed(["update-ref", "-m", reason, "--stdin"], lines.as_bytes())?;
    }
    Ok(())
}

/// Whether one name would have to be a folder for the other.
fn clash(one: &str, other: &str) -> bool {
    let holds =
        |folder, name: &str| name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
    holds(one, other) || holds(other, one)
}
