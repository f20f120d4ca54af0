//! Bodies: read whole up to a limit, or changed as they stream by.

use std::io::{self, Read, Write};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, Request, Response, Version};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use tokio::runtime::Handle;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(io::Error::other).boxed_unsync()
}

pub fn streamed(body: Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

/// A request's body. Dropping one unread resets its HTTP/2 stream, and the client may then miss the refusal.
pub fn of_request(request: Request<Incoming>) -> Request<Body> {
    match request.version() {
        Version::HTTP_2 => request.map(|body| ReadToEnd(streamed(body)).boxed_unsync()),
        _ => request.map(streamed),
    }
}

struct ReadToEnd(Body);

impl hyper::body::Body for ReadToEnd {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for ReadToEnd {
    fn drop(&mut self) {
        if let Some(runtime) = Handle::try_current().ok().filter(|_| !self.0.is_end_stream()) {
            let mut rest = mem::take(&mut self.0);
            runtime.spawn(async move { while let Some(Ok(_)) = rest.frame().await {} });
        }
    }
}

/// A body that takes another's place under the same headers.
pub fn replacement(headers: &mut HeaderMap, bytes: Vec<u8>) -> Body {
    headers.remove(CONTENT_ENCODING);
    headers.insert(CONTENT_LENGTH, bytes.len().into());
    whole(bytes)
}

pub async fn read(body: Body, mebibytes: usize) -> Result<Bytes, String> {
    match Limited::new(body, mebibytes << 20).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => Err(too_large(mebibytes)),
        Err(error) => Err(error.to_string()),
    }
}

fn too_large(mebibytes: usize) -> String {
    format!("its body is larger than the limit of {mebibytes} MiB")
}

fn encoding(headers: &HeaderMap) -> String {
    let values = headers.get_all(CONTENT_ENCODING).iter().map(|value| value.as_bytes());
    String::from_utf8_lossy(&values.collect::<Vec<_>>().join(&b',')).to_ascii_lowercase()
}

/// Undoes a request's compression.
pub fn decode(headers: &HeaderMap, bytes: &Bytes, mebibytes: usize) -> Result<Bytes, String> {
    let reader: Box<dyn Read> = match encoding(headers).as_str() {
        "" | "identity" => return Ok(bytes.clone()),
        "gzip" => Box::new(flate2::read::MultiGzDecoder::new(&bytes[..])),
        "zstd" => Box::new(
            ruzstd::decoding::StreamingDecoder::new(&bytes[..]).map_err(|e| e.to_string())?,
        ),
        other => return Err(format!("its encoding `{other}` is neither gzip nor zstd")),
    };
    let (mut plain, limit) = (Vec::new(), mebibytes << 20);
    reader.take(limit as u64 + 1).read_to_end(&mut plain).map_err(|error| error.to_string())?;
    if plain.len() > limit { Err(too_large(mebibytes)) } else { Ok(plain.into()) }
}

/// Undoes a reply's compression as it streams, for servers that ignore `Accept-Encoding: identity`.
pub fn decoded(mut response: Response<Body>) -> Result<Response<Body>, String> {
    match encoding(response.headers()).as_str() {
        "" | "identity" => Ok(response),
        "gzip" => {
            response.headers_mut().remove(CONTENT_ENCODING);
            response.headers_mut().remove(CONTENT_LENGTH);
            Ok(response.map(|body| filtered(body, MultiGzDecoder::new(Vec::new()))))
        }
        other => Err(format!("it is encoded as `{other}`, which was not asked for")),
    }
}

pub trait Filter: Send + Unpin + 'static {
    fn pass(&mut self, chunk: Bytes) -> io::Result<Bytes>;

    /// What was held back.
    fn finish(&mut self) -> Bytes {
        Bytes::new()
    }
}

impl Filter for MultiGzDecoder<Vec<u8>> {
    fn pass(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        self.write_all(&chunk)?;
        self.flush()?;
        Ok(mem::take(self.get_mut()).into())
    }
}

pub fn filtered(body: Body, filter: impl Filter) -> Body {
    Filtered { body, filter, ended: false, trailers: None }.boxed_unsync()
}

struct Filtered<F> {
    body: Body,
    filter: F,
    ended: bool,
    trailers: Option<Frame<Bytes>>,
}

impl<F: Filter> hyper::body::Body for Filtered<F> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while !self.ended {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?;
            let passed = match frame.map(Frame::into_data) {
                Some(Ok(chunk)) => self.filter.pass(chunk)?,
                last => {
                    self.trailers = last.and_then(Result::err);
                    self.ended = true;
                    self.filter.finish()
                }
            };
            if !passed.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(passed))));
            }
        }
        Poll::Ready(self.trailers.take().map(Ok))
    }
}

pub fn is_empty(body: &Body) -> bool {
    body.is_end_stream()
}
