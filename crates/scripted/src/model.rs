//! The model's server, and its record of requests.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::Api;
use crate::script::{Script, StepReport};
use crate::{Server, Step, Usage};

const CREDENTIAL_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];

/// One request, as the model saw it.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    /// The values of the authentication headers, less `Bearer `.
    pub credentials: Vec<String>,
    pub body: Value,
    /// `None` unless it asked for a completion. The fields below are then empty.
    pub api: Option<Api>,
    pub model: String,
    pub system: String,
    /// What the conversation so far gives as the user's words.
    pub user: String,
    pub tools: Vec<String>,
    /// The results of the conversation's tool calls, oldest first.
    pub results: Vec<String>,
    /// What the reply reported.
    pub usage: Usage,
}

struct Conversation {
    /// Keeps call ids apart when an agent resumes against another model.
    port: u16,
    script: Script,
    seen: Vec<Seen>,
}

/// Each request that offers tools takes the next step. After the last one the model says `Done.`
pub struct Model {
    server: Server,
    conversation: Arc<Mutex<Conversation>>,
}

impl Model {
    /// Starts on a free loopback port.
    pub fn start(steps: impl IntoIterator<Item = Step>) -> io::Result<Self> {
        Self::start_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, steps)
    }

    pub fn start_on(
        listener: TcpListener,
        steps: impl IntoIterator<Item = Step>,
    ) -> io::Result<Self> {
        let port = listener.local_addr()?.port();
        let conversation = Conversation { port, script: Script::default(), seen: Vec::new() };
        let conversation = Arc::new(Mutex::new(conversation));
        let router = Router::new().fallback(serve).with_state(conversation.clone());
        let model = Self { server: Server::start(listener, router)?, conversation };
        model.add(steps);
        Ok(model)
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The base URL, without `/v1`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Appends steps, for a later turn or a resumed session.
    pub fn add(&self, steps: impl IntoIterator<Item = Step>) {
        self.conversation.lock().script.waiting.extend(steps);
    }

    /// Every request, oldest first. A client that has its reply finds its request here.
    pub fn requests(&self) -> Vec<Seen> {
        self.conversation.lock().seen.clone()
    }

    /// The newest request that offered tools.
    pub fn last_turn(&self) -> Option<Seen> {
        self.conversation.lock().seen.iter().rfind(|seen| !seen.tools.is_empty()).cloned()
    }

    /// One report for each step that was given out so far.
    pub fn reports(&self) -> Vec<StepReport> {
        self.conversation.lock().script.reports.clone()
    }

    /// The sum of all that the replies reported.
    pub fn usage(&self) -> Usage {
        self.conversation.lock().seen.iter().map(|seen| seen.usage).sum()
    }
}

async fn serve(
    State(conversation): State<Arc<Mutex<Conversation>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let credentials = CREDENTIAL_HEADERS
        .iter()
        .filter_map(|name| headers.get(*name)?.to_str().ok())
        .map(|value| value.trim_start_matches("Bearer ").to_owned())
        .collect();
    // On a ChatGPT login Codex compresses its requests.
    let body = match ruzstd::decoding::StreamingDecoder::new(&body[..]) {
        Ok(plain) => serde_json::from_reader(plain),
        Err(_) => serde_json::from_slice(&body),
    };
    let body = body.unwrap_or_default();
    let mut seen =
        Seen { method, path: uri.to_string(), headers, credentials, body, ..Seen::default() };
    let mut conversation = conversation.lock();
    let response = conversation.respond(uri.path(), &mut seen);
    conversation.seen.push(seen);
    response
}

impl Conversation {
    fn respond(&mut self, path: &str, seen: &mut Seen) -> Response {
        // This status sends clients from a WebSocket to plain requests at once.
        if seen.headers.contains_key(header::UPGRADE) {
            return refusal(StatusCode::UPGRADE_REQUIRED, "WebSockets are not served");
        }
        if path.ends_with("/count_tokens") || path.ends_with(":countTokens") {
            let tokens = Usage::SMALL.input;
            return Json(json!({ "input_tokens": tokens, "totalTokens": tokens })).into_response();
        }
        if let Some(account) = account_at(path) {
            return Json(account).into_response();
        }
        let Some(api) = Api::at(path) else {
            return refusal(StatusCode::NOT_FOUND, "no such endpoint");
        };
        if !seen.body.is_object() {
            return refusal(StatusCode::BAD_REQUEST, "the body is not a JSON object");
        }
        let prompt = api.read(path, &seen.body);
        let reply = self.script.reply(&prompt, format!("p{}n{}z", self.port, self.seen.len()));
        let response = api.write(path, &prompt, &reply);
        seen.api = Some(api);
        seen.usage = api.reported(reply.usage);
        seen.model = prompt.model;
        seen.system = prompt.system;
        seen.user = prompt.user;
        seen.tools = prompt.tools.0.into_iter().map(|tool| tool.name).collect();
        seen.results = prompt.results.into_iter().map(|result| result.text).collect();
        response
    }
}

/// What an agent on a subscription login asks about its account before it starts.
fn account_at(path: &str) -> Option<Value> {
    if path.ends_with("/accounts/check") {
        let account = json!({
            "id": "account", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT",
        });
        return Some(json!({ "accounts": [account] }));
    }
    path.ends_with(":loadCodeAssist")
        .then(|| json!({ "currentTier": { "id": "standard-tier" }, "cloudaicompanionProject": "scripted" }))
}

fn refusal(status: StatusCode, message: &str) -> Response {
    let error =
        json!({ "type": "invalid_request_error", "code": status.as_u16(), "message": message });
    (status, Json(json!({ "type": "error", "error": error }))).into_response()
}
