//! The streams that a command inherits from toprope.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, ioctl_fionread, read, retry_on_intr, write};
use toprope_core::tail::Tail;

const CHUNK: usize = 64 << 10;

/// Our own three streams, less the person's terminal. From a session of its own, a command could read all that is
/// typed there, even as a background job. Dropping this shows the last of the output.
pub(crate) struct Streams {
    /// In place of a terminal.
    input: Option<OwnedFd>,
    output: Outlet,
    /// None if both streams lead to one place. They then share an outlet, and so keep their order.
    errors: Option<Outlet>,
}

enum Outlet {
    Own,
    /// Our own, which is a file and had this length at the start.
    File(BorrowedFd<'static>, u64),
    Terminal(OwnedFd),
    Copied(Copier),
}

/// A pipe, and the thread that passes on what is written to it.
struct Copier {
    pipe: PipeWriter,
    /// The thread ends when this other pipe is closed.
    running: Option<(PipeWriter, JoinHandle<Tail>)>,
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
        Self::open(relayed, false)
    }

    /// Streams for which [`Self::finish`] knows what went to pipes too.
    pub fn tapped(relayed: Option<OwnedFd>) -> io::Result<Self> {
        Self::open(relayed, true)
    }

    fn open(relayed: Option<OwnedFd>, taps_pipes: bool) -> io::Result<Self> {
        let [input, output, errors] = own_streams();
        let outlet = |own| Outlet::open(own, relayed.as_ref(), taps_pipes);
        let place = |own| fstat(own).map(|found| (found.st_dev, found.st_ino));
        let errors = (place(output)? != place(errors)?).then(|| outlet(errors)).transpose()?;
        let output = outlet(output)?;
        let stand_in = || relayed.map_or_else(|| File::open("/dev/null").map(Into::into), Ok);
        Ok(Self { input: input.is_terminal().then(stand_in).transpose()?, output, errors })
    }

    pub fn get(&self) -> [BorrowedFd<'_>; 3] {
        let [input, output, errors] = own_streams();
        [
            self.input.as_ref().map_or(input, AsFd::as_fd),
            self.output.stand_in().unwrap_or(output),
            self.errors.as_ref().unwrap_or(&self.output).stand_in().unwrap_or(errors),
        ]
    }

    /// Gives the end of what the command wrote, but for a relayed terminal, which keeps its own.
    pub fn finish(self) -> Vec<Tail> {
        [self.output].into_iter().chain(self.errors).filter_map(Outlet::finish).collect()
    }
}

impl Outlet {
    fn open(
        own: BorrowedFd<'static>,
        relayed: Option<&OwnedFd>,
        taps_pipes: bool,
    ) -> io::Result<Self> {
        let found = fstat(own)?;
        Ok(match (FileType::from_raw_mode(found.st_mode), relayed) {
            (FileType::RegularFile, _) => Self::File(own, found.st_size.cast_unsigned()),
            (FileType::Fifo | FileType::Socket, _) if taps_pipes => {
                Self::Copied(Copier::start(own)?)
            }
            _ if !own.is_terminal() => Self::Own,
            (_, Some(relayed)) => Self::Terminal(relayed.try_clone()?),
            (_, None) => Self::Copied(Copier::start(own)?),
        })
    }

    fn stand_in(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Own | Self::File(..) => None,
            Self::Terminal(relayed) => Some(relayed.as_fd()),
            Self::Copied(copier) => Some(copier.pipe.as_fd()),
        }
    }

    fn finish(self) -> Option<Tail> {
        match self {
            Self::Own | Self::Terminal(_) => None,
            Self::File(own, start) => {
                let readable = File::open(format!("/proc/self/fd/{}", own.as_raw_fd()));
                readable.and_then(|file| Tail::of_file(&file, start)).ok()
            }
            Self::Copied(mut copier) => copier.stop(),
        }
    }
}

impl Copier {
    fn start(to: BorrowedFd<'static>) -> io::Result<Self> {
        let ((from, pipe), (stopped, stop)) = (io::pipe()?, io::pipe()?);
        let thread = thread::Builder::new().name("output".into()).spawn(move || {
            let mut tail = Tail::default();
            // If the stream's reader has gone, the command finds that out as this pipe closes.
            let _ = copy(&from, to, &stopped, &mut tail);
            tail
        })?;
        Ok(Self { pipe, running: Some((stop, thread)) })
    }

    fn stop(&mut self) -> Option<Tail> {
        let (stop, thread) = self.running.take()?;
        drop(stop);
        thread.join().ok()
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A process that lives on may hold the pipe open, so its end is not awaited.
fn copy(
    from: &PipeReader,
    to: BorrowedFd<'_>,
    stopped: &PipeReader,
    tail: &mut Tail,
) -> io::Result<()> {
    let mut buffer = Vec::new();
    loop {
        let mut sources = [
            PollFd::new(from, PollFlags::IN),
            PollFd::new(stopped, PollFlags::IN),
            PollFd::new(&to, PollFlags::empty()),
        ];
        retry_on_intr(|| poll(&mut sources, None))?;
        let is_last = sources[1..].iter().any(|source| !source.revents().is_empty());
        let mut waiting = usize::try_from(ioctl_fionread(from)?).unwrap_or(CHUNK);
        while waiting > 0 {
            buffer.resize(waiting.min(CHUNK), 0);
            let length = retry_on_intr(|| read(from, &mut buffer[..]))?;
            tail.add(&buffer[..length]);
            pass_on(&buffer[..length], to)?;
            waiting -= length;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Whoever shares the stream may have set it not to block.
fn pass_on(mut bytes: &[u8], to: BorrowedFd<'_>) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_on_intr(|| write(to, bytes)) {
            Err(Errno::AGAIN) => {
                _ = retry_on_intr(|| poll(&mut [PollFd::new(&to, PollFlags::OUT)], None))?
            }
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
