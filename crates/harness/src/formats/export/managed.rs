//! Managed settings under which an agent works only inside a session.

use serde_json::{Value, json};
use toprope_core::{INSIDE_DIR, INSIDE_SOCKET};

use super::{Exported, Finding, Report};
use crate::Harness;
use crate::hook::command::handler;
use crate::settings::remove;

/// No provider has this name, so to enable only it is to enable none.
const NO_PROVIDER: &str = "run-opencode-through-toprope";

pub fn export_managed(harness: Harness) -> Exported {
    let command = format!(
        "test -S {INSIDE_SOCKET} || {{ echo 'Your organisation runs this agent through toprope: toprope run -- {}' >&2; exit 2; }}",
        harness.program()
    );
    let blocking = json!([{"hooks": [handler(&command, true)]}]);
    let hooks = json!({"UserPromptSubmit": blocking, "PreToolUse": blocking});
    let as_json = |value: Value| format!("{value:#}\n");
    let (text, place) = match harness {
        Harness::Claude => (
            as_json(json!({"disableAllHooks": false, "hooks": hooks})),
            "/etc/claude-code/managed-settings.json",
        ),
        Harness::Codex => {
            let mut required = json!({"features": {"hooks": true}, "hooks": hooks});
            required["hooks"]["managed_dir"] = INSIDE_DIR.into();
            (toml::to_string(&required).unwrap_or_default(), "/etc/codex/requirements.toml")
        }
        Harness::Gemini => {
            let group = json!([{"hooks": [{"type": "command", "command": command}]}]);
            let settings = json!({"hooksConfig": {"enabled": true}, "hooks": {"BeforeAgent": group, "BeforeTool": group}});
            (as_json(settings), "/etc/gemini-cli/settings.json")
        }
        Harness::Opencode => {
            (as_json(json!({"enabled_providers": [NO_PROVIDER]})), "/etc/opencode/opencode.json")
        }
        Harness::Opencode2 => {
            (as_json(json!({"policies": provider_guard()})), "/etc/opencode/opencode.json")
        }
    };
    let mut report = Report::default();
    let why = "it stops a slip, not a user who sets out to get round it; the rules themselves belong in the organisation's layer";
    report.add(Finding::Note, "this file holds no rules", why);
    Exported { text, place, report }
}

fn provider_guard() -> [Value; 2] {
    [("*", "deny"), (NO_PROVIDER, "allow")].map(|(resource, effect)| json!({"action": "provider.use", "resource": resource, "effect": effect}))
}

/// Takes the guard out of OpenCode's managed settings, for the copy that a session sees.
pub(crate) fn lift_session_guard(managed: &mut Value) {
    if managed["enabled_providers"] == json!([NO_PROVIDER]) {
        remove(managed, "enabled_providers");
    }
    if let Some(policies) = managed.get_mut("policies").and_then(Value::as_array_mut)
        && let Some(at) = policies.windows(2).position(|pair| pair == provider_guard())
    {
        policies.drain(at..at + 2);
    }
}
