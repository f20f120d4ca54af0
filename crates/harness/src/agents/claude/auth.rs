//! Claude Code's key or login.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use toprope_core::egress::ModelCredential;

use crate::hook::text;
use crate::launch::{Folder, JsonStore, PROVIDERS, Plan, TokenFields, login};
use crate::settings::{remove, set};
use crate::{Error, Host};

const STORE: &str = ".credentials.json";
const FIELDS: TokenFields = TokenFields {
    under: &["claudeAiOauth"],
    access: "accessToken",
    refresh: "refreshToken",
    id: None,
    expires: Some("expiresAt"),
    refreshed: None,
};

/// Lends the one credential that Claude Code would choose, and takes the others out of its settings.
pub fn connect(
    plan: &mut Plan,
    home: &Folder,
    layers: [&mut Value; 2],
    state: &mut Value,
) -> Result<(), Error> {
    let mut helper = None;
    for layer in layers {
        helper = text(layer, "apiKeyHelper").or(helper);
        remove(layer, "apiKeyHelper");
    }
    if let Some(helper) = helper.filter(|_| plan.host.var("ANTHROPIC_API_KEY").is_none()) {
        let key = run_key_helper(&helper, &plan.host)?;
        plan.host.env.insert("ANTHROPIC_API_KEY".into(), key);
    }
    home.clear(STORE)?;
    let mut credential =
        plan.lend_env(&["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"]);
    if credential.is_none() {
        credential = subscription(plan, home)?;
    }
    if let Some(key) = remove(state, "primaryApiKey").as_str().filter(|_| credential.is_none()) {
        plan.host.env.insert("ANTHROPIC_API_KEY".into(), key.into());
        credential = plan.lend_env(&["ANTHROPIC_API_KEY"]);
    }
    // Claude Code asks about a key that it has not seen, and remembers its last 20 characters.
    let key =
        plan.launch.env.get("ANTHROPIC_API_KEY").map(|key| &key[key.len().saturating_sub(20)..]);
    set(
        state,
        &["customApiKeyResponses"],
        json!({"approved": Vec::from_iter(key), "rejected": []}),
    );

    let [anthropic, ..] = &PROVIDERS;
    let base = plan.base_from_env(anthropic);
    if credential.is_none() && base.is_none() {
        plan.launch.notices.push("Claude Code has no key or login to lend: log in outside toprope, or set ANTHROPIC_API_KEY".into());
    }
    plan.open_model(anthropic.id, base.as_deref().unwrap_or(anthropic.base), credential)
}

fn subscription(plan: &mut Plan, home: &Folder) -> Result<Option<ModelCredential>, Error> {
    // The file also holds the tokens of MCP servers.
    let mut copy = json!({"claudeAiOauth": home.read(STORE)?["claudeAiOauth"]});
    let store = JsonStore { file: home.original.join(STORE), fields: &FIELDS };
    let credential =
        login(&mut copy, &FIELDS, store, "https://platform.claude.com/v1/oauth/token")?;
    if credential.is_some() {
        home.put(plan, STORE, copy)?;
    }
    Ok(credential)
}

/// The user's own command, from the user's own settings. It runs in the home folder, away from the repository's files.
fn run_key_helper(command: &str, host: &Host) -> Result<String, Error> {
    let output = Command::new("/bin/sh")
        .args(["-c", command])
        .envs(&host.env)
        .envs(toprope_core::programs::variables())
        .current_dir(&host.home)
        .stdin(Stdio::null())
        .output();
    let output = output.map_err(|cause| Error::KeyHelper(cause.to_string()))?;
    match String::from_utf8_lossy(&output.stdout).trim() {
        key if output.status.success() && !key.is_empty() => Ok(key.into()),
        _ => Err(Error::KeyHelper(output.status.to_string())),
    }
}
