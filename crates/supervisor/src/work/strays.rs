//! Holding the scope and the protected paths: refusing an edit, or freezing, quarantining and reverting a write.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toprope_core::pattern::PathPattern;
use toprope_core::{
    Action, ActionKind, Choice, Decision, Effect, Event, EventKind, Layer, Question, QuestionKind,
    Referee,
};
use toprope_workspace::{Inspection, Look, Stray, listed};

use super::open_files::OpenStrays;
use crate::pause::Paused;
use crate::{Error, Session};

/// The most writes of one check that get an audit event each, or a place in the question's diff.
const MOST_NAMED: usize = 200;

/// What to make of a new file that is out of bounds, but named like one that is about to be renamed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    None,
    ForTemporaries,
    /// Only for those that are new since the last check.
    ForNewTemporaries,
}

impl Session {
    /// The scope's refusal of an edit, if it has one.
    pub(crate) fn out_of_scope(&self, edited: &Path) -> Option<Decision> {
        let breach = self.workspace.breach(edited, false)?;
        (breach.enforced && !breach.protected).then(|| {
            Decision::new(
                Effect::Deny,
                Layer::Session,
                breach.rule,
                "the path is outside this session's scope",
            )
        })
    }

    /// Settles every write that is out of bounds. Says whether it left temporary files for a later check.
    pub(crate) fn check_bounds(&self, look: Look, patience: Patience) -> Result<bool, Error> {
        let is_over = self.work.checking.lock();
        if *is_over {
            return Ok(false);
        }
        let tree = self.work.tree.lock();
        let inspection = self.workspace.inspect(look)?;
        let mut waiting = self.work.temporaries.lock();
        let seen = std::mem::take(&mut *waiting);
        let may_wait = |stray: &Stray| match patience {
            Patience::None => false,
            Patience::ForTemporaries => stray.looks_temporary(),
            Patience::ForNewTemporaries => {
                stray.looks_temporary() && !seen.iter().any(|path| path == stray.path())
            }
        };
        if inspection.strays.iter().all(may_wait) {
            waiting.extend(inspection.strays.iter().map(|stray| stray.path().to_owned()));
            return Ok(!waiting.is_empty());
        }
        drop(waiting);
        inspection.changes().iter().for_each(|change| self.note_stray(&change.path));
        if inspection.enforced().next().is_none() {
            self.warn_of(&inspection);
            return Ok(self.workspace.keep(&inspection).map(|()| false)?);
        }
        self.await_first_bytes();
        let paused =
            self.pause(&format!("a write to {} was out of bounds", listed(&paths(&inspection))))?;
        let inspection = self.workspace.quarantine()?;
        self.warn_of(&inspection);
        if inspection.enforced().next().is_none() {
            return Ok(self.workspace.keep(&inspection).map(|()| false)?);
        }
        // In the checkout itself the write may be the user's own, so there the question comes first.
        let open = (!self.opened.here).then(|| self.hold_open_strays()).transpose()?;
        if !self.opened.here {
            self.revert(&inspection)?;
        }
        drop(tree);
        self.ask_about(&paused, &inspection, open).map(|()| false)
    }

    fn revert(&self, inspection: &Inspection) -> Result<(), Error> {
        // A timer can wake a stopped process.
        let _frozen = self.freeze()?;
        self.workspace.revert(inspection)?;
        for stray in inspection.enforced().take(MOST_NAMED) {
            self.record(event(
                EventKind::Revert,
                stray,
                Effect::Deny,
                "reverted, and kept in quarantine",
            ));
        }
        let names = listed(&paths(inspection));
        self.remark(format!(
            "reverted a write to {names}; see `toprope quarantine {}`",
            self.name()
        ));
        Ok(())
    }

