//! What is kept of the agent's conversation, so that a resumed or forked session takes it up.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use toprope_core::SessionDir;
use toprope_core::files::{load_json, save_json};
use toprope_harness::Harness;

use super::FOLDER;
use crate::{Error, Session};

const FILE: &str = "conversation.json";
const FORMAT: u32 = 1;
const MAX_ID_BYTES: usize = 128;
const MOST_CONVERSATIONS: usize = 100;

/// Keeps changes to the file in order.
#[derive(Default)]
pub(super) struct Memory(Mutex<()>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    format: u32,
    command: Option<AgentCommand>,
    /// The id of each conversation, and when it began.
    conversations: Vec<(String, Timestamp)>,
    /// What the newest conversation was given by path: the reader, and the document's name.
    pub guides: BTreeSet<(Option<String>, String)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AgentCommand {
    harness: Harness,
    argv: Vec<OsString>,
    /// The agent's place in `argv`.
    at: usize,
}

impl Kept {
    fn load(dir: &SessionDir) -> Result<Self, Error> {
        let path = dir.join(FOLDER).join(FILE);
        let kept: Option<Self> = load_json(&path).map_err(Error::state(&path))?;
        match kept {
            Some(kept) if kept.format != FORMAT => Err(Error::Refused(format!(
                "`{}` was written by another version of toprope\nhelp: use that version for this session",
                path.display()
            ))),
            kept => Ok(kept.unwrap_or(Self { format: FORMAT, ..Self::default() })),
        }
    }

    fn save(&self, dir: &SessionDir) -> Result<(), Error> {
        let folder = dir.join(FOLDER);
        fs::create_dir_all(&folder)
            .and_then(|()| save_json(&folder.join(FILE), self))
            .map_err(Error::state(&folder))
    }
}

impl Session {
    /// The agent's own way to take its conversation up again, if the session has run an agent.
    pub fn resume_command(&self, terminal: bool) -> Result<Option<Vec<OsString>>, Error> {
        let Kept { command, conversations, .. } = Kept::load(&self.dir)?;
        Ok(command.map(|AgentCommand { harness, argv, at }| match conversations.last() {
            Some((id, _)) => harness.resume(&argv, at, id, terminal),
            None => argv,
        }))
    }

    pub(super) fn remember_command(
        &self,
        harness: Harness,
        argv: &[OsString],
        at: usize,
    ) -> Result<(), Error> {
        self.update(|record| record.harness = Some(harness.to_string()))?;
        self.remember(|kept| {
            let before = kept.command.replace(AgentCommand { harness, argv: argv.into(), at });
            if before.is_some_and(|before| before.harness != harness) {
                kept.conversations.clear();
                kept.guides.clear();
            }
        })
    }

    /// `id` is the agent's word, and becomes an argument.
    pub(super) fn remember_conversation(&self, id: &str) -> Result<(), Error> {
        let is_id = id.len() <= MAX_ID_BYTES
            && id.starts_with(|first: char| first.is_ascii_alphanumeric())
            && id
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character));
        self.remember(|kept| {
            if is_id && kept.conversations.last().is_none_or(|(last, _)| last != id) {
                kept.conversations
                    .drain(..kept.conversations.len().saturating_sub(MOST_CONVERSATIONS));
                kept.conversations.push((id.into(), Timestamp::now()));
                kept.guides.clear();
            }
        })
    }

    pub(super) fn remember<T>(&self, change: impl FnOnce(&mut Kept) -> T) -> Result<T, Error> {
        let _in_turn = self.agent.memory.0.lock();
        let before = Kept::load(&self.dir)?;
        let mut kept = before.clone();
        let result = change(&mut kept);
        if kept != before {
            kept.save(&self.dir)?;
        }
        Ok(result)
    }
}

/// Gives a child session its parent's agent and conversation, as they were at `until`.
pub fn fork_conversation(
    parent: &SessionDir,
    child: &SessionDir,
    until: Timestamp,
) -> Result<(), Error> {
    toprope_harness::fork(&parent.join(FOLDER), &child.join(FOLDER), until)?;
    let mut kept = Kept::load(parent)?;
    kept.conversations.retain(|(_, began)| *began <= until);
    kept.guides.clear();
    kept.save(child)
}
