//! The thread that watches the tree while a session runs.

use std::thread;
use std::time::{Duration, Instant};

use toprope_workspace::{CheckpointKind, Look};

use super::strays::Patience;
use crate::{Error, Session};

/// A command that ends sooner needs no watcher, unless it has a scope or masks: the last scan sees all.
const HEAD_START: Duration = Duration::from_millis(30);
/// How often git is looked at.
const TICK: Duration = Duration::from_millis(200);
/// How long a file that looks temporary may stay out of bounds, and how often a tree without watches is scanned.
const GRACE: Duration = Duration::from_secs(1);
/// Lets a busy writer's events gather, so that the watcher takes little of its time.
const BREATH: Duration = Duration::from_millis(2);

impl Session {
    /// Call before the command starts.
    pub(crate) fn start_watching(&self) -> Result<(), Error> {
        self.workspace.begin_run()?;
        let has_masks = self.opened.here && !self.workspace.withheld().is_empty();
        let is_narrow = self.workspace.is_narrow() || has_masks;
        if is_narrow {
            self.workspace.start_watching()?;
            self.remark_on_watches();
        }
        let session = self.handle();
        thread::Builder::new().spawn(move || {
            if !is_narrow {
                thread::sleep(HEAD_START);
            }
            if let Err(error) = session.watch() {
                session.fail(&error);
            }
        })?;
        Ok(())
    }

    /// Call once nothing runs any more. It waits for a question about a stray write to be answered.
    pub(crate) fn stop_watching(&self) -> Result<(), Error> {
        self.check_bounds(self.workspace.last_look(), Patience::None)?;
        self.dismiss_watcher();
        Ok(self.workspace.end_run()?)
    }

    /// Once this returns, the watcher touches nothing any more.
    pub(crate) fn dismiss_watcher(&self) {
        *self.work.checking.lock() = true;
    }

    fn remark_on_watches(&self) {
        if !self.workspace.hears_all() {
            self.remark(
                "the system ran out of inotify watches, so the tree was scanned once a second instead; raise \
                 fs.inotify.max_user_watches and max_user_instances".into(),
            );
        }
    }

    fn watch(&self) -> Result<(), Error> {
        if self.is_ending() {
            return Ok(());
        }
        self.workspace.open_watcher();
        self.check_bounds(Look::Hinted, Patience::ForTemporaries)?;
        self.remark_on_watches();
        let (mut git, mut ticked, mut due) = (self.workspace.git_activity(), Instant::now(), None);
        self.follow_git()?;
        let mut drift_due = Some(Instant::now());
        while !self.is_ending() {
            let heard = self.workspace.listen(TICK);
            let frozen = heard
                .urgent
                .then(|| self.await_first_bytes())
                .map(|()| self.freeze())
                .transpose()?;
            let has_temporaries =
                heard.suspect && self.check_bounds(Look::Hinted, Patience::ForTemporaries)?;
            drop(frozen);
            if heard.temporary || has_temporaries || !self.workspace.hears_all() {
                due.get_or_insert(Instant::now() + GRACE);
            }
            if due.take_if(|due| Instant::now() >= *due).is_some()
                && self.check_bounds(Look::Hinted, Patience::ForNewTemporaries)?
            {
                due = Some(Instant::now() + GRACE);
            }
            if !heard.unmasked.is_empty() {
                self.report_unmasked(&heard.unmasked);
            }
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                if std::mem::replace(&mut git, self.workspace.git_activity()) != git {
                    self.follow_git()?;
                }
            }
            if drift_due.take_if(|due| Instant::now() >= *due).is_some() {
                self.watch_drift();
            }
            if heard.anything {
                drift_due.get_or_insert(Instant::now() + GRACE);
                thread::sleep(BREATH);
            }
        }
        Ok(())
    }

    /// Takes a checkpoint of a new commit and, with `--here`, carries it to the user's repository.
    fn follow_git(&self) -> Result<(), Error> {
        let is_over = self.work.checking.lock();
        if *is_over || self.is_ending() {
            return Ok(());
        }
        self.exchange();
        if self.workspace.has_new_commit()? {
            self.workspace.checkpoint(CheckpointKind::Commit, "a commit", Look::Hinted)?;
        }
        Ok(())
    }

    /// A failure is tried again at git's next move, and reported at the end if it lasts.
    pub(super) fn exchange(&self) {
        self.workspace.exchange().into_iter().flatten().for_each(|remark| self.remark(remark));
    }
}
