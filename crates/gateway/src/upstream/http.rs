//! A server that speaks Streamable HTTP.

use std::error::Error;
use std::io::{self, BufReader, Read};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde_json::Value;

use super::switchboard::{Switchboard, outcome_of};
use super::{Failure, Transport};
use crate::wire::{self, MAX_MESSAGE_BYTES, MODERN, RpcError};

const SESSION_HEADER: &str = "mcp-session-id";
/// For a message that no one waits on.
const BRIEF: Duration = Duration::from_secs(2);
/// The least pause before a stream is taken up again.
const LEAST_RETRY: Duration = Duration::from_millis(100);

/// Where and when to take up a stream that its server has hung up on.
struct Bookmark {
    last_event: Option<HeaderValue>,
    retry: Duration,
}

#[derive(Clone)]
pub struct Http(Arc<Endpoint>);

struct Endpoint {
    client: Client,
    url: Url,
    headers: Vec<(String, String)>,
    version: OnceLock<String>,
    session: Mutex<Option<HeaderValue>>,
    board: Arc<Switchboard>,
}

impl Http {
    pub fn new(
        url: &str,
        headers: &[(String, String)],
        patience: Duration,
        board: &Arc<Switchboard>,
    ) -> Result<Self, Failure> {
        let url = Url::parse(url)
            .map_err(|error| Failure::Broken(format!("has a bad `url`: {error}")))?;
        // It fails only if a provider is there already.
        #[expect(deprecated, reason = "the other provider needs a C toolchain")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the headers to a host that the user never named.
        let mut client = Client::builder().redirect(reqwest::redirect::Policy::none());
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            client = client.no_proxy();
        }
        if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        Ok(Self(Arc::new(Endpoint {
            client: client.timeout(patience + BRIEF).build().map_err(unreachable)?,
            url,
            headers: headers.to_vec(),
            version: OnceLock::new(),
            session: Mutex::default(),
            board: board.clone(),
        })))
    }
}

impl Transport for Http {
    fn send(&self, message: Value, tool: Option<&Value>) {
        let (endpoint, request) = (self.0.clone(), self.0.post(&message, tool));
        let Some(id) = message["id"].as_u64() else {
            // Sent in line, as `initialized` must arrive before the first request.
            return drop(request.timeout(BRIEF * 5).send());
        };
        thread::spawn(move || {
            let ended = || Failure::Broken("ended its reply without an answer".into());
            let failure = endpoint.exchange(id, request).err().unwrap_or_else(ended);
            endpoint.board.settle(id, Err(failure));
        });
    }

    fn agree(&self, version: &str) {
        self.0.version.get_or_init(|| version.to_owned());
    }

    fn close(&self) {
        let request = self.0.request(Method::DELETE);
        if self.0.session.lock().take().is_some() {
            let _ = request.timeout(BRIEF).send();
        }
    }
}

impl Endpoint {
    fn request(&self, method: Method) -> RequestBuilder {
        let mut request = self.client.request(method, self.url.clone());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(version) = self.version.get() {
            request = request.header("mcp-protocol-version", version);
        }
        match self.session.lock().clone() {
            Some(session) => request.header(SESSION_HEADER, session),
            None => request,
        }
    }

    fn post(&self, message: &Value, tool: Option<&Value>) -> RequestBuilder {
        let request = self.request(Method::POST).json(message);
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        if !self.is_modern() {
            return request;
        }
        let params = &message["params"];
        let mut mirrored = vec![
            ("mcp-method".to_owned(), &message["method"]),
            ("mcp-name".to_owned(), params.get("name").unwrap_or(&params["uri"])),
        ];
        if let Some(tool) = tool {
            mirror_arguments(&tool["inputSchema"], &params["arguments"], &mut mirrored);
        }
        let present = mirrored.into_iter().filter(|(_, value)| !value.is_null());
        present.fold(request, |request, (name, value)| request.header(name, header_text(value)))
    }

