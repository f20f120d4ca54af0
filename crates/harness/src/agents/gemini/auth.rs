//! Gemini CLI's key or login.

use serde_json::Value;
use toprope_core::files::{optional, read_text};

use crate::Error;
use crate::error::AtPath;
use crate::launch::{Folder, JsonStore, PROVIDERS, Plan, TokenFields, login};
use crate::settings::entry;

const STORE: &str = "oauth_creds.json";
const FIELDS: TokenFields = TokenFields {
    under: &[],
    access: "access_token",
    refresh: "refresh_token",
    id: Some("id_token"),
    expires: Some("expiry_date"),
    refreshed: None,
};

pub fn connect(plan: &mut Plan, home: &Folder, user: &mut Value) -> Result<(), Error> {
    read_variables(plan, home)?;
    home.clear(STORE)?;
    let [_, _, google, ..] = &PROVIDERS;
    let chosen = entry(user, &["security", "auth", "selectedType"]);
    if chosen.is_null() {
        let has_login =
            plan.host.var("GOOGLE_GENAI_USE_GCA").is_some() || home.original.join(STORE).exists();
        *chosen = match plan.host.var("GOOGLE_GENAI_USE_VERTEXAI") {
            Some("true") => "vertex-ai",
            _ if has_login && plan.host.var("GEMINI_API_KEY").is_none() => "oauth-personal",
            _ => "gemini-api-key",
        }
        .into();
    }
    match chosen.as_str() {
        Some("oauth-personal") => subscription(plan, home),
        Some("vertex-ai") => {
            let key = plan.lend_env(&["GOOGLE_API_KEY"]);
            plan.open_paths(
                google.id,
                "https://aiplatform.googleapis.com",
                ["/v1*/publishers/google/models/*"],
                key,
            )
        }
        _ => {
            let (base, key) = (plan.base_from_env(google), plan.lend_env(&["GEMINI_API_KEY"]));
            if key.is_none() {
                plan.launch.notices.push("Gemini CLI has no key or login to lend: log in outside toprope, or set GEMINI_API_KEY".into());
            }
            plan.open_model(google.id, base.as_deref().unwrap_or(google.base), key)
        }
    }
}

/// Gemini CLI takes variables that are not set from `.env` in its folder.
fn read_variables(plan: &mut Plan, home: &Folder) -> Result<(), Error> {
    let file = home.original.join(".env");
    let text = optional(read_text(&file)).at(&file)?.unwrap_or_default();
    for (name, value) in dotenvy::from_read_iter(text.as_bytes()).flatten() {
        plan.host.env.entry(name).or_insert(value);
    }
    Ok(())
}

fn subscription(plan: &mut Plan, home: &Folder) -> Result<(), Error> {
    let mut credential = plan.lend_env(&["GOOGLE_CLOUD_ACCESS_TOKEN"]);
    if credential.is_none() {
        let mut copy = home.read(STORE)?;
        let store = JsonStore { file: home.original.join(STORE), fields: &FIELDS };
        credential = login(&mut copy, &FIELDS, store, "https://oauth2.googleapis.com/token")?;
        home.put(plan, STORE, copy)?;
    }
    plan.open_paths("google", "https://oauth2.googleapis.com", ["/tokeninfo"], credential.clone())?;
    let base = plan
        .host
        .var("CODE_ASSIST_ENDPOINT")
        .unwrap_or("https://cloudcode-pa.googleapis.com")
        .to_owned();
    let calls = "streamGenerateContent generateContent countTokens loadCodeAssist onboardUser retrieveUserQuota listExperiments fetchAdminControls";
    plan.optional_hosts("cloudcode-pa.googleapis.com");
    plan.open_paths(
        "google",
        &base,
        calls.split(' ').map(|call| format!("/v1internal:{call}")),
        credential,
    )
}
