//! The streams that a command inherits from toprope.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};

/// Our own three streams, less the person's terminal. From a session of its own, a command could read all that is
/// typed there, even as a background job. Dropping this shows the last of the output.
pub(crate) struct Streams {
    /// In place of each stream that is a terminal.
    input: Option<OwnedFd>,
    output: Option<OwnedFd>,
    /// The thread that copies a background job's output, and ends when the pipe is closed.
    copier: Option<(PipeWriter, JoinHandle<io::Result<()>>)>,
}

/// Whether one of our streams is a terminal that this process may take over, which a background job may not.
pub fn has_terminal() -> bool {
    let in_front = |stream: BorrowedFd<'_>| {
        stream.is_terminal()
            && rustix::termios::tcgetpgrp(stream)
                .map_or(true, |group| group == rustix::process::getpgrp())
    };
    own_streams().into_iter().any(in_front)
}

fn own_streams() -> [BorrowedFd<'static>; 3] {
    [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()]
}

impl Streams {
    pub fn new(relayed: Option<OwnedFd>) -> io::Result<Self> {
        if let Some(relayed) = relayed {
            return Ok(Self {
                input: Some(relayed.try_clone()?),
                output: Some(relayed),
                copier: None,
            });
        }
        let [input, outputs @ ..] = own_streams();
        let nothing = input.is_terminal().then(|| File::open("/dev/null")).transpose()?;
        let mut streams = Self { input: nothing.map(Into::into), output: None, copier: None };
        if let Some(terminal) = outputs.into_iter().find(IsTerminal::is_terminal) {
            let ((written, output), (stopped, stop)) = (io::pipe()?, io::pipe()?);
            let terminal = File::from(terminal.try_clone_to_owned()?);
            let copier =
                thread::Builder::new().spawn(move || copy(&written, terminal, &stopped))?;
            (streams.output, streams.copier) = (Some(output.into()), Some((stop, copier)));
        }
        Ok(streams)
    }

    pub fn get(&self) -> [BorrowedFd<'_>; 3] {
        let [input, output, errors] = own_streams();
        [(input, &self.input), (output, &self.output), (errors, &self.output)].map(
            |(own, stand_in)| {
                stand_in.as_ref().filter(|_| own.is_terminal()).map_or(own, AsFd::as_fd)
            },
        )
    }
}

/// A process that lives on may hold the pipe open, so its end is not awaited.
fn copy(written: &PipeReader, mut terminal: File, stopped: &PipeReader) -> io::Result<()> {
    loop {
        let mut sources = [written, stopped].map(|pipe| PollFd::new(pipe, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        let mut bytes = Vec::new();
        written.take(rustix::io::ioctl_fionread(written)?).read_to_end(&mut bytes)?;
        io::Write::write_all(&mut terminal, &bytes)?;
        if !sources[1].revents().is_empty() {
            return Ok(());
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        if let Some((stop, copier)) = self.copier.take() {
            drop(stop);
            let _ = copier.join();
        }
    }
}
