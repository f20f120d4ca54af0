//! The tools that toprope itself gives an agent.

use serde_json::{Value, json};
use toprope_gateway::{Call, Greeting, RpcError, Service, text_result};

use crate::Session;

const STEP_DONE: &str = "step_done";

pub(super) struct Own<'a>(pub &'a Session);

impl Service for Own<'_> {
    fn greet(&self) -> Greeting {
        Greeting { capabilities: json!({"tools": {}}), instructions: None }
    }

    fn request(&self, method: &str, params: &Value, _: &Call) -> Result<Value, RpcError> {
        match method {
            "tools/list" => Ok(json!({"tools": [{
                "name": STEP_DONE,
                "description": "Call this when the current step or stage of the work is finished, before you start \
                                the next. It waits for the review, and tells you what to do next.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"summary": {"type": "string", "description": "What the step did"}},
                },
            }]})),
            "tools/call" if params["name"] == STEP_DONE => {
                let summary = params["arguments"]["summary"].as_str().map(String::from);
                Ok(match self.0.step_done(summary) {
                    Ok(outcome) => text_result(outcome.message, !outcome.approved),
                    Err(error) => text_result(error.to_string(), true),
                })
            }
            "tools/call" => {
                Err(RpcError::invalid_params(format!("the only tool here is `{STEP_DONE}`")))
            }
            _ => Err(RpcError::unknown_method(method)),
        }
    }
}
