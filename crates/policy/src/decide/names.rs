//! Actions whose resource is a name or a query.

use toprope_core::mcp::OWN_SERVER;
use toprope_core::{Action, ActionKind, Decision, Effect, Layer};

use super::judge::{Fit, Judge};
use super::profiles::Topic;
use crate::Rule;

impl Judge<'_> {
    pub(super) fn name(&mut self, kind: ActionKind, name: &str) {
        let asked = || Action::new(kind, name);
        let server = name.split(':').next().unwrap_or(name);
        let by_profile = match kind {
            ActionKind::Mcp if server == OWN_SERVER => return,
            ActionKind::Mcp => {
                self.name(ActionKind::IntegrationUse, &format!("mcp:{server}"));
                self.mcp_catalog(name)
            }
            ActionKind::Skill => {
                self.name(ActionKind::IntegrationUse, &format!("skill:{name}"));
                None
            }
            ActionKind::Websearch => self.by_profile(Topic::WebSearch, "it searches the web"),
            ActionKind::Tool => {
                self.by_profile(Topic::UnknownTool, "toprope does not know what this tool does")
            }
            _ => None,
        };
        let fit = |rule: &Rule| {
            // A server's name alone restricts all of its tools.
            let matches = || {
                rule.matches_name(name)
                    || (kind == ActionKind::Mcp && rule.restricts() && rule.matches_name(server))
            };
            Fit::of(rule.is_for(kind) && matches(), rule.resource.contains(char::is_alphanumeric))
        };
        self.note(self.weigh(fit, by_profile), asked);
    }

    fn mcp_catalog(&mut self, name: &str) -> Option<Decision> {
        let (server, tool) = name.split_once(':').unwrap_or((name, ""));
        match self
            .policy
            .mcp()
            .get(server)
            .map(|server| server.tools.iter().any(|listed| listed == tool))
        {
            None => {
                self.by_profile(Topic::UncataloguedTool, "the policy does not list this server")
            }
            Some(true) => {
                self.by_profile(Topic::CataloguedTool, "the tool is in the server's catalog")
            }
            Some(false) => {
                let denial = Decision::new(
                    Effect::Deny,
                    Layer::Builtin,
                    format!("mcp.{server}.tools"),
                    "the tool is not in the server's catalog",
                );
                self.note(Some(denial), || Action::new(ActionKind::Mcp, name));
                None
            }
        }
    }
}
