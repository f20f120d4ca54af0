//! The side that faces the agent: one connection, in either era of the protocol.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::wire::{self, LEGACY, MODERN, RpcError, VERSION_KEY};

/// Each request holds a thread until it is answered.
const MAX_OPEN_REQUESTS: usize = 32;

/// What answers an agent's requests.
pub trait Service: Sync {
    fn greet(&self) -> Greeting;

    /// `params` is an object.
    fn request(&self, method: &str, params: &Value, call: &Call) -> Result<Value, RpcError>;

    /// A number that changes whenever the list of tools does.
    fn revision(&self) -> u64 {
        0
    }
}

pub struct Greeting {
    pub capabilities: Value,
    pub instructions: Option<String>,
}

type Outbox<'a> = &'a (dyn Fn(&Value) + Sync);

/// One request's way back to the agent. The default is for a request of the gateway's own.
#[derive(Default)]
pub struct Call<'a> {
    cancelled: Arc<AtomicBool>,
    progress: Option<(&'a Value, Outbox<'a>)>,
}

impl Call<'_> {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub(crate) fn report_progress(&self, mut params: Value) {
        if let Some((token, send)) = self.progress {
            params["progressToken"] = token.clone();
            send(&wire::notification("notifications/progress", params));
        }
    }
}

/// Answers requests until the agent's side ends and every open one is answered.
pub fn serve(
    service: &dyn Service,
    mut reader: impl BufRead,
    writer: impl Write + Send,
) -> io::Result<()> {
    let writer = Mutex::new(writer);
    // An agent that has gone reads no answer.
    let send = |message: &Value| drop(writer.lock().write_all(&wire::line_of(message)));
    let refuse = |id: &Value, code, why: &str| {
        send(&wire::response(id, Err(RpcError::new(code, why))));
    };
    let open = Mutex::new(HashMap::<String, Arc<AtomicBool>>::new());
    let listed_revision = Mutex::new(None);
    let answer = |message: Value, cancelled| {
        let (id, params) = (&message["id"], &message["params"]);
        let method = message["method"].as_str().unwrap_or_default();
        let token = params["_meta"].get("progressToken");
        let call = Call { cancelled, progress: token.map(|token| (token, &send as _)) };
        let outcome = dispatch(service, method, params, &call);
        open.lock().remove(&id.to_string());
        if !call.is_cancelled() {
            send(&wire::response(id, outcome));
        }
        // A modern client is told that a list is stale at once, so it needs no word of a change.
        let mut listed = listed_revision.lock();
        if method == "tools/list" && params["_meta"][VERSION_KEY] != MODERN {
            *listed = Some(service.revision());
        } else if listed.take_if(|listed| *listed != service.revision()).is_some() {
            send(&wire::notification("notifications/tools/list_changed", json!({})));
        }
    };
    thread::scope(|scope| {
        let too_large = |error: &io::Error| refuse(&Value::Null, -32600, &error.to_string());
        while let Some(line) = wire::read_line(&mut reader).inspect_err(too_large)? {
            if line.trim_ascii().is_empty() {
                continue;
            }
            let Ok(message) = serde_json::from_slice::<Value>(&line) else {
                refuse(&Value::Null, -32700, "the line is not JSON");
                continue;
            };
            match (message["method"].as_str(), message.get("id")) {
                (Some("notifications/cancelled"), None) => {
                    let id = message["params"]["requestId"].to_string();
                    open.lock().get(&id).inspect(|flag| flag.store(true, Ordering::Relaxed));
                }
                // Nothing is done for a notification, so a call without an id reaches no server.
                (Some(_), None) | (None, Some(_)) => {}
                (None, None) => refuse(&Value::Null, -32600, "send one request a line, no batch"),
                (Some(_), Some(id)) => {
                    let mut open = open.lock();
                    if open.len() >= MAX_OPEN_REQUESTS || open.contains_key(&id.to_string()) {
                        drop(open);
                        let why =
                            format!("the id is in use, or {MAX_OPEN_REQUESTS} requests are open");
                        refuse(id, -32600, &why);
                        continue;
                    }
                    let cancelled = open.entry(id.to_string()).or_default().clone();
                    scope.spawn(|| answer(message, cancelled));
                }
            }
        }
        Ok(())
    })
}

fn dispatch(
    service: &dyn Service,
    method: &str,
    params: &Value,
    call: &Call,
) -> Result<Value, RpcError> {
    let supported = || [[MODERN].as_slice(), &LEGACY].concat();
    let version = params["_meta"][VERSION_KEY].as_str();
    if let Some(version) = version.filter(|version| !supported().contains(version)) {
        let data = Some(json!({"supported": supported(), "requested": version}));
        return Err(RpcError { data, ..RpcError::new(-32022, "unsupported protocol version") });
    }
    let greeting = |mut result: Value| {
        let Greeting { capabilities, instructions } = service.greet();
        result["capabilities"] = capabilities;
        if let Some(instructions) = instructions {
            result["instructions"] = instructions.into();
        }
        result
    };
    let mut result = match (method, params) {
        ("initialize", _) => {
            let wanted = LEGACY.into_iter().find(|known| params["protocolVersion"] == *known);
            let version = wanted.unwrap_or(LEGACY[0]);
            let mut result =
                greeting(json!({"protocolVersion": version, "serverInfo": wire::identity()}));
            result["capabilities"]["tools"]["listChanged"] = true.into();
            return Ok(result);
        }
        ("server/discover", _) => greeting(json!({
            "supportedVersions": supported(),
            "_meta": {"io.modelcontextprotocol/serverInfo": wire::identity()},
        })),
        ("ping", _) => json!({}),
        (_, Value::Null) => service.request(method, &json!({}), call)?,
        (_, Value::Object(_)) => service.request(method, params, call)?,
        _ => return Err(RpcError::invalid_params("`params` must be an object")),
    };
    if version == Some(MODERN) || method == "server/discover" {
        result["resultType"] = "complete".into();
        if method.ends_with("/list") || matches!(method, "server/discover" | "resources/read") {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    Ok(result)
}