    fn ask_about(
        &self,
        paused: &Paused<'_>,
        inspection: &Inspection,
        open: Option<OpenStrays>,
    ) -> Result<(), Error> {
        let Some(first) = inspection.enforced().next() else { return Ok(()) };
        let (paths, rule, here) = (paths(inspection), &first.breach.rule, self.opened.here);
        let names = listed(&paths);
        let can_widen = inspection.enforced().all(|stray| stray.breach.rule.starts_with("--allow"));
        let choices: Vec<_> = [Choice::GoOn, Choice::Keep, Choice::Widen, Choice::Stop]
            .into_iter()
            .filter(|choice| can_widen || *choice != Choice::Widen)
            .collect();
        let changes: Vec<_> = inspection.changes().into_iter().take(MOST_NAMED).collect();
        let answer = paused.ask(Question {
            rule: rule.clone(),
            reason: match here {
                true => "it is out of bounds, and may be your own; to go on reverts it, with a copy in quarantine".into(),
                false => "it was out of bounds, so it is reverted and in quarantine".into(),
            },
            detail: if paths.len() > 1 { format!("all of them: {names}") } else { String::new() },
            diff: super::shortened_patch(&self.workspace.patch(&changes)?),
            ..Question::new(QuestionKind::Scope, "edit", paths[0].to_string_lossy(), &choices)
        });
        let _tree = self.work.tree.lock();
        match answer.map(|answer| answer.choice) {
            Some(choice @ (Choice::Keep | Choice::Widen)) => {
                match open {
                    Some(open) => {
                        self.workspace.restore(inspection).map(|()| open.put_back())??
                    }
                    None => self.workspace.keep(inspection)?,
                }
                if choice == Choice::Widen {
                    self.widen(&paths)?;
                }
                self.tell_agent(format!(
                    "Your write to {names} was out of bounds ({rule}). The user chose to keep it."
                ));
                return Ok(());
            }
            None if here => {
                self.remark(format!("a write to {names} was out of bounds and is still in place; `toprope rollback` undoes it"));
                return Ok(self.workspace.accept(inspection)?);
            }
            // The user may have edited them again while the question waited.
            _ if here && self.workspace.has_changed_since(inspection)? => {
                self.revert(&self.workspace.quarantine()?)?
            }
            _ if here => self.revert(inspection)?,
            _ => {}
        }
        self.tell_agent(format!(
            "toprope reverted your write to {names}. Rule: {rule}. This is a decision, not an obstacle: do not write there \
             by another route. If the change is needed, tell the user what you propose, and leave it to them."
        ));
        Ok(())
    }

    /// Allows each path's folder from now on, or at the root the file alone.
    fn widen(&self, paths: &[PathBuf]) -> Result<(), Error> {
        let mut scope = self.snapshot().scope;
        for path in paths {
            let literal = |path: &Path| PathPattern::escape(&path.to_string_lossy());
            let pattern = match path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
                Some(folder) => format!("/{}/**", literal(folder)),
                None => format!("/{}", literal(path)),
            };
            if !scope.allow.contains(&pattern) {
                self.record(Event::new(
                    EventKind::Scope,
                    format!("the scope is widened by {pattern}"),
                ));
                scope.allow.push(pattern);
            }
        }
        self.workspace.set_scope(&scope)?;
        self.update(|record| record.scope = scope.clone())
    }

    /// Reports the writes that `--scope warn` lets stay.
    fn warn_of(&self, inspection: &Inspection) {
        let mut warned = self.work.warned.lock();
        let strays = inspection
            .strays
            .iter()
            .filter(|stray| !stray.breach.enforced && warned.insert(stray.path().to_owned()));
        let strays: Vec<_> = strays.collect();
        let Some(first) = strays.first() else { return };
        for stray in strays.iter().take(MOST_NAMED) {
            self.record(event(
                EventKind::Scope,
                stray,
                Effect::Allow,
                "outside the scope, and left in place",
            ));
        }
        let text = format!(
            "a write to {} is outside the scope ({})",
            listed(&strays.iter().map(|stray| stray.path()).collect::<Vec<_>>()),
            first.breach.rule
        );
        self.tell_user(&text);
        self.tell_agent(format!(
            "toprope: {text}. It stays, and the user has been told. Keep to the scope."
        ));
    }

    /// A mask is a mount, and the kernel drops it when the file beneath is replaced from outside.
    pub(super) fn report_unmasked(&self, paths: &[PathBuf]) {
        self.pause_and_ask(Question {
            reason: format!("it was replaced outside the session, so the agent could now read it; stop, and `toprope resume {}` hides it again", self.name()),
            ..Question::new(QuestionKind::Pause, "read", paths[0].to_string_lossy(), &[Choice::GoOn, Choice::Stop])
        });
    }

    pub(super) fn restore(&self, path: &[u8], by: &str) -> Result<(), Error> {
        let path = Path::new(OsStr::from_bytes(path));
        let (_frozen, _tree) = (self.freeze()?, self.work.tree.lock());
        self.workspace.restore_quarantined(path)?;
        let action = Action::new(ActionKind::Edit, path.to_string_lossy());
        self.tell_agent(format!("The user restored your reverted write to {}.", listed(&[path])));
        self.try_record(&Event {
            approver: Some(by.into()),
            ..Event::new(EventKind::Scope, "restored from quarantine").about(&action)
        })
    }
}

/// The files among the enforced strays or, if there are none, the folders.
fn paths(inspection: &Inspection) -> Vec<PathBuf> {
    let files: Vec<_> = inspection.changes().into_iter().map(|change| change.path).collect();
    if files.is_empty() {
        inspection.enforced().map(|stray| stray.path().to_owned()).collect()
    } else {
        files
    }
}

fn event(kind: EventKind, stray: &Stray, effect: Effect, detail: &str) -> Event {
    Event::new(kind, detail)
        .about(&Action::new(ActionKind::Edit, stray.path().to_string_lossy()))
        .ruled(effect, &stray.breach.rule)
}
