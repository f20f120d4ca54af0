//! Gemini CLI's `settings.json`, whose lists it turns into rules of fixed priorities.

use toprope_core::ActionKind::{Mcp, Shell};
use toprope_core::{Effect, Profile};
use toprope_policy::DraftRule;

use super::gemini::whole_tool;
use super::{Document, FormatError, Importer, with_any_arguments};
use crate::settings::entries;

const MODES: [(&str, Profile); 4] = [
    ("default", Profile::Guided),
    ("auto_edit", Profile::Guided),
    ("plan", Profile::Observer),
    ("yolo", Profile::Isolated),
];

impl Importer<'_> {
    pub(super) fn gemini_settings(&mut self, document: &Document) -> Result<(), FormatError> {
        let settings = &document.value;
        let (tools, mcp) = (document.table(settings, "tools")?, document.table(settings, "mcp")?);
        let lists = [
            ("exclude", 400, Effect::Deny),
            ("confirmationRequired", 350, Effect::Ask),
            ("allowed", 300, Effect::Allow),
            ("core", 250, Effect::Allow),
        ];
        for (key, priority, effect) in lists {
            for written in document.strings(tools, key)? {
                let (tool, prefix) = written
                    .strip_suffix(')')
                    .and_then(|call| call.split_once('('))
                    .unwrap_or((written, ""));
                let (mut rule, _) = whole_tool(tool, None, effect);
                if rule.action == Some(Shell) && !prefix.is_empty() {
                    rule.resource = with_any_arguments(prefix);
                }
                self.add(&self.gemini_place(format!("tools.{key} {written}"), priority), rule);
            }
        }
        if tools.get("core").is_some() {
            self.add(
                &self.gemini_place("tools.core".into(), 240),
                DraftRule::new(None, "*", Effect::Deny),
            );
        }
        let trusted = entries(&settings["mcpServers"])
            .filter(|(_, server)| server["trust"] == true)
            .map(|(name, _)| name.as_str());
        let servers = [
            ("mcp.excluded", document.strings(mcp, "excluded")?, 900, Effect::Deny),
            ("mcpServers", trusted.collect(), 200, Effect::Allow),
            ("mcp.allowed", document.strings(mcp, "allowed")?, 100, Effect::Allow),
        ];
        for (key, names, priority, effect) in servers {
            for name in names {
                self.add(
                    &self.gemini_place(format!("{key} {name}"), priority),
                    DraftRule::new(Mcp, format!("{name}:*"), effect),
                );
            }
        }
        if let Some(mode) = settings["general"].get("defaultApprovalMode") {
            self.choose_mode("defaultApprovalMode", mode, &MODES);
        }
        self.other_keys(settings, "", "tools mcp general");
        self.other_keys(tools, "tools.", "exclude confirmationRequired allowed core");
        self.other_keys(mcp, "mcp.", "excluded allowed");
        self.other_keys(&settings["general"], "general.", "defaultApprovalMode");
        Ok(())
    }
}
