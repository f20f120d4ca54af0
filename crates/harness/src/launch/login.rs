//! Subscription logins, whose real tokens stay in the host's own store.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use toprope_core::egress::{Login, ModelCredential, Placeholders, TokenStore, Tokens, placeholder};
use toprope_core::files::write_durably;
use url::Url;

use super::Plan;
use crate::{Error, settings};

/// Where a store's JSON keeps each part of a login.
#[derive(Debug)]
pub struct TokenFields {
    pub under: &'static [&'static str],
    pub access: &'static str,
    pub refresh: &'static str,
    pub id: Option<&'static str>,
    /// Milliseconds since 1970.
    pub expires: Option<&'static str>,
    /// A top-level field with the time of the last refresh.
    pub refreshed: Option<&'static str>,
}

impl TokenFields {
    pub fn read(&self, store: &Value) -> io::Result<Tokens> {
        let login = self.under.iter().fold(store, |value, key| &value[key]);
        let token = |key: &str| {
            login[key].as_str().filter(|token| !token.is_empty()).map(SecretString::from)
        };
        Ok(Tokens {
            access: token(self.access)
                .ok_or_else(|| io::Error::other("the agent is no longer logged in on the host"))?,
            refresh: token(self.refresh),
            id: self.id.and_then(token),
            expires: self
                .expires
                .and_then(|key| Timestamp::from_millisecond(login[key].as_i64()?).ok()),
        })
    }

    pub fn write(&self, store: &mut Value, tokens: &Tokens) {
        let text = |token: &SecretString| Value::from(token.expose_secret());
        let fields = [
            Some((self.access, text(&tokens.access))),
            Some(self.refresh).zip(tokens.refresh.as_ref().map(text)),
            self.id.zip(tokens.id.as_ref().map(text)),
            self.expires.zip(tokens.expires.map(|time| time.as_millisecond().into())),
        ];
        for (key, value) in fields.into_iter().flatten() {
            settings::set(settings::entry(store, self.under), &[key], value);
        }
    }
}

/// A login in a JSON file.
#[derive(Debug)]
pub struct JsonStore {
    pub file: PathBuf,
    pub fields: &'static TokenFields,
}

impl JsonStore {
    /// Locks the folder, since the file is replaced on each write and a lock file would stay behind.
    pub fn lock_folder_of(file: &Path) -> io::Result<Box<dyn Send>> {
        let folder = File::open(file.parent().unwrap_or(file))?;
        folder.lock()?;
        Ok(Box::new(folder))
    }

    fn load(&self) -> io::Result<Value> {
        settings::read(&self.file).map_err(io::Error::other)
    }
}

impl TokenStore for JsonStore {
    fn lock(&self) -> io::Result<Box<dyn Send>> {
        Self::lock_folder_of(&self.file)
    }

    fn read(&self) -> io::Result<Tokens> {
        self.fields.read(&self.load()?)
    }

    fn write(&self, tokens: &Tokens) -> io::Result<()> {
        let mut store = self.load()?;
        self.fields.write(&mut store, tokens);
        if let Some(key) = self.fields.refreshed {
            settings::set(&mut store, &[key], Timestamp::now().to_string());
        }
        write_durably(&fs::canonicalize(&self.file)?, format!("{store:#}").as_bytes())
    }
}

/// Puts placeholders for the tokens into `copy`, the agent's copy of what `store` holds. Gives `None` if that is no login.
pub fn login(
    copy: &mut Value,
    fields: &TokenFields,
    store: impl TokenStore + 'static,
    refresh_url: &str,
) -> Result<Option<ModelCredential>, Error> {
    let Ok(real) = fields.read(copy) else { return Ok(None) };
    let placeholders = Placeholders {
        access: placeholder(""),
        refresh: placeholder(""),
        // A refresh's reply must have one even if the store does not.
        id: Some(unsigned(real.id.as_ref().unwrap_or(&real.access))),
    };
    let stand_ins = Tokens {
        access: placeholders.access.as_str().into(),
        refresh: real.refresh.map(|_| placeholders.refresh.as_str().into()),
        id: real.id.and(placeholders.id.as_deref()).map(SecretString::from),
        expires: None,
    };
    fields.write(copy, &stand_ins);
    let refresh_url =
        Url::parse(refresh_url).map_err(|_| Error::Url { url: refresh_url.into() })?;
    Ok(Some(ModelCredential::Login(Arc::new(Login {
        placeholders,
        refresh_url,
        store: Box::new(store),
    }))))
}

/// Opens ChatGPT's model paths to a login, which Codex and OpenCode share.
pub fn chatgpt_login(
    plan: &mut Plan,
    base: Option<&str>,
    copy: &mut Value,
    fields: &TokenFields,
    store: impl TokenStore + 'static,
) -> Result<bool, Error> {
    let refresh_url = plan
        .host
        .var("CODEX_REFRESH_TOKEN_URL_OVERRIDE")
        .unwrap_or("https://auth.openai.com/oauth/token");
    let Some(login) = login(copy, fields, store, refresh_url)? else { return Ok(false) };
    let paths = [
        "/codex/responses",
        "/codex/responses/compact",
        "/codex/models",
        "/wham/accounts/check",
        "/wham/usage",
    ];
    plan.open_paths(
        "openai",
        base.unwrap_or("https://chatgpt.com/backend-api"),
        paths,
        Some(login),
    )?;
    Ok(true)
}

/// An identity token that proves nothing. Agents read the plan and the account from its claims.
fn unsigned(token: &SecretString) -> String {
    // In a token of another kind, the same place holds the secret.
    let are_claims = |part: &&str| {
        BASE64_URL_SAFE_NO_PAD.decode(part).is_ok_and(|json| {
            serde_json::from_slice::<Value>(&json).is_ok_and(|claims| claims.is_object())
        })
    };
    let claims = token.expose_secret().split('.').nth(1).filter(are_claims).unwrap_or("e30");
    format!("{}.{claims}.{}", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), placeholder(""))
}
