//! Model APIs, and how to reach them.

use toprope_core::egress::{ModelCredential, ModelEndpoint};
use toprope_core::{ActionKind, Effect};
use url::Url;

use super::Plan;
use crate::{Error, Harness};

pub struct Provider {
    pub id: &'static str,
    pub base: &'static str,
    /// The variables that may hold its key.
    pub keys: &'static [&'static str],
    /// The variable that may name another base URL.
    pub base_variable: &'static str,
}

const fn provider(
    id: &'static str,
    base: &'static str,
    keys: &'static [&'static str],
    base_variable: &'static str,
) -> Provider {
    Provider { id, base, keys, base_variable }
}

pub const PROVIDERS: [Provider; 11] = [
    provider(
        "anthropic",
        "https://api.anthropic.com",
        &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
        "ANTHROPIC_BASE_URL",
    ),
    provider("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"], "OPENAI_BASE_URL"),
    provider(
        "google",
        "https://generativelanguage.googleapis.com",
        &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        "GOOGLE_GEMINI_BASE_URL",
    ),
    provider("cerebras", "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"], ""),
    provider("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], ""),
    provider("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], ""),
    provider("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], ""),
    provider("opencode", "https://opencode.ai/zen/v1", &["OPENCODE_API_KEY"], ""),
    provider("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], ""),
    provider("togetherai", "https://api.together.xyz/v1", &["TOGETHER_API_KEY"], ""),
    provider("xai", "https://api.x.ai/v1", &["XAI_API_KEY"], ""),
];

/// What the work needs of any model API. Files, batches and the account stay closed.
const CALLS: [&str; 7] = [
    "/messages",
    "/messages/count_tokens",
    "/responses",
    "/responses/compact",
    "/chat/completions",
    "/models",
    "/models/*",
];

impl Plan<'_> {
    /// Opens the usual paths of a model API, whether or not `base` ends in its version.
    pub fn open_model(
        &mut self,
        provider: &str,
        base: &str,
        credential: Option<ModelCredential>,
    ) -> Result<(), Error> {
        let paths = ["", "/v1", "/v1beta"]
            .iter()
            .flat_map(|version| CALLS.map(|call| format!("{version}{call}")));
        self.open_paths(provider, base, paths, credential)
    }

    pub fn open_paths(
        &mut self,
        provider: &str,
        base: &str,
        paths: impl IntoIterator<Item: Into<String>>,
        credential: Option<ModelCredential>,
    ) -> Result<(), Error> {
        let usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        };
        let shown = || base.rsplit('@').next().unwrap_or(base).into();
        let base =
            Url::parse(base).ok().filter(usable).ok_or_else(|| Error::Url { url: shown() })?;
        let paths = paths.into_iter().map(Into::into).collect();
        self.launch.egress.models.push(ModelEndpoint {
            provider: provider.into(),
            base,
            paths,
            credential,
        });
        Ok(())
    }

    /// An agent that can reach no model would only try again and again.
    pub(super) fn require_a_provider(&self, harness: Harness) -> Result<(), Error> {
        let verdicts = self
            .launch
            .egress
            .models
            .iter()
            .map(|model| (self.decide(ActionKind::ProviderUse, &model.provider), model));
        match verdicts.min_by_key(|(decision, _)| decision.effect) {
            Some((decision, model)) if decision.effect == Effect::Deny => {
                Err(Error::ProviderDenied {
                    agent: harness.title(),
                    provider: model.provider.clone(),
                    rule: decision.cite(),
                })
            }
            _ => Ok(()),
        }
    }

    /// The base URL that the user's variable names, which then holds inside too.
    pub fn base_from_env(&mut self, provider: &Provider) -> Option<String> {
        let base = self.host.var(provider.base_variable)?.to_owned();
        self.set_env(provider.base_variable, &base);
        Some(base)
    }

    /// For an agent that toprope does not know: each provider that the user's variables name.
    pub(super) fn open_providers_from_env(&mut self) -> Result<(), Error> {
        for provider in &PROVIDERS {
            if self.launch.egress.models.iter().any(|open| open.provider == provider.id) {
                continue;
            }
            let (base, key) = (self.base_from_env(provider), self.lend_env(provider.keys));
            if base.is_some() || key.is_some() {
                self.open_model(provider.id, base.as_deref().unwrap_or(provider.base), key)?;
            }
        }
        self.pass_env("ANTHROPIC_MODEL OPENAI_MODEL GEMINI_MODEL", "");
        Ok(())
    }
}
