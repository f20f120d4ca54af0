//! A project's first policy and conventions.

use toprope_core::ActionKind::{Edit, Network};
use toprope_core::{Effect, Layer};
use toprope_harness::Host;
use toprope_harness::formats::{Kept, starves_builds};
use toprope_policy::{Draft, DraftRule};

use crate::{Survey, some_of};

impl Survey {
    /// It only restricts, so it needs no trust. What would open something is offered as a comment.
    pub fn starter_policy(&self, kept: &Kept) -> Draft {
        let heading = [
            "This project's rules for every coding agent. `toprope check ACTION RESOURCE` shows what they say.",
            "Where no rule matches, the profile decides: work that git can undo runs, and destroying, installing",
            "and publishing ask. A rule that allows takes effect once you have run `toprope trust`.",
        ];
        let mut draft = Draft {
            heading: heading.map(String::from).into(),
            test: self.test(),
            ..Draft::default()
        };
        if !self.secrets.is_empty() {
            draft
                .heading
                .push(format!("Kept from agents by their names: {}", some_of(&self.secrets)));
        }
        for path in &self.pipelines {
            let reason = Some("CI runs this with its own credentials".into());
            draft
                .rules
                .permissions
                .push(DraftRule { reason, ..DraftRule::new(Edit, *path, Effect::Ask) });
        }
        // The user's own rules do not belong in a file that is checked in.
        for layer in kept.layers.iter().filter(|kept| kept.layer == Layer::Project) {
            let restrictions = layer
                .draft
                .rules
                .permissions
                .iter()
                .enumerate()
                .filter(|(_, rule)| !rule.is_bare() && !starves_builds(rule));
            let noted = restrictions.map(|(index, rule)| DraftRule {
                comment: (index == 0).then(|| format!("from {}", layer.files)),
                ..rule.clone()
            });
            draft.rules.permissions.extend(noted);
        }
        let services = self.services.iter().map(|service| {
            (format!("localhost:{}", service.port), format!("the service `{}`", service.name))
        });
        let registries = self
            .registries
            .iter()
            .map(|host| (format!("GET {host}/*"), "the project's package registry".into()));
        let offered = services.chain(registries).map(|(host, what)| DraftRule {
            comment: Some(what),
            ..DraftRule::new(Network, host, Effect::Allow)
        });
        draft.rules.offered.extend(offered);
        draft
    }

    /// What was found, a line each.
    pub fn findings(&self, host: &Host, kept: &Kept) -> Vec<String> {
        let registries =
            [toprope_core::registries::configured(&host.home), self.registries.clone()].concat();
        let rules: Vec<_> = kept.layers.iter().map(|layer| layer.files.clone()).collect();
        let stacks: Vec<_> = self.stacks.iter().map(|stack| stack.name.to_owned()).collect();
        let services: Vec<_> = self
            .services
            .iter()
            .map(|service| format!("{} on {}", service.name, service.port))
            .collect();
        let tests = Vec::from_iter(self.test());
        let lists = [
            ("stack", &stacks),
            ("tests", &tests),
            ("services", &services),
            ("registries", &registries),
            ("secrets", &self.secrets),
            ("agents' own rules", &rules),
        ];
        lists
            .iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(what, items)| format!("{what}: {}", some_of(items)))
            .collect()
    }

    /// One page for agents to read.
    pub fn conventions(&self) -> String {
        let test = self.test().map_or("the tests".into(), |command| format!("`{command}`"));
        format!(include_str!("conventions.md"), test = test)
    }
}
