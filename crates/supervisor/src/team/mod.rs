//! Other people's view of a session: the team server, audit collectors and webhooks.

mod approver;
mod budget;
mod webhook;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toprope_core::{Event, EventKind};
use toprope_policy::baseline::Baseline;
use toprope_team::Team;

use crate::{Error, Session};

const REPORT_INTERVAL: Duration = Duration::from_secs(2);
const REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// How long the end of a session waits for its last report. The next one sends what is left.
const LAST_REPORT_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Reporting {
    /// Whether this supervisor has recorded anything.
    pub has_news: AtomicBool,
    refreshed: Mutex<Option<Instant>>,
    /// Why the last report failed.
    failure: Mutex<Option<String>>,
    approver: std::sync::OnceLock<()>,
    announcements: std::sync::Arc<()>,
}

impl Session {
    /// The baseline is the one layer that a session does not keep as it was at its start.
    pub(crate) fn follow_baseline(&self) -> Result<(), Error> {
        let current = Baseline::current(&self.dirs)?;
        if self.policy().snapshot().sources.iter().filter(|it| it.is_baseline()).eq(&current) {
            return Ok(());
        }
        let names: Vec<_> = current.iter().map(|source| source.name.as_str()).collect();
        let detail = format!("the organisation's layer changed: {}", names.join(", "));
        self.amend_policy(|snapshot| {
            snapshot.sources.retain(|source| !source.is_baseline());
            snapshot.sources.splice(..0, current);
        })?;
        self.try_record(&Event::new(EventKind::Context, detail))
    }

    pub(crate) fn start_reporting(&self) {
        if !self.has_audience() {
            return;
        }
        self.every(REPORT_INTERVAL, |session| {
            session.report();
            if let Err(error) = session.follow_baseline() {
                session.fail(&error);
            }
        });
    }

    pub(crate) fn report_last(&self) {
        if !self.reporting.has_news.swap(false, Relaxed) || !self.has_audience() {
            return;
        }
        let (session, (done, finished)) = (self.handle(), mpsc::channel());
        thread::spawn(move || {
            session.report();
            done.send(())
        });
        let is_late = finished.recv_timeout(LAST_REPORT_PATIENCE).is_err();
        let late = || is_late.then(|| "sending it takes long".to_owned());
        if let Some(why) = self.reporting.failure.lock().clone().or_else(late) {
            self.tell_user(&format!("what is not reported yet goes with the next session: {why}"));
        }
    }

    fn has_audience(&self) -> bool {
        !matches!(Team::load(&self.dirs), Ok(None))
            || !self.policy().report_to(|it| &it.otlp).is_empty()
    }

    /// Each destination is tried, whatever becomes of the others.
    fn report(&self) {
        let headers = std::env::var("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let events = (self.opened.project.as_path(), self.opened.started);
        let mut outcomes = vec![self.sync_team()];
        for url in self.policy().report_to(|it| &it.otlp) {
            outcomes.push(
                toprope_team::export_otlp(&self.dirs, &self.ledger, events, &url, &headers)
                    .map(drop),
            );
        }
        *self.reporting.failure.lock() =
            outcomes.into_iter().find_map(|it| Some(it.err()?.to_string()));
    }

    fn sync_team(&self) -> Result<(), toprope_team::Error> {
        let Some(team) = Team::load(&self.dirs)? else { return Ok(()) };
        let mut refreshed = self.reporting.refreshed.lock();
        let is_due = refreshed.is_none_or(|last| last.elapsed() > REFRESH_INTERVAL);
        let refresh =
            if is_due { team.refresh().map(|_| *refreshed = Some(Instant::now())) } else { Ok(()) };
        team.upload(&self.ledger).and(refresh)
    }

    /// Until the session ends, on a thread of its own.
    fn every(&self, interval: Duration, mut work: impl FnMut(&Self) + Send + 'static) {
        let session = self.handle();
        thread::spawn(move || {
            while !session.is_ending() {
                work(&session);
                thread::sleep(interval);
            }
        });
    }

    /// The question as it may leave this machine.
    fn redacted(&self, question: &toprope_core::Question) -> toprope_core::Question {
        const MAX_BYTES: usize = 256 << 10;
        let clean = |text: &String| {
            let mut text = self.ledger.redact(text);
            if text.len() > MAX_BYTES {
                text.truncate(text.floor_char_boundary(MAX_BYTES));
                text += "\n[the rest is too long to send]";
            }
            text
        };
        toprope_core::Question {
            resource: clean(&question.resource),
            rule: clean(&question.rule),
            reason: clean(&question.reason),
            agent_reason: question.agent_reason.as_ref().map(clean),
            detail: clean(&question.detail),
            diff: clean(&question.diff),
            ..question.clone()
        }
    }
}
