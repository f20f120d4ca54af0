//! Finding the session that a command means.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use serde::de::DeserializeOwned;
use toprope_core::protocol::{Request, Work};
use toprope_core::{Dirs, SessionRecord, SessionState};
use toprope_ledger::Ledger;
use toprope_supervisor::{Contact, Options, Session};
use toprope_terminal::patiently;

use crate::place::current_folder;

/// The `NAME` that most commands take.
#[derive(clap::Args)]
pub struct Named {
    /// The session; may be left out where only one could be meant
    pub name: Option<String>,
}

pub struct Found {
    pub dirs: Dirs,
    pub record: SessionRecord,
}

/// toprope's folders, once any landing that was cut short is whole again.
pub fn dirs() -> anyhow::Result<Dirs> {
    let dirs = Dirs::from_env()?;
    toprope_workspace::recover(&dirs)?;
    Ok(dirs)
}

/// The checkout that the current folder is in, if any.
pub fn current_project() -> Option<PathBuf> {
    toprope_workspace::find_root(&current_folder().ok()?).ok()
}

impl Named {
    /// Looks in this project, or outside any in all of them.
    pub fn find(&self) -> anyhow::Result<Found> {
        let (dirs, project) = (dirs()?, current_project());
        let ledger = Ledger::open(&dirs)?;
        let mut records: Vec<_> = match (&project, &self.name) {
            (Some(project), Some(name)) => {
                ledger.find_session(project, name)?.into_iter().collect()
            }
            _ => ledger
                .sessions(project.as_deref())?
                .into_iter()
                .map(|listed| listed.record)
                .collect(),
        };
        match &self.name {
            Some(name) => records.retain(|record| record.name == *name),
            None if records.len() > 1 && records.iter().any(|record| is_in_use(&dirs, record)) => {
                records.retain(|record| is_in_use(&dirs, record));
            }
            None => {}
        }
        match (records.pop(), records.is_empty(), &self.name) {
            (Some(record), true, _) => Ok(Found { dirs, record }),
            (None, _, Some(name)) => {
                bail!("there is no session named `{name}` here\nhelp: `toprope ls` lists them")
            }
            (None, _, None) => {
                bail!("there is no session here\nhelp: start one with `toprope run`")
            }
            (_, _, Some(name)) => bail!(
                "several projects have a session named `{name}`\nhelp: run this in its project"
            ),
            (_, _, None) => bail!(
                "several sessions could be meant\nhelp: name one of those that `toprope ls` lists"
            ),
        }
    }
}

fn is_in_use(dirs: &Dirs, record: &SessionRecord) -> bool {
    toprope_supervisor::may_have_work(dirs, record)
        || toprope_supervisor::state(dirs, record) != SessionState::Ended
}

impl Found {
    /// As [`Self::send`], for a request about the session's files.
    pub fn work<T: DeserializeOwned>(&self, doing: &str, work: Work) -> anyhow::Result<T> {
        self.send(doing, &Request::Work(work))
    }

    /// `doing` is what a terminal shows if the reply takes a while.
    pub fn send<T: DeserializeOwned>(&self, doing: &str, request: &Request) -> anyhow::Result<T> {
        Ok(patiently(doing, || toprope_supervisor::send(&self.dirs, &self.record, request))?)
    }

    pub fn remove(&self, force: bool) -> anyhow::Result<()> {
        Ok(patiently("removing the files", || {
            toprope_supervisor::remove(&self.dirs, &self.record, force)
        })?)
    }

    pub fn contact(&self) -> anyhow::Result<Contact> {
        Ok(patiently("waiting for the session", || {
            toprope_supervisor::contact(&self.dirs, &self.record)
        })?)
    }

    /// Becomes the supervisor of a session that has ended.
    pub fn open(&self, lock: File, options: Options) -> anyhow::Result<Arc<Session>> {
        Ok(patiently("opening the session", || {
            Session::open(&self.dirs, &self.record.id, lock, options)
        })?)
    }
}
