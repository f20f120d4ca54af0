//! Examines a machine and a project. It names what it finds, and never shows a value.

mod exposure;
mod github;
pub mod kernel;
mod rules;

use std::fmt;

use serde::Serialize;
use toprope_harness::{Harness, Host, recognise};
use toprope_policy::Policy;

use crate::Survey;

toprope_core::words! {
    pub enum Status {
        Ok,
        /// It could not be looked at, which is no pass.
        Unverified,
        Warning,
        /// Sessions cannot start.
        Failed,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Checkup {
    pub check: &'static str,
    pub status: Status,
    pub detail: String,
    /// Empty if all is well.
    pub fix: String,
}

impl Checkup {
    pub fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self::new(check, Status::Ok, detail, "")
    }

    pub fn new(
        check: &'static str,
        status: Status,
        detail: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { check, status, detail: detail.into(), fix: fix.into() }
    }

    /// A failure, from an error of the form `cause\nhelp: next step`.
    pub fn from_error(check: &'static str, error: &dyn std::error::Error) -> Self {
        let message = error.to_string();
        let (cause, help) = message.rsplit_once("\nhelp: ").unwrap_or((&message, ""));
        Self::new(check, Status::Failed, cause, help)
    }

    /// A warning that names what was `found` after `what`, or else `clean`.
    fn of(check: &'static str, found: &[String], [what, fix, clean]: [&str; 3]) -> Self {
        match found {
            [] => Self::ok(check, clean),
            _ => {
                Self::new(check, Status::Warning, format!("{what}: {}", crate::some_of(found)), fix)
            }
        }
    }
}

impl fmt::Display for Checkup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INDENT: &str = "\n            ";
        write!(f, "{:<12}{}: {}", self.status, self.check, self.detail.replace('\n', INDENT))?;
        if self.fix.is_empty() { Ok(()) } else { write!(f, "{INDENT}fix: {}", self.fix) }
    }
}

/// The agents on `PATH`.
pub fn installed_agents(host: &Host) -> Vec<Harness> {
    recognise(&["sh".into()], host).harnesses().into()
}

const OLDEST_GIT: [u32; 2] = [2, 38];

fn version_in(said: &str) -> Vec<u32> {
    said.split([' ', '.']).filter_map(|number| number.parse().ok()).collect()
}

pub fn programs(host: &Host) -> [Checkup; 2] {
    let said = toprope_core::programs::command("git").arg("version").output();
    let git = match said.map(|said| String::from_utf8_lossy(&said.stdout).trim().to_owned()) {
        Ok(said) if version_in(&said) >= OLDEST_GIT.into() => Checkup::ok("git", said),
        Ok(_) => Checkup::new(
            "git",
            Status::Failed,
            "git is too old to merge work when it lands",
            "install git 2.38 or later",
        ),
        Err(_) => Checkup::new("git", Status::Failed, "git is not on PATH", "install git"),
    };
    let agents = match &installed_agents(host)[..] {
        [] => Checkup::new(
            "agents",
            Status::Warning,
            "no supported agent is on PATH",
            "install one, or name any command after `toprope run --`",
        ),
        agents => Checkup::ok(
            "agents",
            agents.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        ),
    };
    [git, agents]
}

/// What an agent would get here without toprope, and which protections only seem to hold.
/// With `online`, the user's `gh` is asked about its token and the repository.
pub fn examine(policy: &Policy, host: &Host, online: bool) -> Vec<Checkup> {
    let survey = Survey::of(policy);
    let mut checkups = vec![
        exposure::ssh_keys(host),
        exposure::secrets(host, &survey),
        exposure::lockfiles(&survey),
    ];
    checkups.extend([
        rules::plan_mode(policy, host),
        rules::only_in_prompts(policy, &survey),
        rules::tied_to_one_agent(policy, host),
    ]);
    checkups.extend(github::examine(host, online));
    checkups
}
