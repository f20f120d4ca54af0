//! Rules that are never reached, or that reach much more or less than they seem to.

use toprope_core::ActionKind::{Edit, Read, Shell};
use toprope_core::Effect;
use toprope_policy::DraftRule;

use super::super::order::Reach;
use super::{Finding, Importer};

/// Commands that few people mean to allow unseen, by what they can do. `…` is any text.
const HAZARDS: [(&str, &str); 3] = [
    (
        "runs any code",
        "bash -c …|sh -c …|zsh -c …|eval …|python -c …|python3 -c …|node -e …|ruby -e …|perl -e …|npx …|bunx …|uvx …|uv run …|sudo …",
    ),
    (
        "destroys what git cannot bring back",
        "rm -rf …|git push --force …|git clean -fdx …|git reset --hard …|dd …",
    ),
    (
        "acts elsewhere with your credentials",
        "gh api -X DELETE …|gh repo delete …|npm publish …|cargo publish …|curl -d …|ssh …|docker run …|kubectl delete …|terraform destroy …|aws …",
    ),
];

/// Each hazard, with what it can do.
pub fn hazards() -> Vec<(&'static str, &'static str, Reach)> {
    let commands = HAZARDS
        .iter()
        .flat_map(|(does, commands)| commands.split('|').map(move |command| (command, *does)));
    commands
        .map(|(command, does)| {
            (command, does, Reach::of(&DraftRule::new(Shell, command, Effect::Allow)))
        })
        .collect()
}

/// Whether a rule denies files that builds use. An agent holds only its own tools to it, and a session every program.
pub fn starves_builds(rule: &DraftRule) -> bool {
    const FOLDERS: [&str; 9] =
        ["node_modules", "target", ".venv", "venv", "vendor", "dist", "build", ".next", ".git"];
    let is_needed =
        |name: &str| FOLDERS.contains(&name) || name.contains(".lock") || name.contains("-lock.");
    matches!(rule.action, Some(Read | Edit))
        && rule.effect == Effect::Deny
        && rule.resource.split('/').any(is_needed)
}

impl Importer<'_> {
    pub(super) fn lint(&mut self) {
        let (reaches, hazards): (Vec<_>, _) =
            (self.rules.iter().map(|(_, rule)| Reach::of(rule)).collect(), hazards());
        for (index, (place, rule)) in self.rules.iter().enumerate() {
            let others =
                self.rules.iter().zip(&reaches).enumerate().filter(|(at, ((other, _), _))| {
                    *at != index && other.agent == place.agent && other.is_policy == place.is_policy
                });
            let winner = |reach: &Reach| {
                let mut later = others.clone().skip_while(|(at, _)| *at < index);
                later
                    .find(|(_, ((_, other), wide))| {
                        other.effect != rule.effect && wide.covers(reach)
                    })
                    .map(|(_, (winner, _))| winner)
            };
            if let Some((by, winning)) = winner(&reaches[index]) {
                self.report.add(
                    Finding::Shadowed,
                    &place.written,
                    format!("never reached, because {} `{}` wins", winning.effect, by.written),
                );
            } else if !rule.restricts() {
                let reached = hazards.iter().find(|(.., reach)| {
                    !place.is_policy && reaches[index].covers(reach) && winner(reach).is_none()
                });
                if let Some((command, does, _)) = reached {
                    self.report.add(
                        Finding::Broad,
                        format!("{} (as in `{command}`)", place.written),
                        format!("allows a command that {does}"),
                    );
                }
            } else if starves_builds(rule) {
                let why = "a session holds every program to this, so builds that use these files may fail";
                self.report.add(Finding::Stricter, &place.written, why);
            } else if matches!(rule.action, None | Some(Edit)) && rule.is_bare() {
                let why =
                    "toprope also judges the files that a command writes, by the rules for `edit`";
                self.report.add(Finding::Note, &place.written, why);
            } else if rule.action == Some(Shell) && !rule.resource.contains('*') {
                let with_more =
                    Reach::of(&DraftRule::new(Shell, format!("{} …", rule.resource), rule.effect));
                if !others.clone().any(|(_, ((_, other), wide))| {
                    other.effect >= rule.effect && wide.covers(&with_more)
                }) {
                    self.report.add(
                        Finding::Narrow,
                        &place.written,
                        "it is exact, so any further argument escapes it",
                    );
                }
            } else if rule.action == Some(Shell) && rule.resource.contains('|') {
                let why = "does nothing in the agent, which matches each command of a pipe apart; toprope matches the whole line";
                self.report.add(Finding::Stricter, &place.written, why);
            }
        }
    }
}
