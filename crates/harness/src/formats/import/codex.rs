//! Codex's `config.toml`, in which the most specific path wins.

use serde_json::Value;
use toprope_core::ActionKind::{Edit, Network, Read, Websearch};
use toprope_core::{Effect, Profile};
use toprope_policy::DraftRule;

use super::{Document, Finding, FormatError, Importer, Place};
use crate::settings::{entries, merge};

const SANDBOXES: [(&str, Profile); 3] = [
    ("read-only", Profile::Observer),
    ("workspace-write", Profile::Guided),
    ("danger-full-access", Profile::Isolated),
];
const BASES: [(&str, Profile); 3] = [
    (":read-only", Profile::Observer),
    (":workspace", Profile::Guided),
    (":danger-full-access", Profile::Isolated),
];
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Write,
    Read,
    Deny,
}

const ACCESSES: [(&str, Access); 4] = [
    ("write", Access::Write),
    ("read", Access::Read),
    ("deny", Access::Deny),
    ("none", Access::Deny),
];

impl Importer<'_> {
    pub(super) fn codex_config(&mut self, document: &Document) -> Result<(), FormatError> {
        let config = &document.value;
        if let Some(mode) = config.get("sandbox_mode") {
            self.choose_mode("sandbox_mode", mode, &SANDBOXES);
        }
        match config["default_permissions"].as_str() {
            Some(_) if config.get("sandbox_mode").is_some() => {
                self.dead("default_permissions", "`sandbox_mode` takes its place", None)
            }
            Some(name) => self.permission_profile(document, name)?,
            None => {}
        }
        match config
            .get("approval_policy")
            .map(|policy| (policy, format!("approval_policy = {policy}")))
        {
            Some((policy, written)) if policy == "never" => self.never_asks(written),
            Some((policy, written)) if policy != "on-request" && policy != "on-failure" => {
                self.report.add(
                    Finding::Note,
                    written,
                    "toprope asks only where its rules and profile do",
                );
            }
            _ => {}
        }
        let workspace = document.table(config, "sandbox_workspace_write")?;
        document
            .strings(workspace, "writable_roots")?
            .into_iter()
            .for_each(|path| self.open_for_writing(path));
        if workspace["network_access"] == true {
            self.open_network("sandbox_workspace_write.network_access");
        }
        if config["web_search"] == "disabled" {
            self.add(
                &Place::by_effect("web_search", Effect::Deny),
                DraftRule::new(Websearch, "*", Effect::Deny),
            );
        }
        for rule in document.list(document.table(config, "rules")?, "prefix_rules")? {
            self.prefix_rule(document, rule)?;
        }
        let known = "sandbox_mode default_permissions permissions approval_policy sandbox_workspace_write web_search rules";
        self.other_keys(config, "", known);
        self.other_keys(workspace, "sandbox_workspace_write.", "writable_roots network_access");
        for (name, _) in
            entries(&config["permissions"]).filter(|_| config.get("default_permissions").is_none())
        {
            self.dead(
                &format!("permissions.{name}"),
                "`default_permissions` does not choose it",
                None,
            );
        }
        Ok(())
    }

    fn open_network(&mut self, written: &str) {
        self.report.add(
            Finding::Stricter,
            written,
            "the network opens host by host: add `network` rules, or answer when asked",
        );
    }

    fn permission_profile(&mut self, document: &Document, name: &str) -> Result<(), FormatError> {
        let (mut chain, mut next) = (Vec::new(), Some(name));
        while let Some(name) = next.filter(|name| !name.starts_with(':')) {
            let table = &document.value["permissions"][name];
            if !table.is_object() || chain.contains(&table) {
                let help = format!(
                    "define `[permissions.{name}]` in this file, and do not let it extend itself"
                );
                return Err(document.mistake(
                    name,
                    format!("cannot resolve the permission profile `{name}`"),
                    help,
                ));
            }
            chain.push(table);
            next = table["extends"].as_str();
        }
        let base = next
            .map_or(Ok(Profile::Observer), |base| document.word(&base.into(), "extends", &BASES))?;
        let mut profile = serde_json::json!({});
        chain.into_iter().rev().for_each(|table| merge(&mut profile, table.clone()));

        let mut paths = paths_of(document, &profile["filesystem"])?;
        let writes =
            paths.iter().any(|(path, access)| *access == Access::Write && !is_outside(path));
        if writes && base == Profile::Observer && !paths.iter().any(|(path, _)| path == ".") {
            paths.push((".".into(), Access::Read));
        }
        let chosen = if writes && base == Profile::Observer { Profile::Guided } else { base };
        self.choose_profile(format!("default_permissions = {name:?}"), chosen);
        // A glob only ever denies, and outranks every path.
        paths.sort_by_key(|(path, access)| (path.contains('*'), path.len(), *access));
        for (index, (path, access)) in paths.iter().enumerate() {
            self.codex_path(path, *access, &paths[..index]);
        }
        for (root, _) in
            entries(&profile["workspace_roots"]).filter(|(_, enabled)| **enabled == true)
        {
            self.open_for_writing(root);
        }
        self.codex_network(document, &profile["network"])?;
        self.other_keys(
            &profile,
            &format!("permissions.{name}."),
            "extends description filesystem network workspace_roots",
        );
        Ok(())
    }

    fn codex_path(&mut self, path: &str, access: Access, wider: &[(String, Access)]) {
        let place = Place { written: format!("filesystem {path}"), ..Place::default() };
        let is_within =
            |outer: &str| path.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
        let around =
            wider.iter().rev().find(|(outer, _)| is_within(outer)).map(|(_, access)| *access);
        for (action, denied_from) in [(Read, Access::Deny), (Edit, Access::Read)] {
            if access >= denied_from {
                self.add(&place, DraftRule::new(action, path, Effect::Deny));
            } else if around >= Some(denied_from) {
                self.add(&place, DraftRule::new(action, path, Effect::Allow));
            }
        }
        let on_host = path.strip_prefix('/').unwrap_or(path);
        match access {
            Access::Write if is_outside(path) => self.open_for_writing(on_host),
            Access::Read if is_outside(path) => self.draft.sandbox_read.push(on_host.into()),
            _ => {}
        }
    }

    fn codex_network(&mut self, document: &Document, network: &Value) -> Result<(), FormatError> {
        if network["enabled"] != true {
            let place = Place::by_effect("network.enabled = false", Effect::Deny);
            if network["enabled"] == false {
                self.add(&place, DraftRule::new(Network, "*", Effect::Deny));
            }
            return Ok(());
        }
        if network["domains"].is_null() {
            self.open_network("network.enabled");
        } else if document.value["features"]["network_proxy"] != true {
            self.report.add(
                Finding::Stricter,
                "network.domains",
                "Codex ignores them without `features.network_proxy`; toprope applies them",
            );
        }
        for (domain, word) in entries(&network["domains"]) {
            let effect =
                document.word(word, domain, &[("allow", Effect::Allow), ("deny", Effect::Deny)])?;
            let hosts = domain.strip_prefix("**.").map_or_else(
                || vec![domain.clone()],
                |apex| vec![apex.into(), format!("*.{apex}")],
            );
            hosts.into_iter().for_each(|host| {
                self.add(&Place::by_effect(domain, effect), DraftRule::new(Network, host, effect))
            });
        }
        self.other_keys(network, "network.", "enabled domains");
        Ok(())
    }
}

/// The entries of a `filesystem` table, as path patterns. The system and scratch space are the sandbox's to give.
fn paths_of(document: &Document, filesystem: &Value) -> Result<Vec<(String, Access)>, FormatError> {
    let mut paths = Vec::new();
    for (root, value) in entries(filesystem).filter(|(key, _)| *key != "glob_scan_max_depth") {
        let start = match root.as_str() {
            ":workspace_roots" | ":project_roots" => ".".into(),
            _ if root.starts_with(':') => continue,
            _ if root.starts_with('/') => format!("/{root}"),
            _ => root.clone(),
        };
        let whole = value.is_string().then_some((".", value));
        for (below, access) in
            entries(value).map(|(below, access)| (below.as_str(), access)).chain(whole)
        {
            let path = match below {
                "." => start.clone(),
                _ if start == "." && below.starts_with("**/") => below.into(),
                _ => format!("{start}/{below}"),
            };
            paths.push((path, document.word(access, below, &ACCESSES)?));
        }
    }
    Ok(paths)
}

fn is_outside(path: &str) -> bool {
    path.starts_with(['/', '~'])
}