    /// From 2025-11-25 until sessions were dropped, a server may hang up on a long call, and be polled for the rest.
    fn exchange(&self, id: u64, mut request: RequestBuilder) -> Result<(), Failure> {
        let mut bookmark = Bookmark { last_event: None, retry: Duration::from_secs(1) };
        while self.board.is_waiting(id) {
            self.listen(id, request, &mut bookmark)?;
            let is_unfinished = self.board.is_waiting(id) && !self.is_modern();
            let Some(last) = bookmark.last_event.clone().filter(|_| is_unfinished) else { break };
            thread::sleep(bookmark.retry.max(LEAST_RETRY));
            request = self
                .request(Method::GET)
                .header(ACCEPT, "text/event-stream")
                .header("last-event-id", last);
        }
        Ok(())
    }

    fn is_modern(&self) -> bool {
        self.version.get().is_some_and(|version| version == MODERN)
    }

    fn listen(
        &self,
        id: u64,
        request: RequestBuilder,
        bookmark: &mut Bookmark,
    ) -> Result<(), Failure> {
        let response = request.send().map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(self.refusal(response));
        }
        if let Some(session) = response.headers().get(SESSION_HEADER) {
            self.session.lock().get_or_insert_with(|| session.clone());
        }
        let kind = response.headers().get(CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            return self.deliver(&read_body(response)?);
        }
        let (mut events, mut data) = (BufReader::new(response), Vec::new());
        while self.board.is_waiting(id)
            && let Some(line) = wire::read_line(&mut events).map_err(broken_off)?
        {
            bookmark.note(&line);
            data.extend(line.strip_prefix(b"data:").unwrap_or_default());
            if data.len() as u64 > MAX_MESSAGE_BYTES {
                return Err(broken_off(wire::too_large()));
            }
            if line.trim_ascii().is_empty() && !data.trim_ascii().is_empty() {
                self.deliver(&std::mem::take(&mut data))?;
            }
        }
        Ok(())
    }

    fn deliver(&self, message: &[u8]) -> Result<(), Failure> {
        if let Some(reply) = self.board.deliver(message)? {
            let _ = self.post(&reply, None).timeout(BRIEF).send();
        }
        Ok(())
    }

    fn refusal(&self, response: Response) -> Failure {
        let status = response.status();
        let body = self.board.quote(&read_body(response).unwrap_or_default());
        let said = format!("HTTP {status}: {}", wire::excerpt(&body, 200));
        if status == StatusCode::NOT_FOUND && self.session.lock().take().is_some() {
            let forgotten =
                Failure::Broken("has ended its session; the next call starts another".into());
            self.board.close(forgotten.clone());
            return forgotten;
        }
        match (status, serde_json::from_str(&body).map(outcome_of)) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Failure::Broken(format!("wants a token in its `headers`: {said}"))
            }
            (_, Ok(Err(refused @ Failure::Refused(_)))) => refused,
            (StatusCode::BAD_REQUEST, _) => Failure::Refused(RpcError::internal(said)),
            _ => Failure::Broken(format!("answered {said}")),
        }
    }
}

impl Bookmark {
    fn note(&mut self, line: &[u8]) {
        match str::from_utf8(line).ok().and_then(|line| line.split_once(':')) {
            Some(("id", id)) => self.last_event = id.trim().parse().ok(),
            Some(("retry", pause)) => {
                self.retry = pause.trim().parse().map_or(self.retry, Duration::from_millis)
            }
            _ => {}
        }
    }
}

/// A modern server may ask, in a tool's schema, for arguments to be repeated as headers.
fn mirror_arguments<'a>(schema: &Value, value: &'a Value, headers: &mut Vec<(String, &'a Value)>) {
    headers
        .extend(schema["x-mcp-header"].as_str().map(|name| (format!("mcp-param-{name}"), value)));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        mirror_arguments(field, &value[name], headers);
    }
}

fn header_text(value: &Value) -> String {
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    if is_plain && !text.starts_with("=?base64?") {
        return text;
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

fn read_body(response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    response.take(MAX_MESSAGE_BYTES + 1).read_to_end(&mut body).map_err(broken_off)?;
    if body.len() as u64 > MAX_MESSAGE_BYTES {
        return Err(broken_off(wire::too_large()));
    }
    Ok(body)
}

fn broken_off(error: io::Error) -> Failure {
    Failure::Broken(format!("cannot be read: {error}"))
}

/// Gives the deepest cause, and never the URL, which may hold a key.
fn unreachable(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    Failure::Broken(format!("cannot be reached: {}", causes.last().unwrap_or(&error)))
}
