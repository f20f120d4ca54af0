//! Relaying bytes unread, after a look at how they begin.

use std::io::{self, ErrorKind};

use bytes::BytesMut;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use crate::route::Link;
use crate::tls::HANDSHAKE_BYTE;

const BUFFER_BYTES: usize = 16 << 10;
const PIPE_BYTES: usize = 256 << 10;
const METHODS: [&str; 7] = ["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS "];

pub enum Opening {
    Tls { server_name: Option<String> },
    Http,
    Other,
}

/// Reads the client's first message into `head`. A server that speaks first is heard meanwhile.
pub async fn opening(
    client: &mut TcpStream,
    head: &mut BytesMut,
    server: &mut Link,
) -> io::Result<Opening> {
    let mut greeting = [0; 512];
    head.reserve(4096);
    while head.is_empty() {
        tokio::select! {
            length = client.read_buf(head) => if length? == 0 {
                return Ok(Opening::Other);
            },
            length = server.io().read(&mut greeting) => match length? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                length => client.write_all(&greeting[..length]).await?,
            },
        }
    }
    Ok(if head.starts_with(&[HANDSHAKE_BYTE]) {
        Opening::Tls { server_name: server_name(client, head).await? }
    } else if METHODS.iter().any(|method| head.starts_with(method.as_bytes())) {
        Opening::Http
    } else {
        Opening::Other
    })
}

/// Reads on until the TLS greeting is whole. rustls limits its size.
async fn server_name(client: &mut TcpStream, head: &mut BytesMut) -> io::Result<Option<String>> {
    let (mut acceptor, mut parsed) = (Acceptor::default(), 0);
    loop {
        if parsed == head.len() && client.read_buf(head).await? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        parsed += acceptor.read_tls(&mut &head[parsed..])?;
        if let Some(hello) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            return Ok(hello.client_hello().server_name().map(str::to_owned));
        }
    }
}

/// Sends `head` on, then all else both ways until both sides are done.
pub async fn relay(mut client: TcpStream, head: &[u8], mut server: Link) -> io::Result<()> {
    server.io().write_all(head).await?;
    match server {
        Link::Direct(mut server) => {
            let ((from_client, to_client), (from_server, to_server)) =
                (client.split(), server.split());
            tokio::try_join!(pump(from_client, to_server), pump(from_server, to_client)).map(drop)
        }
        Link::Relayed(mut server) => {
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
    }
}

/// Copies small messages. Once data comes in bulk it is worth a pipe, and stays in the kernel.
async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        to.write_all(&buffer).await?;
        if buffer.len() == BUFFER_BYTES {
            splice_all(from.as_ref(), to.as_ref()).await?;
            break;
        }
        buffer.clear();
    }
    to.shutdown().await
}

async fn splice_all(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let (outlet, inlet) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
    // Past the user's quota of pipe memory the default size will do.
    let _ = fcntl_setpipe_size(&inlet, PIPE_BYTES);
    let flags = SpliceFlags::NONBLOCK | SpliceFlags::MOVE;
    loop {
        let fill = || Ok(splice(from, None, &inlet, None, PIPE_BYTES, flags)?);
        let mut held = from.async_io(Interest::READABLE, fill).await?;
        if held == 0 {
            return Ok(());
        }
        while held > 0 {
            let drain = || Ok(splice(&outlet, None, to, None, held, flags)?);
            held -= to.async_io(Interest::WRITABLE, drain).await?;
        }
    }
}
