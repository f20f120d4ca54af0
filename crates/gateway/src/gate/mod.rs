//! One server as the agent may see and use it.

mod call;
mod write;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use toprope_core::mcp::McpServer;
use toprope_core::{Action, ActionKind, Attempt, Caller, Effect};

use crate::catalog::{Pins, name_of};
use crate::launch::Launch;
use crate::upstream::{Failure, Upstream};
use crate::wire::{self, RpcError};
use crate::{Call, Greeting, Service, Warden};

/// Resources and prompts are judged as tools of these names.
const READ_RESOURCE: &str = "read_resource";
const GET_PROMPT: &str = "get_prompt";

pub struct Setup {
    pub name: String,
    pub server: McpServer,
    /// How to start it, or why it cannot be.
    pub launch: Result<Launch, String>,
    /// Where the user's known descriptions of tools are kept.
    pub pins: PathBuf,
    /// Where the states around a wrong write are kept.
    pub evidence: PathBuf,
}

/// The real server starts when it is first needed, and again after it has failed.
pub struct Gate {
    setup: Setup,
    warden: Arc<dyn Warden>,
    pins: Pins,
    upstream: Mutex<Option<Arc<Upstream>>>,
    /// Held while the server starts.
    starting: Mutex<()>,
    /// Held from the read before a write to the end of its review.
    writing: Mutex<()>,
    last_told: Mutex<String>,
    revision: Arc<AtomicU64>,
    closed: AtomicBool,
}

impl Gate {
    pub fn new(setup: Setup, warden: Arc<dyn Warden>) -> Self {
        let origin = json!([setup.server.command, setup.server.url]).to_string();
        Self {
            pins: Pins::new(&setup.pins, &setup.name, &origin),
            setup,
            warden,
            upstream: Mutex::default(),
            starting: Mutex::default(),
            writing: Mutex::default(),
            last_told: Mutex::default(),
            revision: Arc::default(),
            closed: AtomicBool::new(false),
        }
    }

    /// Stops the server, once a write in progress has been read back.
    pub fn close(&self) {
        let _writing = self.writing.lock();
        self.closed.store(true, Ordering::Relaxed);
        if let Some(upstream) = self.upstream.lock().take() {
            upstream.close();
        }
    }

    fn upstream(&self) -> Result<Arc<Upstream>, Failure> {
        let _starting = self.starting.lock();
        if let Some(upstream) = self.upstream.lock().clone().filter(|known| known.is_alive()) {
            return Ok(upstream);
        }
        if self.closed.load(Ordering::Relaxed) {
            return Err(Failure::Cancelled);
        }
        let launch = self.setup.launch.as_ref().map_err(|why| Failure::Broken(why.clone()))?;
        let upstream =
            Arc::new(Upstream::open(launch, self.warden.clone(), self.revision.clone())?);
        // In its place already, so that the session's end stops a server that hangs at its start.
        *self.upstream.lock() = Some(upstream.clone());
        upstream.shake_hands().inspect_err(|_| upstream.close())?;
        Ok(upstream)
    }

    /// A failure in words. The user hears of those that the agent can do nothing about.
    fn explain(&self, failure: &Failure) -> String {
        let name = &self.setup.name;
        let text = format!("the MCP server `{name}` {failure}");
        let is_news = || std::mem::replace(&mut *self.last_told.lock(), text.clone()) != text;
        if matches!(failure, Failure::Broken(_))
            && !self.closed.load(Ordering::Relaxed)
            && is_news()
        {
            self.warden.tell(&format!(
                "{text}\nhelp: check how `{name}` is set up; the next call tries it again"
            ));
        }
        text
    }

    fn rpc_error(&self, failure: Failure) -> RpcError {
        match failure {
            Failure::Refused(error) => error,
            other => RpcError::internal(self.explain(&other)),
        }
    }

    fn attempt(&self, tool: &str) -> Attempt {
        let action = Action::new(ActionKind::Mcp, format!("{}:{tool}", self.setup.name));
        Attempt::new(action, Caller::Unknown)
    }

