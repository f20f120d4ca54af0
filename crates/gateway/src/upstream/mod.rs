//! The side that faces a real server: one connection, in whichever era the server speaks.

mod http;
mod stdio;
mod switchboard;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use self::switchboard::{Heard, Switchboard};
use crate::launch::{Launch, Place};
use crate::wire::{self, LEGACY, MODERN, RpcError, VERSION_KEY};
use crate::{Call, Warden};

/// How often a waiting request looks for a cancellation or a pause.
const TICK: Duration = Duration::from_millis(100);
const MAX_PAGES: usize = 100;

/// Why a request has no result.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    #[error("answered with an error: {0}")]
    Refused(RpcError),
    #[error("{0}")]
    Broken(String),
    #[error("was not waited for, as the call was cancelled")]
    Cancelled,
}

impl Failure {
    pub fn nonsense(what: &str, said: &str) -> Self {
        Self::Broken(format!("answered nonsense ({what}): {}", wire::excerpt(said.trim(), 200)))
    }
}

trait Transport: Send + Sync {
    /// Answers arrive at the switchboard. `tool` is the definition of the tool that is called.
    fn send(&self, message: Value, tool: Option<&Value>);

    /// Learns the version that a handshake settled on.
    fn agree(&self, _version: &str) {}

    fn close(&self);
}

pub struct Upstream {
    transport: Box<dyn Transport>,
    board: Arc<Switchboard>,
    warden: Arc<dyn Warden>,
    patience: Duration,
    modern: AtomicBool,
    /// The result of `initialize` or `server/discover`.
    greeting: OnceLock<Value>,
    /// The tools as last listed, and the revision that they were listed at.
    tools: Mutex<Option<(u64, Arc<Vec<Value>>)>>,
    revision: Arc<AtomicU64>,
}

impl Upstream {
    /// `revision` is raised whenever the server says that its tools have changed.
    pub fn open(
        launch: &Launch,
        warden: Arc<dyn Warden>,
        revision: Arc<AtomicU64>,
    ) -> Result<Self, Failure> {
        let board = Arc::new(Switchboard::new(revision.clone(), launch.secrets.clone()));
        let transport: Box<dyn Transport> = match &launch.place {
            Place::Web { url, headers } => {
                Box::new(http::Http::new(url, headers, launch.patience, &board)?)
            }
            Place::Process(program) => Box::new(stdio::Stdio::start(program, &*warden, &board)?),
        };
        Ok(Self {
            transport,
            board,
            warden,
            patience: launch.patience,
            modern: AtomicBool::new(false),
            greeting: OnceLock::new(),
            tools: Mutex::default(),
            revision,
        })
    }

    /// `initialize` goes first: a modern server refuses it at once, while an old one may meet
    /// `server/discover` with silence, or by exiting.
    pub fn shake_hands(&self) -> Result<(), Failure> {
        let hello = json!({"protocolVersion": LEGACY[0], "capabilities": {}, "clientInfo": wire::identity()});
        let greeting = match self.request("initialize", hello, &Call::default()) {
            Ok(greeting) => {
                let version = greeting["protocolVersion"].as_str();
                let no_version = || Failure::nonsense("no protocol version", &greeting.to_string());
                self.transport.agree(version.ok_or_else(no_version)?);
                let ready = wire::notification("notifications/initialized", json!({}));
                self.transport.send(ready, None);
                greeting
            }
            Err(Failure::Refused(_)) => {
                self.modern.store(true, Ordering::Relaxed);
                self.transport.agree(MODERN);
                self.request("server/discover", json!({}), &Call::default())?
            }
            Err(failure) => return Err(failure),
        };
        self.greeting.get_or_init(|| greeting);
        Ok(())
    }

    pub fn greeting(&self) -> &Value {
        self.greeting.get().unwrap_or(&Value::Null)
    }

    pub fn is_alive(&self) -> bool {
        self.board.is_open()
    }

    pub fn close(&self) {
        self.board.close(Failure::Broken("was stopped".into()));
        self.transport.close();
    }

    /// Every page of the server's tools. Unless `afresh`, a list that is not known to be stale will do.
    pub fn tools(&self, afresh: bool) -> Result<Arc<Vec<Value>>, Failure> {
        let revision = self.revision.load(Ordering::Relaxed);
        let known = self.tools.lock().clone();
        if let Some((_, tools)) = known.filter(|(listed, _)| !afresh && *listed == revision) {
            return Ok(tools);
        }
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let mut page = self.request("tools/list", params, &Call::default())?;
            let is_named = |tool: &Value| tool["name"].is_string();
            match page["tools"].as_array_mut().filter(|listed| listed.iter().all(is_named)) {
                Some(listed) => tools.append(listed),
                None => return Err(Failure::nonsense("no list of tools", &page.to_string())),
            }
            if !page["nextCursor"].is_string() {
                let tools = Arc::new(tools);
                *self.tools.lock() = Some((revision, tools.clone()));
                return Ok(tools);
            }
            params = json!({"cursor": page["nextCursor"]});
        }
        Err(Failure::Broken(format!("lists its tools on more than {MAX_PAGES} pages")))
    }

    pub fn call_tool(&self, name: &str, arguments: &Value, call: &Call) -> Result<Value, Failure> {
        let tools = self.tools(false)?;
        let tool = tools.iter().find(|tool| tool["name"] == name);
        let params = json!({"name": name, "arguments": arguments});
        let result = self.exchange("tools/call", params, tool, call)?;
        if !result["content"].is_array() && result.get("structuredContent").is_none() {
            return Err(Failure::nonsense("no content", &result.to_string()));
        }
        Ok(result)
    }

    /// `params` and the result are objects.
    pub fn request(&self, method: &str, params: Value, call: &Call) -> Result<Value, Failure> {
        self.exchange(method, params, None, call)
    }

    fn exchange(
        &self,
        method: &str,
        mut params: Value,
        tool: Option<&Value>,
        call: &Call,
    ) -> Result<Value, Failure> {
        let line = self.board.open_line()?;
        if method == "tools/call" {
            params["_meta"]["progressToken"] = line.id.into();
        }
        if self.modern.load(Ordering::Relaxed) {
            params["_meta"][VERSION_KEY] = MODERN.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            params["_meta"]["io.modelcontextprotocol/clientInfo"] = wire::identity();
        }
        let request = json!({"jsonrpc": "2.0", "id": line.id, "method": method, "params": params});
        self.transport.send(request, tool);
        // Counted in ticks, so that a pause, which also stops a server in the sandbox, is no silence.
        let mut silence = Duration::ZERO;
        let failure = loop {
            match line.heard.recv_timeout(TICK) {
                Ok(Heard::Outcome(outcome)) => return outcome,
                Ok(Heard::Progress(params)) => {
                    silence = Duration::ZERO;
                    call.report_progress(params);
                }
                Err(_) => silence += TICK,
            }
            if call.is_cancelled() {
                break Failure::Cancelled;
            }
            if silence >= self.patience {
                let (seconds, last) = (self.patience.as_secs(), self.board.last_words());
                break Failure::Broken(format!("did not answer within {seconds} s{last}"));
            }
            self.warden.wait_while_paused();
        };
        if self.greeting.get().is_some() {
            let cancel =
                wire::notification("notifications/cancelled", json!({"requestId": line.id}));
            self.transport.send(cancel, None);
        }
        Err(failure)
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.close();
    }
}
