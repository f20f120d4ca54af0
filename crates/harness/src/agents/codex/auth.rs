//! Codex's provider, and its key or login.

use serde_json::{Value, json};
use toprope_core::egress::ModelCredential;

use crate::Error;
use crate::hook::text;
use crate::launch::{Folder, JsonStore, PROVIDERS, Plan, TokenFields, chatgpt_login};
use crate::settings::{remove, string_entries};

const STORE: &str = "auth.json";
const FIELDS: TokenFields = TokenFields {
    under: &["tokens"],
    access: "access_token",
    refresh: "refresh_token",
    id: Some("id_token"),
    expires: None,
    refreshed: Some("last_refresh"),
};

/// Opens the one provider that `config` chooses.
pub fn connect(plan: &mut Plan, home: &Folder, config: &Value) -> Result<(), Error> {
    home.clear(STORE)?;
    plan.pass_env(
        "CODEX_OSS_* CODEX_REFRESH_TOKEN_URL_OVERRIDE OPENAI_ORGANIZATION OPENAI_PROJECT RUST_LOG",
        "",
    );
    let local = plan
        .args()
        .values(&["--local-provider"])
        .last()
        .map(String::from)
        .or_else(|| text(config, "oss_provider"));
    let id = if plan.args().has(&["--oss"]) {
        local.or(Some("ollama".into()))
    } else {
        text(config, "model_provider")
    };
    let id = id.unwrap_or("openai".into());
    let provider = &config["model_providers"][&id];
    if let Some(port) = [("ollama", "11434"), ("lmstudio", "1234")]
        .iter()
        .find(|(name, _)| *name == id)
        .map(|(_, port)| port)
    {
        let default =
            format!("http://localhost:{}", plan.host.var("CODEX_OSS_PORT").unwrap_or(port));
        let base = plan
            .host
            .var("CODEX_OSS_BASE_URL")
            .map_or(default, |base| base.trim_end_matches("/v1").into());
        return plan.open_paths(&id, &base, ["/v1/*", "/api/tags", "/api/version"], None);
    }
    let [_, openai, ..] = &PROVIDERS;
    let base = text(provider, "base_url")
        .or_else(|| text(config, "openai_base_url"))
        .or_else(|| plan.base_from_env(openai));
    let mut key = provider_key(plan, provider);
    if key.is_none() && (id == openai.id || provider["requires_openai_auth"] == true) {
        key = openai_key(plan, home, config)?;
    }
    plan.open_model(&id, base.as_deref().unwrap_or(openai.base), key)
}

fn provider_key(plan: &mut Plan, provider: &Value) -> Option<ModelCredential> {
    let is_key = |(header, _): &(String, String)| {
        ["authorization", "api-key", "x-api-key"].contains(&&*header.to_lowercase())
    };
    let header =
        |table: &str| string_entries(&provider[table]).find(is_key).map(|(_, value)| value);
    if let Some(variable) = text(provider, "env_key").or_else(|| header("env_http_headers")) {
        return plan.lend_env(&[&variable]);
    }
    let secret = text(provider, "experimental_bearer_token").or_else(|| header("http_headers"))?;
    Some(plan.lend(secret.trim_start_matches("Bearer ")))
}

/// A ChatGPT login has paths of its own, so it gives no key for the API.
fn openai_key(
    plan: &mut Plan,
    home: &Folder,
    config: &Value,
) -> Result<Option<ModelCredential>, Error> {
    let mut copy = home.read(STORE)?;
    let stored_key = remove(&mut copy, "OPENAI_API_KEY").as_str().map(String::from);
    let given_key = plan.host.var("CODEX_API_KEY").map(String::from);
    let store = JsonStore { file: home.original.join(STORE), fields: &FIELDS };
    let wants_login = given_key.is_none() && copy["auth_mode"] != "apikey";
    if wants_login
        && chatgpt_login(plan, config["chatgpt_base_url"].as_str(), &mut copy, &FIELDS, store)?
    {
        home.put(plan, STORE, copy)?;
        return Ok(None);
    }
    let Some(key) =
        given_key.or(stored_key).or_else(|| plan.host.var("OPENAI_API_KEY").map(String::from))
    else {
        plan.launch.notices.push("Codex has no key or login to lend: run `codex login` outside toprope, or set CODEX_API_KEY".into());
        return Ok(None);
    };
    let credential = plan.lend(&key);
    home.put(plan, STORE, json!({"auth_mode": "apikey", "OPENAI_API_KEY": key}))?;
    Ok(Some(credential))
}
