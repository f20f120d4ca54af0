//! Takes what a server says to the request that waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Failure;
use crate::launch::Secrets;
use crate::wire::{self, RpcError};

pub enum Heard {
    Progress(Value),
    Outcome(Result<Value, Failure>),
}

pub struct Switchboard {
    state: Mutex<State>,
    revision: Arc<AtomicU64>,
    secrets: Secrets,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Sender<Heard>>,
    closed: Option<Failure>,
    log: Vec<String>,
}

/// One request's place on the board, until it is dropped.
pub struct Line<'a> {
    pub id: u64,
    pub heard: Receiver<Heard>,
    board: &'a Switchboard,
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        self.board.state.lock().waiting.remove(&self.id);
    }
}

impl Switchboard {
    pub fn new(revision: Arc<AtomicU64>, secrets: Secrets) -> Self {
        Self { state: Mutex::default(), revision, secrets }
    }

    pub fn open_line(&self) -> Result<Line<'_>, Failure> {
        let mut state = self.state.lock();
        if let Some(failure) = &state.closed {
            return Err(failure.clone());
        }
        state.last_id += 1;
        let (id, (sender, heard)) = (state.last_id, channel());
        state.waiting.insert(id, sender);
        Ok(Line { id, heard, board: self })
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().closed.is_none()
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        self.state.lock().waiting.contains_key(&id)
    }

    /// Fails every request, now and from now on.
    pub fn close(&self, failure: Failure) {
        let mut state = self.state.lock();
        for (_, waiting) in state.waiting.drain() {
            let _ = waiting.send(Heard::Outcome(Err(failure.clone())));
        }
        state.closed.get_or_insert(failure);
    }

    pub fn settle(&self, id: u64, outcome: Result<Value, Failure>) {
        if let Some(waiting) = self.state.lock().waiting.remove(&id) {
            let _ = waiting.send(Heard::Outcome(outcome));
        }
    }

    /// Text from the server, less its secrets.
    pub fn quote(&self, bytes: &[u8]) -> String {
        self.secrets.hide(String::from_utf8_lossy(bytes).trim())
    }

    /// Keeps the last few lines that were no message, to explain a failure with.
    pub fn log(&self, line: &[u8]) {
        const KEPT_LINES: usize = 3;
        let line = wire::excerpt(&self.quote(line), 200);
        let log = &mut self.state.lock().log;
        log.extend((!line.is_empty()).then_some(line));
        log.drain(..log.len().saturating_sub(KEPT_LINES));
    }

    pub fn last_words(&self) -> String {
        match self.state.lock().log.as_slice() {
            [] => String::new(),
            lines => format!("; it last wrote: {}", lines.join(" | ")),
        }
    }

    /// Takes one message, and gives the answer to send back if it is a request.
    pub fn deliver(&self, bytes: &[u8]) -> Result<Option<Value>, Failure> {
        let mut message: Value = serde_json::from_slice(bytes)
            .map_err(|_| Failure::nonsense("not JSON", &self.quote(bytes)))?;
        self.secrets.hide_in(&mut message);
        match (message["method"].as_str(), message.get("id")) {
            (Some("ping"), Some(id)) => return Ok(Some(wire::response(id, Ok(json!({}))))),
            (Some(method), Some(id)) => {
                return Ok(Some(wire::response(id, Err(RpcError::unknown_method(method)))));
            }
            (Some("notifications/tools/list_changed"), None) => {
                self.revision.fetch_add(1, Ordering::Relaxed);
            }
            (Some("notifications/progress"), None) => {
                let state = self.state.lock();
                let id = message["params"]["progressToken"].as_u64();
                if let Some(waiting) = id.and_then(|id| state.waiting.get(&id)) {
                    let _ = waiting.send(Heard::Progress(message["params"].take()));
                }
            }
            (None, Some(id)) => {
                if let Some(id) = id.as_u64() {
                    self.settle(id, outcome_of(message));
                }
            }
            (Some(_), None) => {}
            (None, None) => self.log(bytes),
        }
        Ok(None)
    }
}

pub fn outcome_of(mut response: Value) -> Result<Value, Failure> {
    let error = &response["error"];
    if let (Some(code), Some(message)) = (error["code"].as_i64(), error["message"].as_str()) {
        let data = error.get("data").cloned();
        return Err(Failure::Refused(RpcError { code, message: message.into(), data }));
    }
    let Some(Value::Object(result)) = response.get_mut("result") else {
        return Err(Failure::nonsense("neither a result nor an error", &response.to_string()));
    };
    match result.shift_remove("resultType") {
        Some(kind) if kind != "complete" => Err(Failure::Broken(format!(
            "answered {kind}, and toprope gives a server no more input"
        ))),
        _ => Ok(Value::Object(std::mem::take(result))),
    }
}
