//! What the supervisor and the sandbox's first process say to each other.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toprope_core::Mount;

use crate::Error;

const MAX_DESCRIPTORS: usize = 4;

/// The file system to build.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    /// In the order that they go on.
    pub mounts: Vec<Mount>,
    /// Each link's path and what it points to.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Where the project is.
    pub tree: PathBuf,
    /// Where sockets that another process made may be connected to.
    pub socket_folders: Vec<PathBuf>,
    /// Folders that cannot be renamed or removed from inside.
    pub pinned: Vec<PathBuf>,
    /// How much the folders that are kept in memory hold together.
    pub scratch_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub terminal: bool,
    /// Whether the tree has overlays, whose removal the supervisor must see to.
    pub mount_points: bool,
}

/// Each is answered with a [`Done`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The answer carries the listener of the socket inside.
    Build(Layout),
    Add(Mount),
    /// Makes one mount read-only, or writable again.
    Seal {
        target: PathBuf,
        sealed: bool,
    },
    /// Carries a socket for [`Report`]s and three streams. The answer is the keeper's process id.
    Spawn(Launch),
    /// The answer carries a TCP socket of the sandbox's network.
    Socket {
        v6: bool,
    },
    /// The answer is how many MiB the folders that are kept in memory hold.
    MeasureScratch,
    /// Ends every process.
    Kill,
}

pub type Done = Result<i32, Error>;

/// From a command's keeper.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Carries the exec gate's listener. Its first notification is the command's own start.
    Confined,
    Started,
    Failed(Error),
    Stopped,
    Exited(i32),
}

pub fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    let frame = [&body.len().to_ne_bytes(), body.as_slice()].concat();
    let sent = rustix::io::retry_on_intr(|| {
        rustix::net::sendmsg(socket, &[IoSlice::new(&frame)], &mut control, SendFlags::NOSIGNAL)
    })?;
    socket.write_all(&frame[sent..])
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut length)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    let descriptors = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    socket.read_exact(&mut length[received.bytes..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, descriptors))
}

/// The descriptors that a message must carry.
pub fn exactly<const N: usize>(descriptors: Vec<OwnedFd>) -> io::Result<[OwnedFd; N]> {
    descriptors.try_into().map_err(|_| io::Error::other("too many files are open"))
}
