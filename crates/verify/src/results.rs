//! Keeping a project's results, and telling whether they still hold.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;
use toprope_core::Dirs;
use toprope_core::files::{load_json, save_json};
use toprope_harness::{Found, Harness, Host, recognise};
use toprope_policy::Policy;

use crate::Report;

const FORMAT: u32 = 1;
/// Enough for each agent under each profile.
const KEPT_REPORTS: usize = 24;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// Newest first.
    reports: Vec<Report>,
}

/// How a session that is about to start stands with its project's results.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Standing {
    #[error("the controls are verified")]
    Verified,
    #[error("the controls have not been verified for this project")]
    Never,
    #[error("the results of `toprope verify` are stale: {0}")]
    Stale(String),
    #[error("the last `toprope verify` failed for: {0}")]
    Failed(String),
}

pub(crate) fn folder(dirs: &Dirs) -> PathBuf {
    dirs.state.join("verify")
}

fn file(dirs: &Dirs, project: &Path) -> PathBuf {
    let key = blake3::hash(project.as_os_str().as_bytes()).to_hex();
    folder(dirs).join(format!("{}.json", &key[..32]))
}

fn load(dirs: &Dirs, project: &Path) -> io::Result<Vec<Report>> {
    match load_json(&file(dirs, project)) {
        Ok(Some(Stored { format: FORMAT, reports })) => Ok(reports),
        Err(error)
            if !matches!(
                error.kind(),
                io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof
            ) =>
        {
            Err(error)
        }
        // Results that cannot be understood prove nothing, and the next run replaces them.
        _ => Ok(Vec::new()),
    }
}

pub fn last(dirs: &Dirs, project: &Path) -> io::Result<Option<Report>> {
    Ok(load(dirs, project)?.into_iter().next())
}

pub fn save(dirs: &Dirs, project: &Path, report: &Report) -> io::Result<()> {
    dirs.create_state()?;
    fs::create_dir_all(folder(dirs))?;
    let lock = fs::File::open(folder(dirs))?;
    lock.lock()?;
    let mut reports = load(dirs, project)?;
    reports.retain(|old| (&old.policy, harness_of(old)) != (&report.policy, harness_of(report)));
    reports.insert(0, report.clone());
    reports.truncate(KEPT_REPORTS);
    save_json(&file(dirs, project), &Stored { format: FORMAT, reports })
}

fn harness_of(report: &Report) -> Option<Harness> {
    report.agent.as_ref().map(|agent| agent.harness)
}

pub fn standing(
    dirs: &Dirs,
    policy: &Policy,
    host: &Host,
    command: &[OsString],
) -> io::Result<Standing> {
    let mut reports = load(dirs, policy.project())?;
    if reports.is_empty() {
        return Ok(Standing::Never);
    }
    let stale = |why: &str| Ok(Standing::Stale(why.into()));
    let (key, agent) = (policy_key(policy), agent_in(command, host));
    reports.retain(|report| report.policy == key);
    let Some(newest) = reports.first() else {
        return stale("the policy or the profile has changed");
    };
    let report = match &agent {
        None => newest,
        Some((harness, _, stamp)) => match reports
            .iter()
            .find(|report| harness_of(report) == Some(*harness))
        {
            Some(report) if report.agent.as_ref().is_some_and(|tested| tested.stamp == *stamp) => {
                report
            }
            Some(_) => return stale(&format!("{} has changed", harness.title())),
            None => return Ok(Standing::Never),
        },
    };
    // A later run without the agent may have found what the run with it did not.
    let is_current =
        |other: &&Report| *other == report || (other.agent.is_none() && other.time > report.time);
    let failed: Vec<_> = reports
        .iter()
        .filter(is_current)
        .flat_map(Report::failures)
        .map(|found| found.control.as_str())
        .collect();
    if report.kernel != kernel() {
        stale("the kernel has changed")
    } else if report.toprope != env!("CARGO_PKG_VERSION") {
        stale("toprope has changed")
    } else if failed.is_empty() {
        Ok(Standing::Verified)
    } else {
        Ok(Standing::Failed(failed.join(", ")))
    }
}

/// Changes with the text or trust of a layer and with the profile, but not with a run's budget or plan.
pub(crate) fn policy_key(policy: &Policy) -> String {
    let sources = policy
        .snapshot()
        .sources
        .iter()
        .filter(|source| source.trusted || source.name == toprope_policy::PROJECT_FILE);
    let texts: Vec<_> =
        sources.map(|source| json!([source.layer, source.trusted, source.text])).collect();
    blake3::hash(json!([texts, policy.profile(), policy.agent()]).to_string().as_bytes()).to_hex()
        [..32]
        .into()
}

pub(crate) fn kernel() -> String {
    rustix::system::uname().release().to_string_lossy().into()
}

/// The agent that a command starts, the word that names it, and its stamp.
pub(crate) fn agent_in(command: &[OsString], host: &Host) -> Option<(Harness, usize, String)> {
    let Found::Program(harness, at) = recognise(command, host) else { return None };
    let program = which::which_in(&command[at], host.env.get("PATH"), &host.cwd).ok();
    let file = program.and_then(|path| path.metadata().ok());
    let stamp = file.map_or_else(
        || command[at].to_string_lossy().into(),
        |file| format!("{}:{}:{}.{}", file.ino(), file.size(), file.mtime(), file.mtime_nsec()),
    );
    Some((harness, at, stamp))
}
