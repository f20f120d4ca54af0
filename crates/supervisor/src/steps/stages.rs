//! The end of a stage: its document, its commands, its reviewer and its person, in that order.

use serde_json::json;
use toprope_core::files::read_text;
use toprope_core::protocol::StepOutcome;
use toprope_core::{Choice, Effect, Event, EventKind, Mount, Question, QuestionKind, Referee};
use toprope_policy::file::Stage;
use toprope_workspace::{Checkpoint, listed};

use super::HOW_TO_END;
use super::progress::EndedStage;
use super::stage_bounds::{NOTES, NOTES_FOLDER};
use crate::{Error, Session};

/// After this many rounds a reviewer's no goes to a person, so that two agents cannot argue for ever.
const MOST_ROUNDS: usize = 3;
/// What a shell exits with when it could not start the command at all.
const DID_NOT_RUN: [i32; 2] = [126, 127];

/// Why a stage did not end.
enum Unmet {
    /// Something is missing, and the work so far stays.
    Condition(String),
    Rejected(String),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Unmet {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl Session {
    pub(super) fn stage_briefing(&self) -> Option<String> {
        let ((index, stage), progress) = (self.stage()?, self.progress());
        let mut lines = vec![format!(
            "Stage {} of {}: {}.",
            index + 1,
            progress.instructions.len(),
            stage.name
        )];
        lines.extend(
            stage
                .is_read_only()
                .then(|| format!("The project is read-only. `{NOTES}` and `/tmp` can be written.")),
        );
        lines.push(progress.instructions[index].trim().into());
        lines.extend(
            stage.document.iter().map(|name| format!("This stage must write `{NOTES}/{name}`.")),
        );
        lines.push(format!("When the stage is complete, {HOW_TO_END}."));
        Some(lines.join("\n"))
    }

    /// The stages' documents and results, for whoever lets the work leave.
    pub(crate) fn stage_evidence(&self) -> String {
        self.progress().stages.iter().map(describe).collect::<Vec<_>>().join("\n\n")
    }

    /// Ends the current stage, and any after it that only review it.
    pub(super) fn end_stage(&self, summary: Option<String>) -> Result<StepOutcome, Error> {
        let _frozen = self.freeze()?;
        let (mut told, mut approved) = (Vec::new(), true);
        while let Some((index, stage)) =
            self.stage().filter(|(_, stage)| approved && (told.is_empty() || only_reviews(stage)))
        {
            let start = self.workspace.find_checkpoint(self.progress().stage_start())?;
            let said = match self.examine(index, &stage, &start, summary.clone()) {
                Ok(ended) => {
                    self.workspace.tag(&ended.checkpoint, &stage.name)?;
                    self.change_progress(|progress| progress.stages.push(ended))?;
                    "has ended".into()
                }
                Err(Unmet::Condition(missing)) => format!("has not ended: {missing}"),
                Err(Unmet::Rejected(why)) if only_reviews(&stage) => {
                    self.change_progress(|progress| drop(progress.stages.pop()))?;
                    format!("sent the work back: {why}")
                }
                Err(Unmet::Rejected(why)) => {
                    self.rollback(&start.id, "the stage's review")?;
                    format!("was rejected, and its changes to the project are undone: {why}")
                }
                Err(Unmet::Error(error)) => return Err(error),
            };
            approved = self.progress().stages.len() > index;
            let event = Event {
                action: "stage".into(),
                resource: stage.name.clone(),
                ..Event::new(EventKind::Stage, &said)
            };
            self.record(event.ruled(if approved { Effect::Allow } else { Effect::Deny }, "stages"));
            told.push(format!("Stage `{}` {said}", stage.name));
        }
        // The next stage must not begin within the last one's bounds.
        self.enter_stage().inspect_err(|error| self.fail(error))?;
        *self.steps.tally.lock() = Default::default();
        told.push(
            self.stage_briefing()
                .unwrap_or("All stages have ended, and the work may leave.".into()),
        );
        Ok(StepOutcome { approved, message: told.join("\n\n") })
    }

    fn examine(
        &self,
        index: usize,
        stage: &Stage,
        start: &Checkpoint,
        summary: Option<String>,
    ) -> Result<EndedStage, Unmet> {
        let now = self.settled_checkpoint(&stage.name)?;
        let changed = self.workspace.changes(start, &now)?.into_iter().map(|change| change.path);
        let strays: Vec<_> =
            changed.filter(|path| !stage.is_read_only() && !stage.may_write(path)).collect();
        if !strays.is_empty() {
            return Err(Unmet::Condition(format!(
                "it may not change {}; undo that",
                listed(&strays)
            )));
        }
        let document = stage
            .document
            .as_ref()
            .map(|name| self.read_document(name, &stage.sections))
            .transpose()?;
        let mut ended = EndedStage {
            name: stage.name.clone(),
            checkpoint: now.id.clone(),
            document,
            results: Vec::new(),
        };
        for (line, must_pass) in [(&stage.fails, false), (&stage.passes, true)] {
            if let Some(line) = line {
                ended.results.push(self.try_command(line, must_pass, &now, &ended)?);
            }
        }
        let evidence = |ended: &EndedStage| {
            format!("{}\n\n{}", self.stage_evidence(), describe(ended)).trim().to_owned()
        };
        let diff = self.diff_to_review(start, &now)?;
        let mut needs_person = stage.person;
        if let Some(reviewer) = &stage.reviewer {
            let progress = self.progress();
            let matter = json!({"stage": stage.name, "work": evidence(&ended), "diff": diff});
            let review = self.put_to_reviewer(reviewer, &progress.instructions[index], matter);
            if review.effect == Effect::Deny && progress.sent_back < MOST_ROUNDS {
                self.change_progress(|progress| progress.sent_back += 1)?;
                return Err(Unmet::Rejected(review.text));
            }
            needs_person |= review.effect != Effect::Allow;
            ended.results.push(format!("the reviewer's words: {}", review.text));
        }
        if needs_person {
            ended.results.push(self.ask_about_stage(
                stage,
                Question {
                    detail: evidence(&ended),
                    diff,
                    agent_reason: summary,
                    ..question(stage)
                },
            )?);
        }
        Ok(ended)
    }

    fn read_document(&self, name: &str, sections: &[String]) -> Result<(String, String), Unmet> {
        let path = self.dir.join(NOTES_FOLDER).join(name);
        // The agent is frozen, so what is a plain file now is no link to the host's files a moment later.
        let text = path
            .symlink_metadata()
            .is_ok_and(|found| found.is_file())
            .then(|| read_text(&path).ok())
            .flatten();
        let text = text.filter(|text| !text.trim().is_empty());
        let text = text.ok_or_else(|| {
            Unmet::Condition(format!("`{NOTES}/{name}` must be a text file, and not an empty one"))
        })?;
        let headings =
            Vec::from_iter(text.lines().filter(|line| line.trim_start().starts_with('#')))
                .join("\n")
                .to_lowercase();
        let missing: Vec<_> =
            sections.iter().filter(|section| !headings.contains(&section.to_lowercase())).collect();
        match missing.is_empty() {
            true => Ok((name.into(), text)),
            false => Err(Unmet::Condition(format!(
                "`{NOTES}/{name}` needs a heading for {}",
                listed(&missing)
            ))),
        }
    }

    /// The command sees the documents as they were sealed, so that a reproduction cannot be weakened later.
    fn try_command(
        &self,
        line: &str,
        must_pass: bool,
        at: &Checkpoint,
        ended: &EndedStage,
    ) -> Result<String, Unmet> {
        let progress = self.progress();
        let documents =
            progress.stages.iter().chain([ended]).filter_map(|stage| stage.document.as_ref());
        let mounts = documents
            .map(|(name, text)| Mount::file(format!("{NOTES}/{name}"), text.as_bytes()))
            .collect();
        let ran =
            self.run_on_copy(at, None, &format!("export TOPROPE_NOTES={NOTES}\n{line}"), mounts)?;
        let (code, wanted) = (ran.code, if must_pass { "pass" } else { "fail" });
        match (code == 0) == must_pass && !DID_NOT_RUN.contains(&code) {
            true if must_pass => Ok(format!("`{line}` passed")),
            true => Ok(format!("`{line}` failed with exit code {code}, as it must")),
            false => Err(Unmet::Condition(format!(
                "`{line}` must run and {wanted}, and exited with {code}:\n{}",
                ran.output
            ))),
        }
    }

    fn ask_about_stage(&self, stage: &Stage, question: Question) -> Result<String, Unmet> {
        let paused = self.pause(&format!("stage `{}` waits for its review", stage.name))?;
        match paused.ask(question) {
            Some(answer) if answer.choice == Choice::Approve => {
                Ok(format!("approved by {}", answer.by))
            }
            Some(answer) => {
                Err(Unmet::Rejected(answer.message.unwrap_or("the user said no".into())))
            }
            None => Err(Unmet::Condition("the session has ended".into())),
        }
    }
}

/// Such a stage leaves the agent nothing to do.
fn only_reviews(stage: &Stage) -> bool {
    stage.is_read_only() && stage.document.is_none() && (stage.person || stage.reviewer.is_some())
}

fn question(stage: &Stage) -> Question {
    Question {
        rule: "stages".into(),
        reason: "a person approves this stage before the work goes on".into(),
        ..Question::new(
            QuestionKind::Step,
            "stage",
            &stage.name,
            &[Choice::Approve, Choice::Stop, Choice::Reject],
        )
    }
}

fn describe(stage: &EndedStage) -> String {
    let document = stage
        .document
        .iter()
        .map(|(name, text)| format!("{name}, in the agent's own words:\n{}", text.trim_end()));
    Vec::from_iter(
        [format!("Stage {}", stage.name)]
            .into_iter()
            .chain(document)
            .chain(stage.results.iter().cloned()),
    )
    .join("\n")
}
