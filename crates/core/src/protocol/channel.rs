//! Lines of JSON over a Unix socket.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::optional;

/// Above any hook input that a harness sends, which can hold a whole file.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error(
        "lost contact with the session's supervisor: {0}\nhelp: see whether it still runs with `toprope ls`"
    )]
    Io(#[from] io::Error),
    /// The other side's own error text.
    #[error("{0}")]
    Refused(String),
}

pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub fn connect(folder: &Path, name: &str) -> io::Result<Self> {
        let folder = File::open(folder)?;
        UnixStream::connect(short_path(&folder, name)).map(Self::new)
    }

    /// Connects to the supervisor from inside its sandbox.
    pub fn connect_inside() -> io::Result<Self> {
        UnixStream::connect(crate::INSIDE_SOCKET).map(Self::new)
    }

    /// Listens in place of whatever an earlier supervisor left.
    pub fn listen(folder: &Path, name: &str) -> io::Result<UnixListener> {
        optional(std::fs::remove_file(folder.join(name)))?;
        let folder = File::open(folder)?;
        UnixListener::bind(short_path(&folder, name))
    }

    pub fn stream(&self) -> &UnixStream {
        self.0.get_ref()
    }

    /// Hands the connection over to another protocol, with whatever was read ahead.
    pub fn into_reader(self) -> BufReader<UnixStream> {
        self.0
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.stream().write_all(&line)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        self.0.by_ref().take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)?;
        match line.last() {
            Some(b'\n') => Ok(serde_json::from_slice(&line)?),
            _ if line.len() as u64 == MAX_MESSAGE_BYTES => {
                Err(io::Error::other("a message is larger than 64 MiB"))
            }
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Sends a request and waits for what [`Self::reply`] sends back.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
    ) -> Result<T, ChannelError> {
        self.send(request)?;
        self.outcome()
    }

    pub fn outcome<T: DeserializeOwned>(&mut self) -> Result<T, ChannelError> {
        self.receive::<Result<T, String>>()?.map_err(ChannelError::Refused)
    }

    pub fn reply<T: Serialize, E: ToString>(&self, outcome: Result<T, E>) -> io::Result<()> {
        self.send(&outcome.map_err(|error| error.to_string()))
    }

    /// Passes stdin, stdout and stderr. Send them only after a reply, so that no line is read ahead over them.
    pub fn send_streams(&self, streams: [BorrowedFd<'_>; 3]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&streams));
        rustix::net::sendmsg(
            self.stream(),
            &[IoSlice::new(b"\n")],
            &mut control,
            SendFlags::empty(),
        )?;
        Ok(())
    }

    pub fn receive_streams(&self) -> io::Result<[OwnedFd; 3]> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(
            self.stream(),
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::empty(),
        )?;
        let streams: Vec<_> = match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(streams)) => streams.collect(),
            _ => Vec::new(),
        };
        for stream in &streams {
            rustix::io::fcntl_setfd(stream, rustix::io::FdFlags::CLOEXEC)?;
        }
        streams.try_into().map_err(|_| io::Error::other("expected three streams"))
    }
}

/// A socket's address holds 107 bytes, and a state folder's path can be longer.
fn short_path(folder: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()).into()
}
