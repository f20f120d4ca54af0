//! How far a session's plan or stages have come, as it is kept in the session's folder.

use serde::{Deserialize, Serialize};
use toprope_core::SessionDir;
use toprope_core::files::{load_json, save_json};

use crate::{Error, Session};

const FILE: &str = "steps.json";
const START: &str = "start";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The titles that `--plan` gave.
    pub plan: Vec<String>,
    /// The checkpoint of each step that was approved, in order.
    pub approved: Vec<String>,
    /// Each stage's instructions, as they were at the start.
    pub instructions: Vec<String>,
    pub stages: Vec<EndedStage>,
    /// How often a reviewer has sent the work back.
    pub sent_back: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct EndedStage {
    pub name: String,
    pub checkpoint: String,
    /// The name and the text of its document, which no longer changes.
    pub document: Option<(String, String)>,
    /// Each condition that held, in words.
    pub results: Vec<String>,
}

impl Progress {
    pub fn load(dir: &SessionDir) -> Result<Self, Error> {
        Ok(load_json(&dir.join(FILE)).map_err(Error::state(&dir.join(FILE)))?.unwrap_or_default())
    }

    pub fn last_approved(&self) -> &str {
        self.approved.last().map_or(START, String::as_str)
    }

    pub fn stage_start(&self) -> &str {
        self.stages.last().map_or(START, |stage| &stage.checkpoint)
    }

    /// Forgets what came after a checkpoint. Their ids count up.
    pub fn return_to(&mut self, checkpoint: &str) {
        let is_before = |id: &str| id.parse::<u64>().ok() <= checkpoint.parse().ok();
        self.approved.retain(|id| is_before(id));
        self.stages.retain(|stage| is_before(&stage.checkpoint));
    }
}

impl Session {
    pub(super) fn progress(&self) -> Progress {
        self.steps.progress.lock().clone()
    }

    pub(super) fn change_progress(&self, change: impl FnOnce(&mut Progress)) -> Result<(), Error> {
        let mut progress = self.steps.progress.lock();
        let mut changed = progress.clone();
        change(&mut changed);
        if changed != *progress {
            save_json(&self.dir.join(FILE), &changed).map_err(Error::state(self.dir.path()))?;
            *progress = changed;
        }
        Ok(())
    }

    /// Gives a session that was forked at `checkpoint` the steps that came before it.
    pub(crate) fn pass_steps_on(&self, child: &SessionDir, checkpoint: &str) -> Result<(), Error> {
        let mut progress = self.progress();
        progress.return_to(checkpoint);
        save_json(&child.join(FILE), &progress).map_err(Error::state(child.path()))
    }
}
