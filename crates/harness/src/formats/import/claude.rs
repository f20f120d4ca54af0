//! Claude Code's settings. Any deny wins, then any ask, then any allow.

use serde_json::Value;
use toprope_core::ActionKind::{Edit, Network, Read};
use toprope_core::{ActionKind, Effect, Profile};
use toprope_policy::DraftRule;

use super::{Document, Finding, FormatError, Importer, Place};

const MODES: [(&str, Profile); 7] = [
    ("default", Profile::Guided),
    ("manual", Profile::Guided),
    ("acceptEdits", Profile::Guided),
    ("auto", Profile::Guided),
    ("plan", Profile::Observer),
    ("dontAsk", Profile::Guided),
    ("bypassPermissions", Profile::Isolated),
];

impl Importer<'_> {
    pub(super) fn claude(&mut self, document: &Document) -> Result<(), FormatError> {
        if !document.value.is_null() && serde_json::from_str::<Value>(&document.text).is_err() {
            let why = "Claude Code takes no comments or trailing commas, and so ignores this file";
            self.report.add(Finding::Note, document.path.display().to_string(), why);
        }
        let permissions = document.table(&document.value, "permissions")?;
        let own_folder = self.host.folder("CLAUDE_CONFIG_DIR", ".claude");
        let is_users = self.host.cwd.join(&document.path).parent() == Some(&own_folder);
        for effect in [Effect::Allow, Effect::Ask, Effect::Deny] {
            for written in document.strings(permissions, effect.into())? {
                self.claude_rule(written.trim(), effect, if is_users { "~/.claude" } else { "" });
            }
        }
        if let Some(mode) = permissions.get("defaultMode") {
            if mode == "dontAsk" {
                self.never_asks(format!("defaultMode = {mode}"));
            }
            self.choose_mode("defaultMode", mode, &MODES);
        }
        if permissions["disableBypassPermissionsMode"] == "disable" {
            let place = Place {
                is_policy: true,
                ..Place::by_effect("disableBypassPermissionsMode", Effect::Deny)
            };
            self.add(&place, DraftRule::new(ActionKind::ProfileUse, "isolated", Effect::Deny));
            self.draft.profile = self.draft.profile.filter(|profile| *profile != Profile::Isolated);
        }
        document
            .strings(permissions, "additionalDirectories")?
            .into_iter()
            .for_each(|path| self.open_for_writing(path));
        self.other_keys(&document.value, "", "permissions sandbox");
        self.other_keys(
            permissions,
            "permissions.",
            "allow ask deny defaultMode additionalDirectories disableBypassPermissionsMode",
        );
        self.claude_sandbox(document)
    }

    fn claude_sandbox(&mut self, document: &Document) -> Result<(), FormatError> {
        let sandbox = document.table(&document.value, "sandbox")?;
        let (files, network) =
            (document.table(sandbox, "filesystem")?, document.table(sandbox, "network")?);
        let lists = [
            (files, "denyRead", Read, Effect::Deny),
            (files, "denyWrite", Edit, Effect::Deny),
            (network, "allowedDomains", Network, Effect::Allow),
            (network, "deniedDomains", Network, Effect::Deny),
        ];
        for (table, key, action, effect) in lists {
            for item in document.strings(table, key)? {
                // Here one slash is the system's root.
                let resource = if item.starts_with('/') && !item.starts_with("//") {
                    format!("/{item}")
                } else {
                    item.into()
                };
                self.add(
                    &Place::by_effect(format!("{key} {item}"), effect),
                    DraftRule::new(action, resource, effect),
                );
            }
        }
        document
            .strings(files, "allowWrite")?
            .into_iter()
            .for_each(|path| self.open_for_writing(path));
        self.draft
            .sandbox_read
            .extend(document.strings(files, "allowRead")?.into_iter().map(String::from));
        self.other_keys(sandbox, "sandbox.", "filesystem network");
        self.other_keys(files, "sandbox.filesystem.", "denyRead denyWrite allowRead allowWrite");
        self.other_keys(network, "sandbox.network.", "allowedDomains deniedDomains");
        Ok(())
    }
}
