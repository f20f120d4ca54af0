//! The one door by which work leaves, whether by `land`, `pr` or a push.

use serde::{Deserialize, Serialize};
use toprope_core::text::count;
use toprope_core::{Effect, Event, EventKind, Profile, Referee};
use toprope_workspace::{Checkpoint, CheckpointKind, Findings, Landed, Outgoing, listed};

use crate::{Error, Session};

/// What a person should know of work that may leave.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Passed {
    /// The test gate's result, if the policy names a test.
    pub test: Option<String>,
    pub findings: Findings,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Landing {
    Done(Landed, Passed),
    /// Nothing has changed yet: a person must first accept files that the host would run by itself.
    Asks {
        checkpoint: String,
        paths: Vec<String>,
        patch: String,
    },
}

impl Passed {
    /// All of it, a line each, for a question.
    pub fn lines(&self) -> Vec<String> {
        let Findings { warnings, host_run, .. } = &self.findings;
        let host_run = (!host_run.is_empty()).then(|| {
            format!("changes that a checkout of this runs by itself: {}", listed(host_run))
        });
        self.test.iter().chain(warnings).cloned().chain(host_run).collect()
    }
}

impl Session {
    /// The door for a push or a pull request. `tip` is a commit of the clean repository, and the remote has `known` already.
    /// If `findings.host_run` is not empty, the caller must have a person's yes.
    pub(crate) fn door(&self, tip: &str, known: &[String]) -> Result<Passed, Error> {
        let at = self.checkpoint(CheckpointKind::Tool, "before a push")?;
        self.review_gate("push", &at, Some(tip))?;
        let findings =
            self.check_outgoing("push", &self.workspace.outgoing_commits(tip, known)?)?;
        Ok(Passed { test: self.test_gate("push", &at, Some(tip))?, findings })
    }

    /// Lands the work as it is now, or as it was at the checkpoint that a person was asked about.
    pub(super) fn land(
        &self,
        checkpoint: Option<&str>,
        accepts_host_run: bool,
        by: &str,
    ) -> Result<Landing, Error> {
        let _landing = self.work.landing.lock();
        if self.opened.profile == Profile::Bounded {
            let why = format!(
                "in the bounded profile, work leaves only by a pull request\nhelp: `toprope pr {}`",
                self.name()
            );
            return Err(self.turn_back("land", "bounded", why));
        }
        let at = match checkpoint {
            Some(id) => self.workspace.find_checkpoint(id)?,
            None => self.checkpoint(CheckpointKind::Tool, "before a landing")?,
        };
        // What would stop the landing anyway is said before the tests take their time.
        self.workspace.try_landing(&at)?;
        self.review_gate("land", &at, at.commit.as_deref())?;
        let outgoing = self.workspace.outgoing_at(&at)?;
        let findings = self.check_outgoing("land", &outgoing)?;
        if !findings.host_run.is_empty() && !accepts_host_run {
            let mut changes = outgoing.changes;
            changes.retain(|change| {
                findings
                    .host_run
                    .contains(&toprope_core::text::printable(&change.path.to_string_lossy()))
            });
            let patch = super::shortened_patch(&self.workspace.patch(&changes)?);
            return Ok(Landing::Asks { checkpoint: at.id, paths: findings.host_run, patch });
        }
        let test =
            if outgoing.touched.is_empty() { None } else { self.test_gate("land", &at, None)? };
        let landed = self.workspace.land(&at)?;
        let mut detail = format!(
            "{} and {} from checkpoint {}",
            count(landed.commits, "commit"),
            count(landed.files, "file"),
            at.id
        );
        if !findings.host_run.is_empty() {
            detail += &format!(", with {} accepted", listed(&findings.host_run));
        }
        let event = Event {
            action: "land".into(),
            resource: landed.branch.clone(),
            approver: Some(by.into()),
            ..Event::new(EventKind::Land, detail)
        };
        self.try_record(&Event { effect: Some(Effect::Allow), ..event })?;

        Ok(Landing::Done(landed, Passed { test, findings }))
    }

    fn review_gate(&self, route: &str, at: &Checkpoint, tip: Option<&str>) -> Result<(), Error> {
        self.missing_review(at, tip)?
            .map_or(Ok(()), |why| Err(self.turn_back(route, "reviews", why)))
    }

    /// The scope check.
    fn check_outgoing(&self, route: &str, outgoing: &Outgoing) -> Result<Findings, Error> {
        let (enforced, warned): (Vec<_>, Vec<_>) = self
            .workspace
            .breaches_in(outgoing)
            .into_iter()
            .partition(|(_, breach)| breach.enforced);
        let names = |breaches: &[(std::path::PathBuf, _)]| {
            listed(&breaches.iter().map(|(path, _)| path).collect::<Vec<_>>())
        };
        if let Some((path, breach)) = enforced.first() {
            let commit = outgoing
                .touched
                .get(path)
                .cloned()
                .flatten()
                .map(|commit| format!(", in commit {}", &commit[..12]));
            let why = format!(
                "the work changes {}, which is out of bounds ({}{})\nhelp: undo that in the session, or go back with `toprope rollback {}`",
                names(&enforced),
                breach.rule,
                commit.unwrap_or_default(),
                self.name()
            );
            return Err(self.turn_back(route, &breach.rule, why));
        }
        let mut findings = self.workspace.findings(outgoing)?;
        findings
            .warnings
            .extend((!warned.is_empty()).then(|| format!("outside the scope: {}", names(&warned))));
        Ok(findings)
    }

    fn test_gate(
        &self,
        route: &str,
        at: &Checkpoint,
        commit: Option<&str>,
    ) -> Result<Option<String>, Error> {
        const SHOWN_LINES: usize = 40;
        match self.run_tests(at, commit)? {
            Some(result) if !result.passed => {
                let lines: Vec<_> = result.output.lines().collect();
                let end: String = lines[lines.len().saturating_sub(SHOWN_LINES)..]
                    .iter()
                    .map(|line| format!("  {line}\n"))
                    .collect();
                let why = format!(
                    "the test {}, so nothing has left the session\n{end}help: fix it with `toprope resume {}`, and try again",
                    result.summary,
                    self.name()
                );
                Err(self.turn_back(route, "test", why))
            }
            result => Ok(result.map(|result| result.summary)),
        }
    }

    fn turn_back(&self, route: &str, rule: &str, why: String) -> Error {
        let event = Event::new(EventKind::Decision, why.lines().next().unwrap_or_default())
            .ruled(Effect::Deny, rule);
        self.record(Event { action: route.into(), resource: self.name().into(), ..event });
        Error::Refused(why)
    }
}
