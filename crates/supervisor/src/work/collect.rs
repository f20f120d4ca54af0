//! Removing old sessions whose work has left them, and what only they needed.

use std::fs;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use toprope_core::{Dirs, SessionRecord};
use toprope_ledger::Ledger;
use toprope_policy::{Policy, SessionLayer};

use crate::create::erase;
use crate::{Error, Options, Session};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Default)]
pub struct Collected {
    pub removed: Vec<SessionRecord>,
    /// Old enough, but with work that has not left, or unreadable.
    pub kept: Vec<SessionRecord>,
}

/// Looks at every project. `days` stands in for the policy's `keep_days`.
pub fn collect(dirs: &Dirs, days: Option<u32>, is_dry_run: bool) -> Result<Collected, Error> {
    // Only the organisation's and the user's layers count, and the configuration folder is no project.
    let days = days.map_or_else(
        || {
            Policy::load(dirs, &dirs.config, &SessionLayer::default())
                .map(|policy| policy.keep_days())
        },
        Ok,
    )?;
    let (ledger, mut collected) = (Ledger::open(dirs)?, Collected::default());
    let is_old = |record: &SessionRecord| {
        Timestamp::now().duration_since(record.ended.unwrap_or(record.started))
            >= SignedDuration::from_hours(24 * i64::from(days))
    };
    for record in ledger.sessions(None)?.into_iter().map(|listed| listed.record).filter(is_old) {
        let Ok(Some(lock)) = dirs.session(&record.id).try_lock() else { continue };
        let session = Session::open(dirs, &record.id, lock, Options::default());
        match session.as_ref().ok().and_then(|session| session.workspace.has_unlanded_work().ok()) {
            Some(false) if is_dry_run => collected.removed.push(record),
            Some(false) => {
                erase(dirs, &ledger, &record).map(|()| collected.removed.push(record))?
            }
            _ => collected.kept.push(record),
        }
    }
    if !is_dry_run {
        toprope_workspace::collect_shared(dirs)?;
    }
    Ok(collected)
}

/// As [`collect`], at most once a day.
pub fn collect_if_due(dirs: &Dirs) -> Result<(), Error> {
    let path = dirs.state.join("collected");
    let age = fs::metadata(&path)
        .and_then(|found| found.modified())
        .ok()
        .map(|time| time.elapsed().unwrap_or_default());
    if age.is_none_or(|age| age >= DAY) {
        fs::write(&path, "\n").map_err(Error::state(&path))?;
        age.map(|_| collect(dirs, None, false)).transpose()?;
    }
    Ok(())
}