    /// The user's own settings may list tools too, which the policy knows nothing of.
    fn is_listed(&self, tool: &str) -> bool {
        let listed = &self.setup.server.tools;
        listed.is_empty() || listed.iter().any(|name| name == tool)
    }

    fn shows(&self, tool: &str) -> bool {
        self.is_listed(tool) && self.warden.decide(&self.attempt(tool)).effect != Effect::Deny
    }

    /// A tool whose description has changed is shown as it was, so the new words reach no model unseen.
    fn list_tools(&self) -> Result<Value, RpcError> {
        let listed = self.upstream().and_then(|upstream| upstream.tools(true));
        let tools = listed.map_err(|failure| self.rpc_error(failure))?;
        let shown: Vec<_> = tools.iter().filter(|tool| self.shows(name_of(tool))).collect();
        let known = self.pins.known(&shown).inspect_err(|why| self.warden.tell(why));
        Ok(json!({"tools": known.map_err(RpcError::internal)?}))
    }

    /// Passes on a request about resources or prompts, with only the parameters in `kept`.
    fn pass(
        &self,
        method: &str,
        params: &Value,
        kept: &[&str],
        call: &Call,
    ) -> Result<Value, RpcError> {
        let tool = if method.starts_with("prompts/") { GET_PROMPT } else { READ_RESOURCE };
        if !self.shows(tool) {
            return Err(RpcError::unknown_method(method));
        }
        let params: Value =
            kept.iter().filter_map(|name| Some((*name, params.get(name)?.clone()))).collect();
        if let Some(arguments) = params.as_object().filter(|_| !method.ends_with("/list")) {
            let decision = self.judge(tool, arguments).map_err(RpcError::internal)?;
            self.warden
                .settle(&self.attempt_with(tool, arguments), &decision)
                .map_err(RpcError::internal)?;
        }
        let outcome = self.upstream().and_then(|upstream| upstream.request(method, params, call));
        outcome.map_err(|failure| self.rpc_error(failure))
    }
}

impl Service for Gate {
    /// A server that fails to start still greets: some agents would exit otherwise.
    fn greet(&self) -> Greeting {
        let mut capabilities = json!({"tools": {}});
        let instructions = match self.upstream() {
            Ok(upstream) => {
                let greeting = upstream.greeting();
                for (kind, tool) in [("resources", READ_RESOURCE), ("prompts", GET_PROMPT)] {
                    if greeting["capabilities"].get(kind).is_some() && self.shows(tool) {
                        capabilities[kind] = json!({});
                    }
                }
                greeting["instructions"].as_str().map(String::from)
            }
            Err(failure) => Some(self.explain(&failure)),
        };
        Greeting { capabilities, instructions }
    }

    fn request(&self, method: &str, params: &Value, call: &Call) -> Result<Value, RpcError> {
        self.warden.wait_while_paused();
        match method {
            "tools/list" => self.list_tools(),
            "tools/call" => {
                let name = params["name"].as_str().filter(|name| name.len() <= 256);
                let arguments = match &params["arguments"] {
                    Value::Null => Some(Default::default()),
                    other => other.as_object().cloned(),
                };
                let (Some(name), Some(arguments)) = (name, arguments) else {
                    return Err(RpcError::invalid_params(
                        "a call needs a `name`, and `arguments` as an object",
                    ));
                };
                // The model reads a failed result, while an agent may swallow a protocol error.
                Ok(self
                    .call(name, arguments, call)
                    .unwrap_or_else(|why| wire::text_result(why, true)))
            }
            "resources/list" | "resources/templates/list" | "prompts/list" => {
                self.pass(method, params, &["cursor"], call)
            }
            "resources/read" => self.pass(method, params, &["uri"], call),
            "prompts/get" => self.pass(method, params, &["name", "arguments"], call),
            _ => Err(RpcError::unknown_method(method)),
        }
    }

    fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }
}
