//! The intent monitor. An alert is neither a question nor a pause: the work goes on unless a person steps in.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use toprope_core::{
    Answer, Attempt, Choice, Event, EventKind, Question, QuestionKind, Referee, ScopeMode,
};
use toprope_intent::{Drift, DriftKind, Vocabulary, Work, drifts};
use toprope_workspace::{Look, listed};

use crate::{Ending, Error, Session};

/// Enough to tell what the work is about, and a bound on the monitor's time and memory.
const MOST_DIFFS: usize = 200;
const MOST_PATHS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Monitor {
    /// Paths whose change was refused or reverted.
    strays: Mutex<BTreeSet<String>>,
    errors_in_a_row: AtomicUsize,
    /// Each kind is raised once a run. Held while the monitor looks.
    raised: Mutex<Vec<DriftKind>>,
    is_due: AtomicBool,
    vocabulary: OnceLock<Vocabulary>,
}

impl Monitor {
    pub fn count_tool_call(&self, failed: bool) {
        match failed {
            true => _ = self.errors_in_a_row.fetch_add(1, Ordering::Relaxed),
            false => self.errors_in_a_row.store(0, Ordering::Relaxed),
        }
    }
}

impl Session {
    /// Takes a path from the project's root.
    pub(crate) fn note_stray(&self, path: &Path) {
        let mut strays = self.monitor.strays.lock();
        if strays.len() < MOST_PATHS && strays.insert(path.to_string_lossy().into()) {
            self.steps.count_stray();
        }
    }

    pub(crate) fn note_refused_edit(&self, attempt: &Attempt) {
        if let Some(path) =
            self.edited_path(attempt).filter(|path| self.out_of_scope(path).is_some())
        {
            self.note_stray(&path);
            self.watch_drift();
        }
    }

    /// Has the monitor look, without holding the agent up.
    pub(crate) fn watch_drift(&self) {
        let errors = self.monitor.errors_in_a_row.load(Ordering::Relaxed);
        if errors > 0 {
            self.alert(
                &Work { errors_in_a_row: errors, ..Work::default() },
                &mut self.monitor.raised.lock(),
            );
        }
        if self.has_intent() && !self.monitor.is_due.swap(true, Ordering::SeqCst) {
            let session = self.handle();
            std::thread::spawn(move || session.look_for_drift(false));
        }
    }

    /// `finished` says that the agent takes the work to be complete.
    pub(crate) fn look_for_drift(&self, finished: bool) {
        let mut raised = self.monitor.raised.lock();
        self.monitor.is_due.store(false, Ordering::SeqCst);
        if self.has_intent()
            && let Err(error) = self.weigh_work(finished, &mut raised)
        {
            self.remark(format!("the intent monitor could not look at the work: {error}"));
        }
    }

    fn has_intent(&self) -> bool {
        self.snapshot().goal.is_some() || self.has_scope()
    }

    fn has_scope(&self) -> bool {
        let scope = self.snapshot().scope;
        scope.mode != ScopeMode::Off && !(scope.allow.is_empty() && scope.block.is_empty())
    }

    fn weigh_work(&self, finished: bool, raised: &mut Vec<DriftKind>) -> Result<(), Error> {
        let changes = self.workspace.changes_since(None, Look::Hinted)?;
        let mut paths = self.monitor.strays.lock().clone();
        paths.extend(changes.iter().map(|change| change.path.to_string_lossy().into()));
        let paths = Vec::from_iter(paths);
        let is_outside = |path: &&String| self.workspace.breach(path.as_ref(), false).is_some();
        let outside: Option<Vec<_>> =
            self.has_scope().then(|| paths.iter().filter(is_outside).cloned().collect());
        let needs_diff = outside.is_none() && !raised.contains(&DriftKind::Unrelated);
        let patch = if needs_diff {
            self.workspace.patch(&changes[..changes.len().min(MOST_DIFFS)])?
        } else {
            Vec::new()
        };
        let goal = self.snapshot().goal;
        let diff = &String::from_utf8_lossy(&patch);
        self.alert(
            &Work {
                goal: goal.as_deref(),
                paths: &paths,
                outside_scope: outside.as_deref(),
                diff,
                errors_in_a_row: 0,
                finished,
            },
            raised,
        );
        Ok(())
    }

    fn alert(&self, work: &Work<'_>, raised: &mut Vec<DriftKind>) {
        let vocabulary =
            || self.monitor.vocabulary.get_or_init(|| sample_vocabulary(&self.opened.project));
        for Drift { kind, summary, evidence } in drifts(work, vocabulary) {
            if raised.contains(&kind) {
                continue;
            }
            raised.push(kind);
            let (rule, paths) = (kind.to_string(), listed(&evidence));
            self.record(Event {
                resource: paths.clone(),
                rule: rule.clone(),
                ..Event::new(EventKind::Drift, &summary)
            });
            self.remark(format!("the agent may have drifted: {summary}"));
            let goal = work.goal.map(|goal| format!("the goal: {goal}\n")).unwrap_or_default();
            let alert = Question {
                rule,
                reason: "the work goes on unless you step in".into(),
                detail: goal + &paths,
                ..Question::new(
                    QuestionKind::Drift,
                    "drift",
                    &summary,
                    &[Choice::GoOn, Choice::Steer, Choice::Stop],
                )
            };
            if self.pose(alert, Self::act_on_alert).is_err() && !work.finished {
                self.tell_user(&format!("the agent may be drifting: {summary}"));
            }
        }
    }

    fn act_on_alert(&self, answer: &Answer) {
        match (answer.choice, &answer.message) {
            (Choice::Stop, _) => self.end(Ending::Halted(format!("stopped by {}", answer.by))),
            (Choice::Steer, Some(text)) => {
                self.tell_agent(format!("The user is watching your work, and says: {text}"))
            }
            (Choice::Steer, None) => self.tell_agent(
                "The user is watching your work, and asks you to return to the goal.".into(),
            ),
            _ => {}
        }
    }
}

/// Which words are common in the user's checkout, and so say little.
fn sample_vocabulary(project: &Path) -> Vocabulary {
    let entries = ignore::WalkBuilder::new(project)
        .sort_by_file_name(Ord::cmp)
        .build()
        .flatten()
        .take(MOST_PATHS);
    let files: Vec<_> =
        entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())).collect();
    let mut vocabulary = Vocabulary::default();
    for file in files.iter().step_by(files.len().div_ceil(Vocabulary::SAMPLE_FILES).max(1)) {
        let mut start = Vec::new();
        if File::open(file.path())
            .and_then(|file| file.take(Vocabulary::SAMPLE_BYTES as u64).read_to_end(&mut start))
            .is_ok()
        {
            vocabulary.add_file(&String::from_utf8_lossy(&start));
        }
    }
    vocabulary
}
