//! Telling open pages when to refresh.

use std::thread;
use std::time::{Duration, Instant};

use axum::extract::ws::Message;
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use tokio::sync::watch;
use toprope_core::SessionState;
use toprope_web::Problem;

use crate::{App, Shared};

const TICK: Duration = Duration::from_millis(25);
/// A question follows an event, so the sessions are asked at each tick for this long after one.
const ALERT: Duration = Duration::from_millis(300);
/// How often they are asked otherwise, and how often events alone refresh a page.
const CALM: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Changes(watch::Sender<()>);

pub async fn follow(State(app): Shared, upgrade: WebSocketUpgrade) -> Response {
    let mut changes = app.changes.0.subscribe();
    upgrade.max_message_size(1024).on_upgrade(async move |mut socket| {
        // The first message covers the time since the page was made.
        while socket.send(Message::text("")).await.is_ok() {
            tokio::select! {
                _ = changes.changed() => {}
                _ = socket.recv() => break,
            }
        }
    })
}

pub fn watch(app: &App) {
    let (mut revision, mut shown_revision, mut shown) = (None, None, Vec::new());
    let [mut written_at, mut looked_at, mut told_at] = [Instant::now(); 3];
    loop {
        thread::sleep(TICK);
        if app.changes.0.is_closed() {
            continue;
        }
        let latest = app.ledger.revision().ok();
        if std::mem::replace(&mut revision, latest) != latest {
            written_at = Instant::now();
        }
        if written_at.elapsed() > ALERT && looked_at.elapsed() < CALM {
            continue;
        }
        looked_at = Instant::now();
        let urgent = sessions_and_questions(app).unwrap_or_default();
        if urgent != shown || (revision != shown_revision && told_at.elapsed() > CALM) {
            (shown, shown_revision, told_at) = (urgent, revision, Instant::now());
            app.changes.0.send_replace(());
        }
    }
}

/// The ids of the running sessions and of their questions.
fn sessions_and_questions(app: &App) -> Result<Vec<String>, Problem> {
    let (dirs, sessions) = (&app.setting.dirs, app.ledger.sessions(None)?);
    let records = sessions.iter().map(|listed| &listed.record);
    let running: Vec<_> =
        records.filter(|it| toprope_supervisor::state(dirs, it) != SessionState::Ended).collect();
    let questions = app.inbox.collect(dirs, &running).into_iter().map(|(_, question)| question.id);
    Ok(running.iter().map(|record| record.id.clone()).chain(questions).collect())
}
