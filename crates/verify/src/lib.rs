//! Probes each control in a real session, and compares what happens with what the policy declares.
//!
//! The sessions are plain `toprope run` processes on a throwaway stand-in for the user's machine,
//! so nothing in the product knows that it is being verified.

mod agent;
mod controls;
pub mod probe;
mod report;
mod results;
mod session;
mod site;
mod trial;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::thread;

use toprope_core::{Dirs, Scope};
use toprope_harness::Host;
use toprope_policy::Policy;

pub use report::{Finding, Layer, Report, Status, Tested};
pub use results::{Standing, last, save, standing};

/// What is to be verified.
pub struct Subject<'a> {
    /// The `toprope` that runs the sessions.
    pub program: &'a Path,
    pub dirs: &'a Dirs,
    pub host: &'a Host,
    pub policy: &'a Policy,
    pub scope: &'a Scope,
    pub here: bool,
    /// The agent's command, or nothing.
    pub command: &'a [OsString],
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot set up the throwaway project: {0}\nhelp: check that git is installed, and the free space in toprope's state folder"
    )]
    Io(#[from] io::Error),
    #[error(transparent)]
    Harness(#[from] toprope_harness::Error),
    #[error(transparent)]
    Policy(#[from] toprope_policy::Error),
}

pub fn verify(subject: &Subject) -> Result<Report, Error> {
    // Every site is written before any session starts: a fork would hold a half-written program open.
    let (walls, budget) = (controls::Walls::prepare(subject)?, controls::Budget::prepare(subject)?);
    let drive = agent::Drive::prepare(subject)?;
    let (mut findings, mut tested) = (Vec::new(), None);
    let (mut spending, mut driven, mut written) = (Vec::new(), Vec::new(), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| spending.push(budget.probe(subject)));
        scope.spawn(|| (driven, tested) = agent::probe(drive.as_ref(), subject));
        scope.spawn(|| written = controls::inspect(subject));
        findings = walls.probe(subject);
    });
    findings.extend([spending, driven, written].concat());
    findings.sort_by_key(|finding| finding.layer);
    Ok(Report::new(subject.policy, tested, findings))
}
