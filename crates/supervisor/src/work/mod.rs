//! The session's files: keeping them in bounds, going back in time, and letting work leave.

mod checkpoints;
mod collect;
mod door;
mod fork;
mod open_files;
mod strays;
mod testing;
mod watch;

use std::collections::HashSet;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::Value;
use toprope_core::protocol::Work;
use toprope_core::{Dirs, SessionRecord};
use toprope_workspace::{Change, Workspace};

pub use collect::{Collected, collect, collect_if_due};
pub use door::{Landing, Passed};
pub(crate) use strays::Patience;

use crate::control::reply;
use crate::create::workspace_options;
use crate::{Error, Session};

#[derive(Default)]
pub(crate) struct Guard {
    /// Held from finding a stray write until it is settled, question and all. It says whether the run is over.
    checking: Mutex<bool>,
    /// Held while toprope itself writes to the tree, or compares it with what was accepted.
    tree: Mutex<()>,
    /// Held from the door to the checkout.
    landing: Mutex<()>,
    /// Files out of bounds that the last check took for temporary.
    temporaries: Mutex<Vec<PathBuf>>,
    warned: Mutex<HashSet<PathBuf>>,
    tested: Mutex<Option<testing::Tested>>,
    own_steps: Mutex<Vec<String>>,
}

impl Session {
    pub(crate) fn serve_work(&self, request: Work) -> Result<Value, Error> {
        let answer = match request {
            Work::Checkpoint { title } => reply(self.checkpoint_now(&title)?),
            Work::Rollback { checkpoint, by } => reply(self.rollback(&checkpoint, &by)?),
            Work::Fork { checkpoint, name } => reply(self.fork(&checkpoint, name)?),
            Work::Restore { path, by } => reply(self.restore(&path, &by)?),
            Work::Sync { by } => reply(self.sync(&by)?),
            Work::Land { checkpoint, accepts_host_run, by } => {
                reply(self.land(checkpoint.as_deref(), accepts_host_run, &by)?)
            }
        };
        self.note_unlanded()?;
        answer
    }

    /// Keeps the record of an ended session true after a change to its files.
    pub(crate) fn note_unlanded(&self) -> Result<(), Error> {
        if self.running_sandbox().is_none() || self.is_ending() {
            let unlanded = self.workspace.has_unlanded_work()?;
            self.workspace.save_scan()?;
            self.update(|record| record.unlanded = unlanded)?;
        }
        Ok(())
    }

    /// The files that the session has changed, as of its last checkpoint.
    pub fn changed_files(&self) -> Result<Vec<Change>, Error> {
        Ok(self.workspace.work_at(&self.workspace.last_checkpoint()?)?)
    }
}

/// A session's workspace, to look at. It needs no lock, so the session may be running.
pub fn view(dirs: &Dirs, record: &SessionRecord) -> Result<Workspace, Error> {
    let policy = Session::stored_policy(dirs, &record.id)?.into();
    Ok(Workspace::open(dirs, record, &workspace_options(record, &policy))?)
}

/// A patch as text, cut to what a question can carry.
pub(crate) fn shortened_patch(patch: &[u8]) -> String {
    const MOST_BYTES: usize = 1 << 20;
    let text = String::from_utf8_lossy(&patch[..patch.len().min(MOST_BYTES)]);
    if patch.len() > MOST_BYTES {
        format!("{text}\n[the rest is left out; `toprope diff` shows all]\n")
    } else {
        text.into()
    }
}
