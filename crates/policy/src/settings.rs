//! How the keys that are not rules add up across layers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toprope_core::pattern::{PathPattern, normalize};
use toprope_core::{Action, ActionKind, Effect, Layer, Profile};
use toprope_shell::Catalog;

use crate::file::{Budget, Credential, Example, McpServer, OnLimit, Sandbox};
use crate::{Context, Policy};

/// Protected in every project.
pub(crate) const OWN_FOLDER: &str = "/.toprope";

impl Policy {
    pub fn profile(&self) -> Profile {
        self.profile.unwrap_or_default()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Its paths are absolute.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The lowest ceilings. `on_limit` is always set.
    pub fn budget(&self) -> Budget {
        let flag = Budget { session_usd: self.snapshot.session.budget_usd, ..Budget::default() };
        let written = self.layers.iter().filter_map(|layer| {
            let mut budget = layer.file.budget?;
            if layer.layer == Layer::Session {
                budget.session_usd = flag.session_usd.or(budget.session_usd);
            }
            Some((budget, layer.trusted))
        });
        let budgets: Vec<(Budget, bool)> = written.chain([(flag, true)]).collect();
        let lowest = |of: fn(&Budget) -> Option<f64>| {
            budgets.iter().filter_map(|(budget, _)| of(budget)).reduce(f64::min)
        };
        // `warn` softens a layer's own ceilings and, if it is trusted, those after it; never one before it.
        let (mut inherited, mut pauses, mut warns) = (OnLimit::Pause, false, false);
        for (budget, trusted) in &budgets {
            let own = budget.on_limit.unwrap_or(inherited);
            pauses |= own == OnLimit::Pause && (budget.has_ceiling() || budget.on_limit.is_some());
            warns |= own == OnLimit::Warn;
            if *trusted {
                inherited = own;
            }
        }
        Budget {
            session_usd: lowest(|budget| budget.session_usd),
            day_usd: lowest(|budget| budget.day_usd),
            on_limit: Some(if warns && !pauses { OnLimit::Warn } else { OnLimit::Pause }),
        }
    }

    /// The ceiling on a session that `--budget` cannot raise, and the layer that sets it.
    pub fn budget_above_session(&self) -> Option<(f64, Layer)> {
        let others = self.layers.iter().filter(|layer| layer.layer != Layer::Session);
        let ceilings = others.filter_map(|it| Some((it.file.budget?.session_usd?, it.layer)));
        ceilings.min_by(|one, other| one.0.total_cmp(&other.0))
    }

    pub fn credentials(&self) -> Vec<&Credential> {
        self.trusted()
            .flat_map(|file| &file.credentials)
            .map(|credential| credential.get_ref())
            .collect()
    }

    /// The first layer to name a server defines it, and later ones can only narrow it.
    pub fn mcp(&self) -> BTreeMap<String, McpServer> {
        let mut servers = BTreeMap::<String, McpServer>::new();
        for (name, server) in self.trusted().flat_map(|file| &file.mcp) {
            let server = server.get_ref();
            servers
                .entry(name.clone())
                .and_modify(|first| first.narrow(server))
                .or_insert_with(|| server.clone());
        }
        servers
    }

    pub fn protected(&self) -> Vec<PathPattern> {
        let written =
            self.files().flat_map(|file| &file.protected).map(|path| path.get_ref().clone());
        PathPattern::new(OWN_FOLDER).into_iter().chain(written).collect()
    }

    /// Every layer's command. All must pass.
    pub fn tests(&self) -> Vec<&str> {
        let mut commands = Vec::new();
        for command in self.files().filter_map(|file| file.test.as_deref()) {
            if !command.trim().is_empty() && !commands.contains(&command) {
                commands.push(command);
            }
        }
        commands
    }

    pub fn gates(&self) -> bool {
        self.snapshot.session.gates || self.files().any(|file| file.gates == Some(true))
    }

    pub fn requires_verified(&self) -> bool {
        self.files().any(|file| file.require_verified == Some(true))
    }

    pub fn here(&self) -> bool {
        self.trusted().rev().find_map(|file| file.here).unwrap_or(false)
    }

    pub fn keep_days(&self) -> u32 {
        const USUAL: u32 = 14;
        self.trusted().rev().find_map(|file| file.keep_days).unwrap_or(USUAL)
    }

    pub fn examples(&self) -> Vec<&Example> {
        self.files().flat_map(|file| &file.examples).collect()
    }

    /// The patterns of rules that deny `read`. A later rule may allow some of their files: see [`Self::hides`].
    pub fn read_denials(&self) -> Vec<&PathPattern> {
        let denying = self
            .rules()
            .filter(|rule| rule.effect == Effect::Deny && rule.is_for(ActionKind::Read));
        denying.filter_map(|rule| rule.path.as_ref()).collect()
    }

    /// The ports of the host's loopback that a trusted rule names, and that the policy as a whole does not deny.
    pub fn loopback_ports(&self) -> Vec<u16> {
        let trusted = self.layers.iter().filter(|layer| layer.trusted);
        let named = trusted
            .flat_map(|layer| &layer.permissions)
            .filter(|rule| rule.effect != Effect::Deny && self.applies(rule))
            .filter_map(|rule| rule.address.as_ref());
        let mut ports: Vec<u16> = named
            .filter(|address| address.is_loopback())
            .filter_map(|address| address.port.as_ref()?.parse().ok())
            .collect();
        ports.sort_unstable();
        ports.dedup();
        let context = Context::new(self.project());
        ports.retain(|port| {
            let service = Action::new(ActionKind::Network, format!("localhost:{port}"));
            crate::needs_decrypting(self, &service.resource, &context)
                || crate::decide(self, &service, &context).effect != Effect::Deny
        });
        ports
    }

    /// The absolute path that a person means by `path`, which may start with `~`.
    pub fn absolute(&self, path: &Path, cwd: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| cwd.join(path), |rest| self.snapshot.home.join(rest))
    }

    pub(crate) fn merge_sandbox(&self) -> Sandbox {
        let mut merged = Sandbox::default();
        let absolute = |path: &PathBuf| normalize(&self.absolute(path, self.project()));
        for sandbox in self.trusted().filter_map(|file| file.sandbox.as_ref()) {
            merged.read.extend(sandbox.read.iter().map(absolute));
            merged.write.extend(sandbox.write.iter().map(absolute));
            merged.env.extend_from_slice(&sandbox.env);
            merged.memory_gib =
                merged.memory_gib.into_iter().chain(sandbox.memory_gib).reduce(f64::min);
            if let Some(ports) = &sandbox.ports {
                merged.ports.get_or_insert_default().extend(ports);
            }
        }
        merged
    }
}
