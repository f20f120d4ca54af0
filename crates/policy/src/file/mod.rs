//! A policy file as it is written. The comments on these types are what an editor shows from the schema.

mod guide;
mod reviewer;
mod rules;
mod stage;
mod tables;

use std::collections::BTreeMap;

pub use guide::Guide;
pub use reviewer::Reviewer;
pub use rules::{AgentRules, Example, Permission, PolicyRule};
pub(crate) use rules::{permission_actions, policy_actions};
use schemars::JsonSchema;
use serde::Deserialize;
pub use stage::Stage;
pub use tables::{Budget, Credential, OnLimit, Sandbox};
use toml::Spanned;
use toprope_core::Profile;
pub use toprope_core::mcp::McpServer;
use toprope_core::pattern::PathPattern;

/// A toprope policy. Every key is optional.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(!default, title = "toprope policy")]
pub struct PolicyFile {
    /// Decides where no rule does.
    pub profile: Option<Profile>,
    /// Paths at which a write is reverted and pauses the session.
    #[schemars(with = "Option<Vec<String>>")]
    pub protected: Vec<Spanned<PathPattern>>,
    /// Commands that are denied and pause the session.
    #[schemars(with = "Option<Vec<String>>")]
    pub forbidden: Vec<Spanned<String>>,
    /// A command that must pass before `land` or `pr`.
    pub test: Option<String>,
    /// Whether a person reviews each step of the plan.
    pub gates: Option<bool>,
    /// Whether `run` refuses until `toprope verify` has passed for this policy and agent.
    pub require_verified: Option<bool>,
    /// Whether `--here` is the default.
    pub here: Option<bool>,
    /// How many days an ended session is kept once all its work has left it. Only the user and the organisation set it.
    pub keep_days: Option<u32>,
    /// Rules that allow, ask or deny. The last match wins.
    #[schemars(with = "Option<Vec<Permission>>")]
    pub permissions: Vec<Permission>,
    /// Rules that never ask and only restrict. The last match wins.
    #[schemars(with = "Option<Vec<PolicyRule>>")]
    pub policies: Vec<PolicyRule>,
    /// Actions and their expected effects, checked by `toprope verify`.
    #[schemars(with = "Option<Vec<Example>>")]
    pub examples: Vec<Example>,
    /// Rules for the agent that `--agent` names, or for a subagent of that name.
    #[schemars(with = "Option<BTreeMap<String, AgentRules>>")]
    pub agents: BTreeMap<String, AgentRules>,
    /// What your own programs do. An entry replaces what toprope knows of the command.
    #[schemars(with = "Option<Vec<toprope_shell::Entry>>")]
    pub catalog: Vec<Spanned<toprope_shell::Entry>>,
    /// Documents and skills that the agent is given before its first edit under some paths.
    #[schemars(with = "Option<Vec<Guide>>")]
    pub context: Vec<Spanned<Guide>>,
    /// Questions that the session's owner cannot approve; an approver on the team server must.
    #[schemars(with = "Option<Vec<crate::oversight::Reviewed>>")]
    pub other_approver: Vec<crate::oversight::Reviewed>,
    pub report: Option<crate::oversight::Report>,
    /// The work, laid out in stages.
    #[schemars(with = "Option<Vec<Stage>>")]
    pub stages: Vec<Spanned<Stage>>,
    /// Categories of question that are answered no, such as `publish` or `network`.
    #[schemars(with = "Option<Vec<String>>")]
    pub refuse: Vec<Spanned<String>>,
    /// Answers some questions in place of a person.
    #[schemars(with = "Option<Reviewer>")]
    pub reviewer: Option<Spanned<Reviewer>>,
    pub budget: Option<Budget>,
    pub sandbox: Option<Sandbox>,
    #[schemars(with = "Option<Vec<Credential>>")]
    pub credentials: Vec<Spanned<Credential>>,
    #[schemars(with = "Option<BTreeMap<String, McpServer>>")]
    pub mcp: BTreeMap<String, Spanned<McpServer>>,
}

impl PolicyFile {
    /// The JSON Schema of the format.
    pub fn schema() -> serde_json::Value {
        schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<Self>()
            .to_value()
    }

    /// The keys that are set and could give an agent more, so that only a trusted file's count.
    pub(crate) fn keys_that_need_trust(&self) -> Vec<&'static str> {
        let keys = [
            ("profile", self.profile.is_some()),
            ("here", self.here.is_some()),
            ("catalog", !self.catalog.is_empty()),
            ("context", !self.context.is_empty()),
            ("stages", !self.stages.is_empty()),
            ("refuse", !self.refuse.is_empty()),
            ("reviewer", self.reviewer.is_some()),
            ("sandbox", self.sandbox.is_some()),
            ("credentials", !self.credentials.is_empty()),
            ("report", self.report.is_some()),
            ("mcp", !self.mcp.is_empty()),
        ];
        keys.into_iter().filter_map(|(key, set)| set.then_some(key)).collect()
    }

    /// Finds what the types alone let through.
    pub(crate) fn validate(&self) -> Result<(), crate::Mistake> {
        fn each<'a, T: 'a>(
            items: impl IntoIterator<Item = &'a Spanned<T>>,
            check: impl Fn(&T) -> Result<(), &'static str>,
        ) -> Result<(), crate::Mistake> {
            items.into_iter().try_for_each(|item| {
                check(item.get_ref())
                    .map_err(|message| crate::Mistake::from_message(item.span(), message))
            })
        }
        each(&self.context, Guide::validate)?;
        each(&self.stages, Stage::validate)?;
        each(&self.refuse, |category| crate::decide::check_category(category))?;
        each(&self.reviewer, Reviewer::validate)?;
        each(&self.credentials, Credential::validate)?;
        for (name, server) in &self.mcp {
            each([server], |server| server.validate(name))?;
        }
        each(&self.catalog, |entry| match toprope_shell::Pattern::new(&entry.command).program() {
            Some(_) => Ok(()),
            None => Err(
                "a catalog entry must start with a program's name\nhelp: write it as in `acme ship *`",
            ),
        })
    }
}
