//! Reaching a session, whether or not it runs.

use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use toprope_core::protocol::{CONTROL_SOCKET, Channel, Request};
use toprope_core::{Dirs, SessionRecord, SessionState};

use crate::{Error, Options, Session};

/// How long to wait for a supervisor that is starting, ending or serving one request.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn state(dirs: &Dirs, record: &SessionRecord) -> SessionState {
    match record.ended.is_none() && dirs.session(&record.id).is_supervised() {
        true if record.paused => SessionState::Paused,
        true => SessionState::Running,
        false => SessionState::Ended,
    }
}

/// Whether a session ended with work that has not left it, or was killed before it could tell.
pub fn may_have_work(dirs: &Dirs, record: &SessionRecord) -> bool {
    record.unlanded
        || (!record.here && record.ended.is_none() && !dirs.session(&record.id).is_supervised())
}

/// The session's supervisor, or the right to be it.
pub enum Contact {
    Running(Channel),
    Ended(std::fs::File),
}

pub fn contact(dirs: &Dirs, record: &SessionRecord) -> Result<Contact, Error> {
    let dir = dirs.session(&record.id);
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if let Ok(channel) = Channel::connect(dir.path(), CONTROL_SOCKET) {
            return Ok(Contact::Running(channel));
        }
        if let Some(lock) = dir.try_lock().map_err(Error::state(dir.path()))? {
            return Ok(Contact::Ended(lock));
        }
        thread::sleep(Duration::from_millis(5));
    }
    Err(Error::Busy(record.name.clone()))
}

/// Has the session's supervisor serve `request`. If it has none, this process stands in for that one request.
pub fn send<T: DeserializeOwned>(
    dirs: &Dirs,
    record: &SessionRecord,
    request: &Request,
) -> Result<T, Error> {
    match contact(dirs, record)? {
        Contact::Running(mut channel) => Ok(channel.call(request)?),
        Contact::Ended(lock) => {
            let session = Session::open(dirs, &record.id, lock, Options::default())?;
            let reply = session.serve(request.clone());
            session.close();
            Ok(serde_json::from_value(reply?)?)
        }
    }
}

/// The questions that wait in a session. Unlike [`send`], this never opens an ended one.
pub fn pending(dirs: &Dirs, record: &SessionRecord) -> Vec<toprope_core::Question> {
    let channel = record
        .ended
        .is_none()
        .then(|| Channel::connect(dirs.session(&record.id).path(), CONTROL_SOCKET));
    channel.and_then(|channel| channel.ok()?.call(&Request::Pending).ok()).unwrap_or_default()
}
