//! What an agent tries to do, in the same words for every agent.

use std::fmt;

use serde::{Deserialize, Serialize};

crate::words! {
    /// The `action` of a rule.
    pub enum ActionKind {
        Shell,
        Host,
        Read,
        Edit,
        Glob,
        Grep,
        ExternalDirectory,
        Network,
        Webfetch,
        Websearch,
        Subagent,
        Skill,
        Mcp,
        /// A harness's tool that maps to no other action. The resource is its name.
        Tool,
        #[serde(rename = "provider.use")]
        #[strum(serialize = "provider.use")]
        ProviderUse,
        #[serde(rename = "model.use")]
        #[strum(serialize = "model.use")]
        ModelUse,
        #[serde(rename = "profile.use")]
        #[strum(serialize = "profile.use")]
        ProfileUse,
        #[serde(rename = "tool.use")]
        #[strum(serialize = "tool.use")]
        ToolUse,
        #[serde(rename = "integration.use")]
        #[strum(serialize = "integration.use")]
        IntegrationUse,
    }
}

impl ActionKind {
    /// Whether the resource is a path.
    pub fn takes_path(self) -> bool {
        matches!(self, Self::Read | Self::Edit | Self::Glob | Self::Grep | Self::ExternalDirectory)
    }

    /// Whether `policies` decide it, rather than `permissions`.
    pub fn is_policy(self) -> bool {
        matches!(
            self,
            Self::ProviderUse
                | Self::ModelUse
                | Self::ProfileUse
                | Self::ToolUse
                | Self::IntegrationUse
        )
    }
}

/// One thing to be judged.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Action {
    #[serde(rename = "action")]
    pub kind: ActionKind,
    pub resource: String,
}

impl Action {
    pub fn new(kind: ActionKind, resource: impl Into<String>) -> Self {
        Self { kind, resource: resource.into() }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.resource)
    }
}
