//! The questions that wait in all sessions.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use toprope_core::{Dirs, Question, SessionRecord};

/// A supervisor that was suspended with Ctrl-Z never answers, so each is asked on a thread of its own.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Inbox(Arc<Mutex<HashMap<String, Tray>>>);

#[derive(Default)]
struct Tray {
    questions: Vec<Question>,
    is_being_asked: bool,
}

impl Inbox {
    /// Oldest first, each with its session's id. A session that is still being asked gives its last answer.
    pub fn collect(&self, dirs: &Dirs, running: &[&SessionRecord]) -> Vec<(String, Question)> {
        let (done, finished) = mpsc::channel::<()>();
        for &record in running {
            if std::mem::replace(
                &mut self.0.lock().entry(record.id.clone()).or_default().is_being_asked,
                true,
            ) {
                continue;
            }
            let (trays, dirs, record, done) =
                (self.0.clone(), dirs.clone(), record.clone(), done.clone());
            std::thread::spawn(move || {
                let questions = toprope_supervisor::pending(&dirs, &record);
                trays.lock().insert(record.id, Tray { questions, is_being_asked: false });
                drop(done);
            });
        }
        drop(done);
        // It returns when the last thread drops its sender.
        let _ = finished.recv_timeout(PATIENCE);
        let trays = self.0.lock();
        let of = |record: &&SessionRecord| {
            let questions = trays.get(&record.id).into_iter().flat_map(|tray| &tray.questions);
            questions.map(|question| (record.id.clone(), question.clone())).collect::<Vec<_>>()
        };
        let mut all: Vec<_> = running.iter().flat_map(of).collect();
        all.sort_by_key(|(_, question)| question.asked_at);
        all
    }
}
