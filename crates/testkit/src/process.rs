//! Running a command with a deadline, in the foreground or the background.

use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::wait::poll;

pub trait Run {
    /// Starts in the background, with stdin closed.
    fn start(&mut self) -> Running;

    /// Starts in the background, with stdin open for [`Running::send`].
    fn start_talking(&mut self) -> Running;

    #[track_caller]
    fn run(&mut self) -> Outcome {
        self.start().finish()
    }

    #[track_caller]
    fn run_with(&mut self, stdin: impl AsRef<[u8]>) -> Outcome {
        let mut running = self.start_talking();
        running.send(stdin);
        running.finish()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        Running::spawn(self.stdin(Stdio::null()))
    }

    fn start_talking(&mut self) -> Running {
        Running::spawn(self.stdin(Stdio::piped()))
    }
}

/// A command in a process group of its own, which is killed on drop.
pub struct Running {
    command: String,
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    fn spawn(command: &mut Command) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let shown = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let spawned =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start `{shown}`: {error}"));
        Self {
            command: shown,
            stdin: child.stdin.take(),
            stdout: Capture::of(child.stdout.take().unwrap()),
            stderr: Capture::of(child.stderr.take().unwrap()),
            child,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// A command that ends without reading is judged by its outcome, so a closed pipe is no error.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.stdin.as_mut().unwrap().write_all(bytes.as_ref());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Signals this one process, by number.
    #[track_caller]
    pub fn signal(&mut self, number: i32) {
        assert!(!self.has_ended(), "it has ended already: {self}");
        let signal = Signal::from_named_raw(number).unwrap();
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits until `probe` finds a value. Panics with the command's output if it ends first.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut probe: impl FnMut(&Self) -> Option<T>) -> T {
        let found = poll(|| {
            let over = self.is_over();
            let found = probe(self);
            (found.is_some() || over).then_some(found)
        });
        let Some(found) = found.flatten() else { panic!("waited in vain for {what}: {self}") };
        found
    }

    /// Waits for text on stdout or stderr.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_for(text, |it| (it.stdout() + &it.stderr()).contains(text).then_some(()));
    }

    /// Closes stdin and waits for the end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.stdin = None;
        let ended = poll(|| self.is_over().then_some(()));
        assert!(ended.is_some(), "it, or a process that holds its output, did not end: {self}");
        let status = self.child.wait().unwrap();
        Outcome {
            command: self.command.clone(),
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    fn is_over(&mut self) -> bool {
        self.has_ended() && self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once it is reaped, its id may be another's.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl fmt::Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`{}`\n--- stdout\n{}\n--- stderr\n{}",
            self.command,
            self.stdout(),
            self.stderr()
        )
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                sink.lock().extend_from_slice(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }
}

/// How a command ended. Each assertion shows all of it on failure.
#[must_use]
#[derive(Debug, Clone)]
pub struct Outcome {
    command: String,
    /// The exit code, or 128 plus the signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit {code}: {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        assert!(self.code != 0, "expected a failure: {self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout: {self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr: {self}");
        self
    }

    /// Asserts that neither stream holds `text`.
    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!found, "did not expect {text:?}: {self}");
        self
    }

    /// Stdout, as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        match self.stdout.lines().map(serde_json::from_str).collect() {
            Ok(values) => values,
            Err(error) => panic!("expected lines of JSON ({error}): {self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(f, "`{command}` exited {code}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}
