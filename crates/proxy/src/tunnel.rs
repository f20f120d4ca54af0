//! Relaying bytes unread, after a look at how they begin.

use std::io::{self, ErrorKind};

use bytes::BytesMut;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};
use tokio::net::TcpStream;

use crate::stream::Stream;
use crate::tls::HANDSHAKE_BYTE;

const FIRST_BUFFER_BYTES: usize = 16 << 10;
const BULK_BUFFER_BYTES: usize = 256 << 10;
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
    server: &mut Stream,
) -> io::Result<Opening> {
    let mut greeting = [0; 512];
    head.reserve(4096);
    while head.is_empty() {
        tokio::select! {
            length = client.read_buf(head) => if length? == 0 {
                return Ok(Opening::Other);
            },
            length = server.read(&mut greeting) => match length? {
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
pub async fn relay(mut client: TcpStream, head: &[u8], mut server: Stream) -> io::Result<()> {
    server.write_all(head).await?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), split(server));
    tokio::try_join!(pump(from_client, to_server), pump(from_server, to_client)).map(drop)
}

/// The buffer grows once data comes in bulk. On loopback, large copies are faster than `splice`.
async fn pump(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(FIRST_BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        to.write_all(&buffer).await?;
        to.flush().await?;
        if buffer.len() == FIRST_BUFFER_BYTES {
            buffer.reserve_exact(BULK_BUFFER_BYTES - buffer.len());
        }
        buffer.clear();
    }
    to.shutdown().await
}
