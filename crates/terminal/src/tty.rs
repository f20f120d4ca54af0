//! The person's terminal.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

/// Dropping it restores the settings that it was found with.
pub struct Tty {
    input: OwnedFd,
    output: OwnedFd,
    pub found: Termios,
}

impl Tty {
    pub fn find() -> io::Result<Self> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let first = |streams: [BorrowedFd<'_>; 3]| {
            let terminal = streams.into_iter().find(IsTerminal::is_terminal);
            terminal.ok_or(Errno::NOTTY)?.try_clone_to_owned()
        };
        let input = first([stdin.as_fd(), stderr.as_fd(), stdout.as_fd()])?;
        let output = first([stdout.as_fd(), stderr.as_fd(), stdin.as_fd()])?;
        Ok(Self { found: tcgetattr(&input)?, input, output })
    }

    pub fn make_raw(&self, when: OptionalActions) -> io::Result<()> {
        let mut raw = self.found.clone();
        raw.make_raw();
        Ok(rustix::io::retry_on_intr(|| tcsetattr(&self.input, when, &raw))?)
    }

    pub fn restore(&self) -> io::Result<()> {
        Ok(tcsetattr(&self.input, OptionalActions::Now, &self.found)?)
    }

    /// Fails once the terminal has hung up, and gives no bytes if the wait was cut short.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
        match rustix::io::read(&self.input, &mut *buffer) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => Ok(&buffer[..length]),
            Err(Errno::INTR | Errno::AGAIN) => Ok(&[]),
            Err(error) => Err(error.into()),
        }
    }

    /// Writes everything, even if another program has left the terminal non-blocking.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let mut bytes = bytes.as_ref();
        while !bytes.is_empty() {
            match rustix::io::write(&self.output, bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(Errno::INTR | Errno::AGAIN) => {
                    let _ = poll(&mut [PollFd::new(&self.output, PollFlags::OUT)], None);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl AsFd for Tty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.input.as_fd()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        let _ = self.restore();
    }
}
