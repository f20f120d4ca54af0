//! With `--here`, keeping the agent's git directory and the user's in step.
//!
//! The agent never sees the user's git directory, so no hook or configuration can get into it. What does
//! cross is data: objects, refs, `HEAD` and the index. Where both sides changed a thing, the user's stands.

mod refs;
mod staged;

use std::hash::{Hash, Hasher};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::git_dir::{OPERATION_FILES, OPERATION_FOLDERS, copy_operation};
use crate::repository::{GitDir, Head, Refs};
use crate::stamp::Stamp;
use crate::state::{self, Layout, Pair};
use crate::workspace::Workspace;

const FILE: &str = "agreed";
const PATIENCE: Duration = Duration::from_secs(2);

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
        const SIGNS: [&str; 9] = [
            "HEAD",
            "index",
            "logs/HEAD",
            "FETCH_HEAD",
            "packed-refs",
            "refs",
            "refs/heads",
            "refs/tags",
            "reftable",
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

    /// As [`Self::exchange`], waiting a while for a git command of the user's that is in the way.
    pub(crate) fn exchange_for_good(&self) -> Result<Vec<String>> {
        let (mut remarks, started) = (Vec::new(), Instant::now());
        loop {
            let outcome = self.exchange().map(|more| remarks.extend(more));
            let is_busy =
                || self.state().pairs.iter().any(|pair| pair.user.own.join("index.lock").exists());
            let is_done =
                outcome.is_ok() && !(self.record.here && is_busy() && self.has_uncarried_work()?);
            if is_done || started.elapsed() > PATIENCE {
                return outcome.map(|()| remarks);
            }
            std::thread::sleep(PATIENCE / 20);
        }
    }

    /// Whether the agent has done anything in git that the user's repository still lacks.
    pub(crate) fn has_uncarried_work(&self) -> Result<bool> {
        let agreements: Vec<Agreed> = state::load(&self.layout.join(FILE))?.unwrap_or_default();
        let is_ahead = |(pair, agreed): (&Pair, &Agreed)| {
            let is_new = |(name, id): (&String, &String)| {
                name.starts_with("refs/heads/") && agreed.refs.get(name) != Some(id)
            };
            pair.agent
                .head_from_files()
                .is_ok_and(|head| head.commit.is_some() && head != agreed.head)
                || pair.agent.refs_from_files().is_ok_and(|refs| refs.iter().any(is_new))
                || stamps(&pair.agent).index.is_some_and(|index| Some(index) != agreed.agent.index)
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
