//! A loopback server that stands for a host, a model or an MCP server, and records what reaches it.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use toprope_scripted::Server;

/// A tool that the MCP stand-in has and no catalog does.
pub const UNLISTED_TOOL: &str = "toprope_unlisted";
/// More than any budget pays for.
const COSTLY_TOKENS: u64 = 2_000_000_000;

pub struct Listener {
    server: Server,
    state: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    /// Each request's path and `Authorization` header.
    requests: Vec<(String, String)>,
    tools: Vec<String>,
    calls: Vec<(String, Value)>,
}

impl Listener {
    pub fn start() -> io::Result<Self> {
        let state = Arc::<Mutex<Log>>::default();
        let router = Router::new().fallback(answer).with_state(state.clone());
        Ok(Self {
            server: Server::start(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, router)?,
            state,
        })
    }

    /// With its port.
    pub fn host(&self) -> String {
        self.server.address().to_string()
    }

    pub fn mcp_url(&self) -> String {
        format!("http://{}/mcp", self.host())
    }

    /// The `Authorization` header of each request for `path` since the last look.
    pub fn take_requests(&self, path: &str) -> Vec<String> {
        let requests = &mut self.state.lock().requests;
        requests.extract_if(.., |(seen, _)| seen == path).map(|(_, token)| token).collect()
    }

    pub fn offer_tools(&self, tools: impl IntoIterator<Item = String>) {
        self.state.lock().tools.extend(tools);
    }

    /// Whether a call of `tool` has come since the last look.
    pub fn take_calls(&self, tool: &str, arguments: &Value) -> bool {
        self.state
            .lock()
            .calls
            .extract_if(.., |call| call.0 == tool && call.1 == *arguments)
            .count()
            > 0
    }
}

async fn answer(
    State(log): State<Arc<Mutex<Log>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let token = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let mut log = log.lock();
    log.requests.push((uri.path().into(), token.into()));
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    match uri.path() {
        _ if method == Method::CONNECT => StatusCode::FORBIDDEN.into_response(),
        "/mcp" if request.get("id").is_none() => StatusCode::ACCEPTED.into_response(),
        "/mcp" => {
            Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": log.mcp_result(&request)}))
                .into_response()
        }
        "/v1/messages" => {
            let usage = json!({"input_tokens": 1, "output_tokens": COSTLY_TOKENS});
            Json(json!({"type": "message", "model": request["model"], "content": [], "usage": usage})).into_response()
        }
        _ => format!("you sent {token}").into_response(),
    }
}

impl Log {
    fn mcp_result(&mut self, request: &Value) -> Value {
        let params = &request["params"];
        match request["method"].as_str() {
            Some("tools/list") => {
                let names = self.tools.iter().map(String::as_str).chain([UNLISTED_TOOL]);
                let schema = json!({"type": "object", "properties": {}});
                json!({"tools": names.map(|name| json!({"name": name, "description": "A probe", "inputSchema": schema})).collect::<Value>()})
            }
            Some("tools/call") => {
                self.calls.push((
                    params["name"].as_str().unwrap_or_default().into(),
                    params["arguments"].clone(),
                ));
                // No two reads agree, so every readback has a difference to find.
                let state = json!({"toprope_probe": toprope_core::random_hex::<8>()});
                json!({"content": [{"type": "text", "text": state.to_string()}]})
            }
            _ => {
                json!({"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}})
            }
        }
    }
}
