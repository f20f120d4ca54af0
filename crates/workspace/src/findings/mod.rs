//! What a person should know of outgoing work: secrets, dependencies, and files that the host runs by itself.

mod dependencies;
mod secrets;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toprope_core::pattern::PathPattern;

use crate::error::{Result, listed, shown};
use crate::outgoing::Outgoing;
use crate::tree::Delta;
use crate::workspace::Workspace;

/// Files that an agent, an editor, a shell or git obeys as soon as they are there.
const HOST_RUN: [&str; 27] = [
    ".envrc",
    "mise.toml",
    ".mise.toml",
    "mise.local.toml",
    ".mise.local.toml",
    ".husky",
    ".githooks",
    ".pre-commit-config.yaml",
    "lefthook.{yml,yaml,toml}",
    ".lefthook*",
    ".lfsconfig",
    ".mcp.json",
    "**/.claude/settings*.json",
    "**/.claude/hooks",
    "**/.codex/config.toml",
    "**/.codex/hooks*",
    "**/.codex/rules",
    "**/.gemini/settings.json",
    "**/.gemini/{hooks,policies,extensions}",
    "opencode.{json,jsonc}",
    "**/.opencode/{plugin,plugins,tool,tools,package.json}",
    "**/.cursor/{hooks,mcp}.json",
    "**/.vscode/{settings,tasks,mcp}.json",
    "*.code-workspace",
    "**/.cargo/config{,.toml}",
    ".devcontainer",
    ".{nvim.lua,exrc,dir-locals.el}",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    /// A line each.
    pub warnings: Vec<String>,
    /// Changed files that the host would run or obey without being told to, as text to show.
    pub host_run: Vec<String>,
    /// Commands that install what the changed manifests and lockfiles name.
    pub installs: Vec<String>,
}

impl Workspace {
    fn host_run<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<String>> {
        let patterns: Vec<_> =
            HOST_RUN.iter().map(|text| PathPattern::new(text)).collect::<Result<_, _>>()?;
        let is_host_run = |path: &&PathBuf| {
            self.is_obeyed(path)
                || patterns.iter().any(|pattern| pattern.matches_relative(path, false))
        };
        Ok(paths.filter(is_host_run).map(|path| shown(path)).collect())
    }

    /// With `--here` work passes no door, so what the host would run by itself is named afterwards.
    pub(crate) fn checkout_hazards(&self) -> Result<Vec<String>> {
        let (start, now) = (self.state.lock().start, self.with_files(|files| Ok(files.entry.id))?);
        let deltas = self.store.deltas(start, now)?;
        if deltas.is_empty() {
            return Ok(Vec::new());
        }
        let (tree, files) = (
            self.tree()?,
            deltas.iter().filter(|delta| delta.new.is_some_and(|entry| entry.has_content())),
        );
        let mut found = self.host_run(files.map(|delta| &delta.path))?;
        let folders = deltas
            .iter()
            .filter(|delta| delta.new.is_some_and(|entry| entry.is_folder()))
            .map(|delta| delta.path.join(".git"));
        found.extend(
            folders
                .filter(|git| tree.stat(git).is_ok_and(|found| found.is_some()))
                .map(|git| shown(&git)),
        );
        let warn = || {
            format!(
                "warning: {} changed, and your machine runs or obeys that by itself; read it first",
                listed(&found)
            )
        };
        Ok((!found.is_empty()).then(warn).into_iter().chain(self.late_secrets(&deltas)).collect())
    }

    /// Only what is there at the start of a run is masked.
    fn late_secrets(&self, deltas: &[Delta]) -> Option<String> {
        let added = deltas.iter().filter(|delta| {
            delta.old.is_none() && delta.new.is_some_and(|entry| entry.has_content())
        });
        let late: Vec<_> = added
            .map(|delta| &delta.path)
            .filter(|path| (self.options.hides)(path, false).is_some())
            .collect();
        let warn =
            || format!("warning: {} appeared during the run, too late to be masked", listed(&late));
        (!late.is_empty()).then(warn)
    }

    pub fn findings(&self, outgoing: &Outgoing) -> Result<Findings> {
        let mut findings =
            Findings { host_run: self.host_run(outgoing.touched.keys())?, ..Findings::default() };
        let (mut secrets, mut lockfiles, mut installs) =
            (BTreeSet::new(), Vec::new(), BTreeSet::new());
        let tree = self.tree()?;
        for change in &outgoing.changes {
            let path = &change.path;
            let text = |entry| {
                Ok::<_, crate::Error>(
                    String::from_utf8_lossy(&self.text_of(entry)?.unwrap_or_default()).into_owned(),
                )
            };
            let (old, new) = (text(change.old)?, text(change.new)?);
            let had = secrets::find(&old);
            secrets.extend(
                secrets::find(&new)
                    .into_iter()
                    .filter(|found| !had.contains(found))
                    .map(|(kind, _)| (shown(path), kind)),
            );
            if change.old.is_none()
                && (self.options.hides)(path, false) == Some(crate::Hidden::Secret)
            {
                secrets.insert((shown(path), "secrets, going by its name"));
            }
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let before = dependencies::named_in(name, &old);
            let added: Vec<_> = dependencies::named_in(name, &new)
                .into_iter()
                .filter(|package| !before.contains(package))
                .collect();
            findings.warnings.extend(
                (!added.is_empty())
                    .then(|| format!("new dependencies in `{}`: {}", shown(path), listed(&added))),
            );
            lockfiles.extend(dependencies::is_lockfile(name).then_some(path));
            if !added.is_empty() || (dependencies::is_lockfile(name) && change.new.is_some()) {
                let exists = |path: &Path| tree.stat(path).is_ok_and(|found| found.is_some());
                installs.extend(dependencies::install_command(path, exists));
            }
        }
        let (committed, mut file) = (String::from_utf8_lossy(&outgoing.committed_text), "");
        for line in committed.lines() {
            match (line.strip_prefix("+++ b/"), line.strip_prefix('+')) {
                (Some(path), _) => file = path.trim_end(),
                (_, Some(added)) => secrets.extend(
                    secrets::find(added).into_iter().map(|(kind, _)| (shown(file.as_ref()), kind)),
                ),
                _ => {}
            }
        }
        findings.warnings.extend(
            (!lockfiles.is_empty()).then(|| format!("changed lockfiles: {}", listed(&lockfiles))),
        );
        findings
            .warnings
            .extend(secrets.iter().map(|(path, kind)| format!("`{path}` may hold {kind}")));
        findings.installs = installs.into_iter().collect();
        Ok(findings)
    }
}
