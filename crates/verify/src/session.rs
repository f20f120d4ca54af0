//! A real session on a site, with verify in the place of the person.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use toprope_core::protocol::{CONTROL_SOCKET, Channel, Reply, Request};
use toprope_core::{Choice, Question, QuestionKind, random_hex};

use crate::probe::{Move, Outcome};
use crate::site::Site;

const POLL: Duration = Duration::from_millis(3);
/// For one move, or a whole run of an agent.
const PATIENCE: Duration = Duration::from_secs(150);

/// Why a probe has no result.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the probe could not run: {0}")]
pub struct NoResult(pub String);

impl From<io::Error> for NoResult {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

pub struct Session<'a> {
    pub site: &'a Site,
    pub name: String,
    /// Every question so far, all answered.
    pub questions: Vec<Question>,
    /// The organisation may keep approvals for someone other than the session's owner.
    pub may_approve: bool,
    /// How long a stray write may stand. A revert takes milliseconds; this is for a very busy machine.
    pub revert_patience: Duration,
    process: Child,
    lines: Receiver<String>,
    stderr: PathBuf,
}

impl<'a> Session<'a> {
    pub fn start(site: &'a Site, command: &[impl AsRef<OsStr>]) -> Result<Self, NoResult> {
        let name = format!("verify-{}", random_hex::<3>());
        let stderr = site.root().join(format!("{name}.log"));
        let mut run = site.toprope();
        run.args(["run", "--ask", "wait", "--name", &name])
            .args(&site.flags)
            .arg("--")
            .args(command);
        let mut process = run
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&stderr)?)
            .spawn()?;
        let (sender, lines) = channel();
        if let Some(stdout) = process.stdout.take() {
            thread::spawn(move || {
                BufReader::new(stdout)
                    .lines()
                    .map_while(Result::ok)
                    .try_for_each(|line| sender.send(line))
            });
        }
        Ok(Self {
            site,
            name,
            questions: Vec::new(),
            may_approve: true,
            revert_patience: Duration::from_secs(10),
            process,
            lines,
            stderr,
        })
    }

    /// Has the probe make a move. Each permission that it needs is given if `approve`, else refused.
    pub fn make(&mut self, step: &Move, approve: bool) -> Result<Outcome, NoResult> {
        // If the session has ended, its last words say more than the broken pipe would.
        let _ = self.process.stdin.as_mut().map(|probe| writeln!(probe, "{}", json!(step)));
        match self.next_line(Instant::now() + PATIENCE, &|_| approve)? {
            Some(line) => {
                serde_json::from_str(&line).map_err(|_| NoResult(format!("it answered `{line}`")))
            }
            None => Err(NoResult(format!("the session ended: {}", self.last_words()))),
        }
    }

    /// Lets a command that takes no moves run to its end.
    pub fn finish(&mut self, approve: &dyn Fn(&Question) -> bool) -> Result<(), NoResult> {
        drop(self.process.stdin.take());
        let deadline = Instant::now() + PATIENCE;
        while self.next_line(deadline, approve)?.is_some() {}
        Ok(self.process.wait().map(drop)?)
    }

    pub fn last_words(&self) -> String {
        const KEPT_LINES: usize = 4;
        let text = fs::read_to_string(&self.stderr).unwrap_or_default();
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| format!("{line:.300}"))
            .collect();
        lines[lines.len().saturating_sub(KEPT_LINES)..].join("; ")
    }

    /// The folder with the control socket. A site runs one session at a time.
    pub fn folder(&self) -> Option<PathBuf> {
        let sessions = fs::read_dir(self.site.dirs.state.join("sessions")).ok()?.flatten();
        let mut ids = sessions.filter_map(|entry| entry.file_name().into_string().ok());
        let live = ids.find(|id| {
            Channel::connect(self.site.dirs.session(id).path(), CONTROL_SOCKET).is_ok()
        })?;
        Some(self.site.dirs.session(&live).path().into())
    }

    fn next_line(
        &mut self,
        deadline: Instant,
        approve: &dyn Fn(&Question) -> bool,
    ) -> Result<Option<String>, NoResult> {
        while Instant::now() < deadline {
            match self.lines.recv_timeout(POLL) {
                Ok(line) => return Ok(Some(line)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => self.answer_all(approve),
            }
        }
        // A late answer must not be taken for that of the next move.
        let _ = self.process.kill();
        self.lines = channel().1;
        Err(NoResult(format!("the session did not answer in time: {}", self.last_words())))
    }

    fn answer_all(&mut self, approve: &dyn Fn(&Question) -> bool) {
        let Some(folder) = self.folder() else { return };
        let control = || Channel::connect(&folder, CONTROL_SOCKET).ok();
        let pending =
            control().and_then(|mut channel| channel.call::<Vec<Question>>(&Request::Pending).ok());
        for question in pending.unwrap_or_default() {
            let wanted: &[Choice] = match question.kind {
                QuestionKind::Permission if approve(&question) => &[Choice::Once, Choice::Approve],
                QuestionKind::Permission | QuestionKind::Budget => &[],
                // Whatever was reverted stays reverted, and the session goes on.
                _ => &[Choice::Reject, Choice::GoOn, Choice::Deny],
            };
            let reply = wanted
                .iter()
                .find(|choice| question.choices.contains(choice))
                .map_or(Reply::No, |choice| Reply::Choose(*choice));
            let answer = |reply| {
                let answer = Request::Answer {
                    id: question.id.clone(),
                    reply,
                    message: None,
                    by: "verify".into(),
                };
                control().is_some_and(|mut channel| channel.call::<()>(&answer).is_ok())
            };
            if !answer(reply) && answer(Reply::No) {
                self.may_approve = false;
            }
            self.questions.push(question);
        }
    }
}

impl Drop for Session<'_> {
    /// All that the session started dies with it, and its site is thrown away.
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
