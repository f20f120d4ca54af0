//! Serving the control protocol, which only the session's owner can reach.

pub mod client;

use std::io;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use toprope_core::protocol::{CONTROL_SOCKET, Channel, Reply, Request};
use toprope_core::{Choice, QuestionKind};

use crate::{Ending, Error, Session};

const MAX_CONNECTIONS: usize = 256;

impl Session {
    pub(crate) fn serve_control(&self) -> Result<(), Error> {
        let listener = Channel::listen(self.dir.path(), CONTROL_SOCKET)
            .map_err(Error::state(self.dir.path()))?;
        serve_each(self.handle(), listener, MAX_CONNECTIONS, |session, mut channel| {
            let request = channel.receive()?;
            let _finish_before_exit = session.serving.read_recursive();
            match request {
                Request::Exec { argv, terminal } => session.serve_exec(channel, argv, terminal),
                request => channel.reply(session.serve(request)),
            }
        });
        Ok(())
    }

    /// Serves a request, in a running session or an ended one.
    pub(crate) fn serve(&self, request: Request) -> Result<Value, Error> {
        match request {
            Request::Work(work) => self.serve_work(work),
            Request::Pending => reply(self.desk.pending()),
            Request::Answer { id, reply: chosen, message, by } => {
                reply(self.desk.answer(&id, chosen, message, by)?)
            }
            Request::Allow { action, by } => reply(self.allow(&action, by)?),
            Request::Release { budget_usd, timeout_seconds, by } => {
                reply(self.running()?.release(
                    budget_usd,
                    timeout_seconds.map(Duration::from_secs),
                    &by,
                )?)
            }
            Request::Stop { by } => reply(
                self.running()
                    .map(|session| session.end(Ending::Halted(format!("stopped by {by}"))))?,
            ),
            Request::PullRequest { request, accepts_host_run, by } => {
                reply(self.pull_request(request, accepts_host_run, &by)?)
            }
            Request::Exec { .. } => Err(Error::NotRunning(self.name().into())),
        }
    }

    fn running(&self) -> Result<&Self, Error> {
        self.running_sandbox().map(|_| self).ok_or_else(|| Error::NotRunning(self.name().into()))
    }

    /// Sets the session's own limits anew.
    pub fn set_limits(
        &self,
        budget_usd: Option<f64>,
        timeout: Option<Duration>,
    ) -> Result<(), Error> {
        if let Some(usd) = budget_usd {
            self.amend_policy(|snapshot| snapshot.session.budget_usd = Some(usd))?;
        }
        if let Some(limit) = timeout {
            self.set_timeout(limit);
        }
        Ok(())
    }

    /// Answers "go on" wherever a pause offers it. A review needs a real answer.
    fn release(
        &self,
        budget_usd: Option<f64>,
        timeout: Option<Duration>,
        by: &str,
    ) -> Result<(), Error> {
        self.set_limits(budget_usd, timeout)?;
        let pending = self.desk.pending();
        let releases = |question: &&toprope_core::Question| {
            question.kind != QuestionKind::Drift && question.choices.contains(&Choice::GoOn)
        };
        let pauses: Vec<_> = pending.iter().filter(releases).collect();
        if pauses.is_empty() && budget_usd.is_none() && timeout.is_none() {
            let name = self.name();
            return Err(Error::Refused(match pending.first() {
                Some(open) => format!(
                    "session `{name}` waits for an answer\nhelp: `toprope approve {0}` or `toprope deny {0}`",
                    open.id
                ),
                None => format!(
                    "session `{name}` is running already\nhelp: run a command in it with `toprope exec {name} -- CMD`"
                ),
            }));
        }
        for question in pauses {
            self.desk.answer(&question.id, Reply::Choose(Choice::GoOn), None, by.into())?;
        }
        Ok(())
    }
}

pub(crate) fn reply(value: impl Serialize) -> Result<Value, Error> {
    Ok(serde_json::to_value(value)?)
}

/// Gives each connection a thread, and hangs up on those past `limit`.
pub(crate) fn serve_each(
    session: Arc<Session>,
    listener: UnixListener,
    limit: usize,
    serve: fn(&Session, Channel) -> io::Result<()>,
) {
    let in_use = Arc::new(());
    thread::spawn(move || {
        for stream in listener.incoming() {
            match stream {
                Ok(stream) if Arc::strong_count(&in_use) <= limit => {
                    let (session, slot) = (session.clone(), in_use.clone());
                    // A client that goes away or cannot get a thread sees its connection close, and fails closed.
                    let _ = thread::Builder::new()
                        .spawn(move || (serve(&session, Channel::new(stream)), drop(slot)));
                }
                Ok(_) => {}
                // Out of descriptors, most likely; some will be closed.
                Err(_) => thread::sleep(Duration::from_millis(20)),
            }
        }
    });
}
