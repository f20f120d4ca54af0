//! Keeping real keys out of what the agent is given.

use secrecy::SecretString;
use serde_json::Value;
use toprope_core::egress::{ModelCredential, placeholder};
use toprope_core::pattern::wildcard_matches;
use toprope_core::tokens::find_tokens;
use url::Url;

use super::Plan;

/// Shorter values are words such as `deny`, under names such as `*.key`.
const SHORTEST_SECRET: usize = 8;
const SECRET_WORDS: [&str; 12] = [
    "apikey",
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "headers",
    "key",
    "password",
    "pat",
    "secret",
    "token",
];

impl Plan<'_> {
    /// Has the proxy swap `secret` in for a placeholder.
    pub fn lend(&mut self, secret: &str) -> ModelCredential {
        ModelCredential::Key {
            placeholder: self.stand_in(secret),
            secret: SecretString::from(secret),
        }
    }

    /// The placeholder of `secret`, the same each time.
    pub fn stand_in(&mut self, secret: &str) -> String {
        self.lent.entry(secret.into()).or_insert_with(|| placeholder("")).clone()
    }

    /// Lends the first of `variables` that is set, and puts its placeholder in the variable.
    pub fn lend_env(&mut self, variables: &[&str]) -> Option<ModelCredential> {
        let (name, secret) = variables
            .iter()
            .find_map(|name| Some((name, self.host.var(name)?.trim().to_owned())))?;
        let stand_in = self.stand_in(&secret);
        self.set_env(name, stand_in);
        Some(self.lend(&secret))
    }

    /// Passes on the user's variables that match `patterns` and not `except`, but for secrets.
    pub fn pass_env(&mut self, patterns: &str, except: &str) {
        let listed =
            |list: &str, name| list.split(' ').any(|pattern| wildcard_matches(pattern, name));
        for (name, value) in &self.host.env {
            let holds_lent = self
                .lent
                .keys()
                .any(|secret| secret.len() >= SHORTEST_SECRET && value.contains(secret));
            if listed(patterns, name)
                && !listed(except, name)
                && !has_secret_name(name)
                && !is_secret(name, value)
                && !holds_lent
            {
                self.launch.env.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
    }

    /// Replaces each lent secret in `value` by its placeholder, and removes other secrets.
    pub fn scrub(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => {
                for (secret, stand_in) in
                    self.lent.iter().filter(|(secret, _)| secret.len() >= SHORTEST_SECRET)
                {
                    *text = text.replace(secret, stand_in);
                }
                for token in find_tokens(text).into_iter().rev() {
                    if !is_placeholder(&text[token.span.clone()]) {
                        text.replace_range(token.span, "withheld");
                        self.withheld.insert(token.name.into());
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub(item)),
            Value::Object(table) => table.retain(|name, value| {
                if let Some(stand_in) = value
                    .as_str()
                    .filter(|_| has_secret_name(name))
                    .and_then(|text| self.lent.get(text))
                {
                    *value = stand_in.as_str().into();
                }
                self.scrub(value);
                let withhold = value
                    .as_str()
                    .is_some_and(|text| is_secret(name, text) && !is_placeholder(text));
                if withhold {
                    self.withheld.insert(name.clone());
                }
                !withhold
            }),
            _ => {}
        }
    }
}

fn is_placeholder(text: &str) -> bool {
    text.contains("toprope-placeholder")
}

/// Whether a variable or setting of this name and value holds a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    let has_password =
        value.contains('@') && Url::parse(value).is_ok_and(|url| url.password().is_some());
    let is_reference = value.contains("{env:") || value.starts_with('$');
    has_password || (has_secret_name(name) && value.len() >= SHORTEST_SECRET && !is_reference)
}

/// Goes by the last word, in any way of joining words, so that `MAX_TOKENS` and `env_key` are no secrets.
fn has_secret_name(name: &str) -> bool {
    let mut words = String::new();
    let mut after_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && after_lower_case {
            words.push('_');
        }
        after_lower_case = character.is_lowercase();
        words.push(if character.is_alphanumeric() { character.to_ascii_lowercase() } else { '_' });
    }
    words != "env_key" && words.rsplit('_').next().is_some_and(|last| SECRET_WORDS.contains(&last))
}
