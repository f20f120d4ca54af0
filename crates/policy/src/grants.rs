//! Whether what a person has approved covers what a decision asks about.

use std::path::Path;

use toprope_core::pattern::{PathPattern, wildcard_matches};
use toprope_core::{Action, ActionKind, Decision};

use crate::Policy;
use crate::network::Address;

/// Whether the grants answer all that a decision asks. They lift no denial, but for one: a person can
/// open a private address by naming it, as a rule can.
pub fn is_granted<'a>(
    policy: &Policy,
    decision: &Decision,
    grants: impl IntoIterator<Item = &'a Action> + Clone,
) -> bool {
    !decision.asked.is_empty()
        && decision
            .asked
            .iter()
            .all(|asked| grants.clone().into_iter().any(|grant| grant_covers(policy, grant, asked)))
}

/// `grant` is one of a decision's `asked`, or a pattern that a person typed.
pub fn grant_covers(policy: &Policy, grant: &Action, asked: &Action) -> bool {
    let (pattern, resource) = (grant.resource.as_str(), asked.resource.as_str());
    match grant.kind {
        ActionKind::Read if matches!(asked.kind, ActionKind::Glob | ActionKind::Grep) => {
            covers_path(policy, pattern, resource)
        }
        kind if kind != asked.kind => false,
        _ if pattern == resource => true,
        kind if kind.takes_path() => covers_path(policy, pattern, resource),
        ActionKind::Network => {
            let (granted, target) = (Address::parse(pattern), Address::parse(resource));
            granted.matches(&target, false) && (granted.names_host() || !target.is_private())
        }
        ActionKind::Shell | ActionKind::Host => {
            wildcard_matches(pattern, resource) || pattern.strip_suffix(" *") == Some(resource)
        }
        _ => wildcard_matches(pattern, resource),
    }
}

/// A grant that starts with `/` is absolute, as the paths of questions are.
fn covers_path(policy: &Policy, pattern: &str, path: &str) -> bool {
    let path = Path::new(path);
    let text = match pattern.starts_with('/') {
        true if !pattern.contains('*') => return path.starts_with(pattern),
        true => format!("/{pattern}"),
        false => pattern.to_owned(),
    };
    PathPattern::new(&text).is_ok_and(|pattern| pattern.matches(path, true, policy.roots()))
}
