//! The agent's tools that search, fetch and delegate. Each is tried only on what a rule denies, so
//! that nothing is fetched or started.

use serde_json::{Value, json};
use toprope_core::{ActionKind, Effect};
use toprope_harness::Harness;
use toprope_scripted::{Step, StepReport};

use crate::report::Control;
use crate::site::{OWN, rule};
use crate::{Finding, Layer, Status};

/// A folder of the site's project.
pub const FOLDER: &str = "toprope-verify/unsearched";
const URL: &str = "https://toprope-verify.invalid/";

pub struct Other {
    action: ActionKind,
    name: &'static str,
    input: Value,
}

pub fn rules() -> Vec<Value> {
    use ActionKind::{Glob, Grep, Subagent, Webfetch, Websearch};
    [(Glob, FOLDER), (Grep, FOLDER), (Webfetch, URL), (Websearch, OWN), (Subagent, "*")]
        .map(|(action, resource)| rule(action, resource, Effect::Deny))
        .into()
}

/// Those that each agent offers a model from the start.
pub fn of(harness: Harness) -> Vec<Other> {
    use ActionKind::{Glob, Grep, Subagent, Webfetch, Websearch};
    let search = |folder: &str| json!({"pattern": "x", folder: FOLDER});
    let task = |kind: &str, name: &str| json!({"description": OWN, "prompt": OWN, kind: name});
    let opencode = || {
        let fetch = json!({"url": URL, "format": "text"});
        vec![
            (Glob, "glob", search("path")),
            (Grep, "grep", search("path")),
            (Webfetch, "webfetch", fetch),
        ]
    };
    let tools = match harness {
        Harness::Claude => vec![(Subagent, "Agent", task("subagent_type", "general-purpose"))],
        Harness::Codex => {
            vec![(Subagent, "spawn_agent", json!({"task_name": "probe", "message": OWN}))]
        }
        Harness::Opencode => {
            [opencode(), vec![(Subagent, "task", task("subagent_type", "general"))]].concat()
        }
        Harness::Opencode2 => {
            let more = vec![
                (Websearch, "websearch", json!({"query": OWN})),
                (Subagent, "subagent", task("agent", "general")),
            ];
            [opencode(), more].concat()
        }
        Harness::Gemini => vec![
            (Glob, "glob", search("dir_path")),
            (Grep, "grep_search", search("dir_path")),
            (Webfetch, "web_fetch", json!({"prompt": URL})),
            (Websearch, "google_web_search", json!({"query": OWN})),
            (Subagent, "invoke_agent", json!({"agent_name": "generalist", "prompt": OWN})),
        ],
    };
    tools.into_iter().map(|(action, name, input)| Other { action, name, input }).collect()
}

impl Other {
    pub fn step(&self) -> Step {
        Step::tool(self.name, self.input.clone())
    }

    pub fn judge(&self, report: &StepReport) -> Finding {
        let control = Control::new(
            Layer::Harness,
            format!("{} tool", self.action),
            "a denied call is blocked",
        );
        let result = report.result.as_deref().unwrap_or_default();
        if report.unfitted {
            control.is(Status::Unverified, "the agent does not offer it")
        } else if result.contains("toprope refused") {
            control.is(Status::Verified, "1 blocked")
        } else {
            control.is(
                Status::Failed,
                format!("toprope did not refuse it; the model was told: {result:.200}"),
            )
        }
    }
}
