//! The one decision. An action is split into parts, each part is judged, and the strictest result stands.

mod categories;
mod commands;
mod hosts;
mod judge;
mod names;
mod paths;
mod profiles;

use std::path::Path;

use toprope_core::{Action, ActionKind, Decision, Effect};
use toprope_shell::{Pattern, usual_name};

pub(crate) use self::categories::check_category;
pub use self::categories::reviewer_for;
use self::judge::Judge;
use crate::network::Address;
use crate::{Context, Policy, Rule};

pub fn decide(policy: &Policy, action: &Action, context: &Context) -> Decision {
    Judge::run(policy, context, |judge| judge.action(action.kind, &action.resource))
}

/// For the exec gate: judges a program that is about to start by its catalogued effects, by
/// `forbidden`, and by the rules that name a program.
pub fn decide_exec(policy: &Policy, argv: &[String], context: &Context) -> Decision {
    Judge::run(policy, context, |judge| judge.exec(argv))
}

/// For a `network` request that would be given one of the policy's credentials. It asks unless a rule
/// names its method and path.
pub fn decide_swap(policy: &Policy, request: &str, context: &Context) -> Decision {
    Judge::run(policy, context, |judge| judge.swap(&Address::parse(request)))
}

/// Whether the requests to `host:port` must be judged one by one, in place of the connection.
pub fn needs_decrypting(policy: &Policy, authority: &str, context: &Context) -> bool {
    Judge::new(policy, context, None).tells_requests_apart(&Address::parse(authority))
}

impl Policy {
    /// Whether [`decide_exec`] allows this program whatever its arguments and folder, so that they need not be read.
    pub fn overlooks(&self, program: &str) -> bool {
        let name = usual_name(program.rsplit('/').next().unwrap_or(program)).0;
        let is_about_it = |rule: &Rule| match &rule.subject {
            Some(subject) => **subject == *name,
            None => Pattern::new(&rule.resource).is_about(name),
        };
        let restricts =
            |rule: &Rule| rule.restricts() && rule.is_for(ActionKind::Shell) && is_about_it(rule);
        self.catalog.is_harmless(program) && !self.rules().any(restricts)
    }

    /// Whether every `websearch`, or every `webfetch`, is allowed. A model's own web tools cannot be
    /// judged call by call, so they are left in a request only then.
    pub fn allows_all(&self, kind: ActionKind) -> bool {
        let judges_it = |rule: &&Rule| {
            rule.is_for(kind) || (kind == ActionKind::Webfetch && rule.is_for(ActionKind::Network))
        };
        let any = Action::new(kind, "unnamed.invalid");
        !self.rules().filter(judges_it).any(|rule| rule.restricts() && !rule.is_bare())
            && decide(self, &any, &Context::new(self.project())).effect == Effect::Allow
    }

    /// The denial, if reading this absolute path is denied. It looks at no file, so it suits a walk of the tree.
    /// Its layer is `Profile` if only the file's name marks it as a secret.
    pub fn hides(&self, path: &Path, is_dir: bool) -> Option<Decision> {
        let context = Context::new(self.project());
        let decision = Judge::run(self, &context, |judge| judge.read_as_named(path, is_dir));
        (decision.effect == Effect::Deny).then_some(decision)
    }
}

impl Judge<'_> {
    fn action(&mut self, kind: ActionKind, resource: &str) {
        match kind {
            ActionKind::Shell | ActionKind::Host => self.line(resource, kind == ActionKind::Host),
            ActionKind::Network => self.network(&Address::parse(resource)),
            ActionKind::Webfetch => self.webfetch(resource),
            ActionKind::ToolUse => {
                let (tool, resource) = resource.split_once(':').unwrap_or((resource, ""));
                self.policies_only = true;
                self.action(tool.parse().unwrap_or(ActionKind::Tool), resource);
            }
            kind if kind.takes_path() => self.path_action(kind, resource),
            kind => self.name(kind, resource),
        }
    }
}
