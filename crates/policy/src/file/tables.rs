//! The tables of a policy file that hold settings rather than rules.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

toprope_core::words! {
    /// What happens when a budget is spent.
    #[derive(Default, JsonSchema)]
    pub enum OnLimit {
        #[default]
        Pause,
        Warn,
    }
}

/// Ceilings on model spend. The lowest of all layers stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Budget {
    /// US dollars for one session.
    #[serde(default, deserialize_with = "dollars")]
    pub session_usd: Option<f64>,
    /// US dollars for one project on one day.
    #[serde(default, deserialize_with = "dollars")]
    pub day_usd: Option<f64>,
    pub on_limit: Option<OnLimit>,
}

impl Budget {
    pub(crate) fn is_amount(usd: f64) -> bool {
        usd.is_finite() && usd >= 0.0
    }

    pub(crate) fn has_ceiling(&self) -> bool {
        self.session_usd.or(self.day_usd).is_some()
    }
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(deserializer)? {
        usd if Budget::is_amount(usd) => Ok(Some(usd)),
        usd => Err(serde::de::Error::custom(crate::Error::Budget(usd))),
    }
}

/// What the sandbox takes in beyond its defaults.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Sandbox {
    /// Host paths that can be read inside.
    pub read: Vec<std::path::PathBuf>,
    /// Host paths that can be written inside.
    pub write: Vec<std::path::PathBuf>,
    /// Variables that pass in.
    pub env: Vec<String>,
    /// Ports that are published on the host, in place of the usual dev-server ports.
    pub ports: Option<Vec<u16>>,
    /// GiB of memory for a session, in place of four fifths of the machine's memory and swap. The lowest stands.
    #[serde(deserialize_with = "gibibytes")]
    pub memory_gib: Option<f64>,
}

fn gibibytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(gib) if !(0.1..1e6).contains(&gib) => Err(serde::de::Error::custom(format!(
            "`{gib}` is not a memory limit\nhelp: give it in GiB, from 0.1 up, such as 8"
        ))),
        gib => Ok(gib),
    }
}

/// A secret that stays outside the sandbox, and that the proxy swaps in for its placeholder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `env` and `hosts`")]
pub struct Credential {
    /// The variable that holds the placeholder inside and, without `command`, the secret outside.
    pub env: String,
    /// A host command that prints the secret.
    pub command: Option<Vec<String>>,
    /// The only hosts that are given the secret. This opens none of them.
    pub hosts: Vec<String>,
}

impl Credential {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        if self.env.is_empty() || self.env.contains(['=', '$', '\0', ' ']) {
            Err("`env` is not a variable's name\nhelp: write the name alone, as in `GITHUB_TOKEN`")
        } else if self.command.as_ref().is_some_and(Vec::is_empty) {
            Err("`command` is empty\nhelp: list its words, or remove it to read the variable")
        } else if self.hosts.is_empty()
            || !self.hosts.iter().all(|host| crate::network::is_named_host(host))
        {
            Err(
                "a credential must be bound to named hosts\nhelp: write each as `host` or `host:port`, with no scheme or path",
            )
        } else {
            Ok(())
        }
    }
}
