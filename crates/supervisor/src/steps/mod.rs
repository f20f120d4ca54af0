//! The work in parts: the steps of a plan with their reviews, or the stages that a policy lays out.

mod progress;
mod review;
mod stage_bounds;
mod stages;

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toprope_core::protocol::StepOutcome;
use toprope_workspace::{Checkpoint, CheckpointKind};

use self::progress::Progress;
use crate::{Error, Session};

/// A call that waited this long may have timed out in the agent, which is then told the outcome again.
const LONG_WAIT: Duration = Duration::from_secs(30);
const MAX_SUMMARY_CHARACTERS: usize = 2000;

const HOW_TO_END: &str =
    "call the `step_done` tool, or run `toprope step done \"SUMMARY\"`, and wait for the answer";

pub(crate) struct Steps {
    progress: Mutex<Progress>,
    /// Held from the end of a step until it is settled.
    reviewing: Mutex<()>,
    tally: Mutex<Tally>,
    /// The writable mounts of the tree and of the host's paths, which a stage may make read-only.
    sealable: Mutex<Vec<std::path::PathBuf>>,
}

/// What the current step has seen.
#[derive(Default)]
struct Tally {
    tool_calls: usize,
    tool_errors: usize,
    strays: usize,
    reminded: bool,
}

impl Steps {
    pub fn load(dir: &toprope_core::SessionDir) -> Result<Self, Error> {
        let (reviewing, tally, sealable) = Default::default();
        Ok(Self { progress: Progress::load(dir)?.into(), reviewing, tally, sealable })
    }

    fn has_stages(&self) -> bool {
        !self.progress.lock().instructions.is_empty()
    }

    pub fn count_tool_call(&self, failed: bool) {
        let mut tally = self.tally.lock();
        tally.tool_calls += 1;
        tally.tool_errors += usize::from(failed);
    }

    pub fn count_stray(&self) {
        self.tally.lock().strays += 1;
    }
}

impl Session {
    /// Gives a new session its plan, or the policy's stages.
    pub(crate) fn lay_out_work(&self, plan: Vec<String>) -> Result<(), Error> {
        let instructions = self.read_instructions()?;
        if !plan.is_empty() && !instructions.is_empty() {
            return Err(Error::Refused(
                "the policy lays the work out in stages\nhelp: leave out `--plan`".into(),
            ));
        }
        self.change_progress(|progress| {
            (progress.plan, progress.instructions) = (plan, instructions)
        })
    }

    pub(crate) fn has_steps(&self) -> bool {
        let has_plan = !self.steps.progress.lock().plan.is_empty();
        has_plan || self.steps.has_stages() || self.policy().gates()
    }

    /// What the agent must know of them at its start.
    pub(crate) fn steps_briefing(&self) -> Option<String> {
        if self.steps.has_stages() {
            return self.stage_briefing();
        }
        let progress = self.progress();
        let numbered = progress.plan.iter().enumerate().skip(progress.approved.len());
        let plan: String =
            numbered.map(|(index, title)| format!("\n{}. {title}", index + 1)).collect();
        let review = if self.policy().gates() { " A person reviews each." } else { "" };
        self.has_steps().then(|| {
            format!("Work one step at a time.{review} When a step is complete, {HOW_TO_END}.{plan}")
        })
    }

    pub(crate) fn step_done(&self, summary: Option<String>) -> Result<StepOutcome, Error> {
        let busy =
            || Error::Refused("a step is under review already\nhelp: wait for its answer".into());
        let _one_at_a_time = self.steps.reviewing.try_lock().ok_or_else(busy)?;
        let summary = summary.filter(|text| !text.trim().is_empty());
        let summary = summary.map(|text| text.chars().take(MAX_SUMMARY_CHARACTERS).collect());
        let started = Instant::now();
        let outcome = match self.stage() {
            Some(_) => self.end_stage(summary)?,
            None => self.end_step(summary, false)?,
        };
        if started.elapsed() > LONG_WAIT {
            self.tell_agent(outcome.message.clone());
        }
        Ok(outcome)
    }

    /// The agent takes its work to be complete. Gives a message if it is not.
    pub(crate) fn close_last_step(&self) -> Result<Option<String>, Error> {
        let _one_at_a_time = self.steps.reviewing.lock();
        if let Some((_, stage)) = self.stage() {
            let reminded = std::mem::replace(&mut self.steps.tally.lock().reminded, true);
            return Ok((!reminded).then(|| {
                format!("Stage `{}` has not ended. If it is complete, {HOW_TO_END}.", stage.name)
            }));
        }
        if self.is_ending() || !self.policy().gates() {
            return Ok(None);
        }
        let now = self.checkpoint(CheckpointKind::Tool, "the end of a turn")?;
        if !self.has_unreviewed_changes(&now, now.commit.as_deref())? {
            return Ok(None);
        }
        let outcome = self.end_step(None, true)?;
        Ok((!outcome.approved).then_some(outcome.message))
    }

    /// Why the work may not leave, if a stage or a mandatory review is still to be done.
    pub(crate) fn missing_review(
        &self,
        at: &Checkpoint,
        tip: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let name = self.name();
        if let Some((_, stage)) = self.stage() {
            return Ok(Some(format!(
                "session `{name}` is in stage `{}`, and work leaves only after the last\nhelp: let the agent finish, or \
                 end the stage with `toprope review {name}`",
                stage.name
            )));
        }
        Ok(self.has_unreviewed_changes(at, tip)?.then(|| {
            format!("session `{name}` has changes that no one has reviewed\nhelp: review them with `toprope review {name}`")
        }))
    }
}
