//! The rules of a policy file.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use strum::VariantArray;
use toml::Spanned;
use toprope_core::{Action, ActionKind, Effect};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `action`, `resource` and `effect`")]
pub struct Permission {
    #[schemars(schema_with = "permission_action")]
    pub action: Spanned<String>,
    /// A pattern for the command, path, host or name.
    #[schemars(with = "String")]
    pub resource: Spanned<String>,
    pub effect: Effect,
    /// Shown in the question or the refusal.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `action`, `resource` and `effect`")]
pub struct PolicyRule {
    #[schemars(schema_with = "policy_action")]
    pub action: Spanned<String>,
    /// A pattern for the name; `action:resource` for `tool.use`; `mcp:name`, `skill:id` or `plugin:package` for `integration.use`.
    #[schemars(with = "String")]
    pub resource: Spanned<String>,
    #[schemars(schema_with = "policy_effect")]
    pub effect: Spanned<Effect>,
    /// Shown in the refusal.
    pub reason: Option<String>,
}

/// These come after the file's other rules.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `permissions` or `policies`")]
pub struct AgentRules {
    #[serde(default)]
    pub permissions: Vec<Permission>,
    #[serde(default)]
    pub policies: Vec<PolicyRule>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `action`, `resource` and `expect`")]
pub struct Example {
    #[schemars(with = "String")]
    pub action: ActionKind,
    pub resource: String,
    pub expect: Effect,
}

impl Example {
    pub fn to_action(&self) -> Action {
        Action::new(self.action, &self.resource)
    }
}

fn actions(of_policies: bool) -> Vec<&'static str> {
    let kinds = ActionKind::VARIANTS.iter().filter(|kind| kind.is_policy() == of_policies);
    kinds.map(Into::into).chain(["*"]).collect()
}

pub(crate) fn permission_actions() -> Vec<&'static str> {
    actions(false)
}

pub(crate) fn policy_actions() -> Vec<&'static str> {
    actions(true)
}

fn permission_action(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": permission_actions() })
}

fn policy_action(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": policy_actions() })
}

fn policy_effect(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": [Effect::Allow, Effect::Deny] })
}
