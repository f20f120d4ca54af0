//! The files in which a user and a repository already keep rules for an agent.

use std::path::{Path, PathBuf};

use toprope_core::text::count;
use toprope_core::{ActionKind, Layer};
use toprope_policy::{Draft, DraftRules, Policy, SessionLayer, Snapshot, Source};

use super::super::order::only_restricting;
use super::{Document, Finding, FormatError, Importer, Report};
use crate::{Harness, Host};

/// An agent's files of rules that exist, weakest first: the user's, then the project's.
pub fn own_files(harness: Harness, host: &Host) -> Vec<PathBuf> {
    files(harness, host).into_iter().flat_map(|(_, files)| files).collect()
}

fn files(harness: Harness, host: &Host) -> [(Layer, Vec<PathBuf>); 2] {
    let (users, projects, names): (PathBuf, &[&str], &[&str]) = match harness {
        Harness::Claude => (
            host.folder("CLAUDE_CONFIG_DIR", ".claude"),
            &[".claude"],
            &["settings.json", "settings.local.json"],
        ),
        Harness::Codex => {
            (host.folder("CODEX_HOME", ".codex"), &[".codex"], &["config.toml", "rules/*.rules"])
        }
        Harness::Opencode | Harness::Opencode2 => (
            host.folder("XDG_CONFIG_HOME", ".config").join("opencode"),
            &["", ".opencode"],
            &["opencode.json", "opencode.jsonc"],
        ),
        Harness::Gemini => (
            host.folder("GEMINI_CLI_HOME", "").join(".gemini"),
            &[".gemini"],
            &["settings.json", "policies/*.toml"],
        ),
    };
    let in_folder =
        |folder: &Path| names.iter().flat_map(|name| matching(folder, name)).collect::<Vec<_>>();
    let users = in_folder(&users);
    let mut projects: Vec<_> =
        projects.iter().flat_map(|folder| in_folder(&host.project.join(folder))).collect();
    // A repository's link could lead to any file of the user's.
    projects.retain(|file| {
        !users.contains(file)
            && file.canonicalize().is_ok_and(|real| real.starts_with(&host.project))
    });
    [(Layer::User, users), (Layer::Project, projects)]
}

fn matching(folder: &Path, name: &str) -> Vec<PathBuf> {
    let mut files = match name.split_once("/*.") {
        None => vec![folder.join(name)],
        Some((below, extension)) => {
            let entries = folder
                .join(below)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            entries.filter(|file| file.extension().is_some_and(|its| its == extension)).collect()
        }
    };
    files.retain(|file| file.is_file());
    files.sort();
    files
}

/// The restrictions that the user and the repository keep in an agent's own files.
#[derive(Debug, Default)]
pub struct Kept {
    /// The user's and the project's, where they have any. An agent's modes and allowances do not count.
    pub layers: Vec<KeptLayer>,
    /// What the user should know, a line each.
    pub notices: Vec<String>,
}

#[derive(Debug)]
pub struct KeptLayer {
    pub layer: Layer,
    /// The names of its files.
    pub files: String,
    pub draft: Draft,
}

impl Kept {
    pub fn read(harnesses: &[Harness], host: &Host) -> Result<Self, FormatError> {
        let mut kept = Self::default();
        for harness in harnesses {
            let mut report = Report::default();
            for (layer, files) in files(*harness, host) {
                match restrictions(*harness, &files, Importer::new(host, &mut report)) {
                    Ok((_, draft)) if draft == Draft::default() => {}
                    Ok((files, draft)) => kept.layers.push(KeptLayer { layer, files, draft }),
                    Err(error) if layer == Layer::User => return Err(error),
                    Err(error) => kept.notices.push(format!(
                        "the repository's rules for {} are left out: {error}",
                        harness.title()
                    )),
                }
            }
            if let lost @ 1.. = report.subjects(Finding::Looser).len() {
                let (rules, title) = (count(lost, "rule"), harness.title());
                kept.notices.push(format!("toprope cannot hold {rules} of {title} as written; `toprope import --from {harness}` says which"));
            }
        }
        Ok(kept)
    }

    /// A policy of these rules alone, for the project and the agent of `beside`.
    pub fn policy(&self, beside: &Policy) -> Result<Policy, toprope_policy::Error> {
        let source = |kept: &KeptLayer| {
            Source::trusted(
                kept.layer,
                format!("{} as imported", kept.files),
                kept.draft.to_string(),
            )
        };
        let names = self.layers.iter().flat_map(|kept| kept.draft.agents.keys());
        let agent =
            names.map(String::as_str).find(|name| Some(*name) == beside.agent()).map(String::from);
        let session = SessionLayer { agent, ..SessionLayer::default() };
        Policy::without_profile(Snapshot {
            sources: self.layers.iter().map(source).collect(),
            session,
            ..beside.snapshot().clone()
        })
    }
}

/// The names of the files that hold rules, and what of these restricts a tool.
fn restrictions(
    harness: Harness,
    files: &[PathBuf],
    mut importer: Importer,
) -> Result<(String, Draft), FormatError> {
    let mut names = Vec::new();
    for file in files {
        let before = importer.rules.len();
        importer.read(&Document::read(file, Some(harness))?)?;
        if importer.rules.len() > before {
            names.push(short_name(file, importer.host));
        }
    }
    let Draft { rules, agents, .. } = importer.finish();
    let agents =
        agents.into_iter().map(|(name, rules)| (name, DraftRules { offered: Vec::new(), ..rules }));
    let rules = DraftRules {
        permissions: only_restricting(rules.permissions),
        policies: rules
            .policies
            .into_iter()
            .filter(|rule| !rule.action.is_some_and(ActionKind::is_policy))
            .collect(),
        offered: Vec::new(),
    };
    Ok((names.join(", "), Draft { rules, agents: agents.collect(), ..Draft::default() }))
}

fn short_name(file: &Path, host: &Host) -> String {
    let from_home =
        || file.strip_prefix(&host.home).map_or(file.into(), |rest| Path::new("~").join(rest));
    file.strip_prefix(&host.project)
        .map_or_else(|_| from_home(), Path::to_owned)
        .display()
        .to_string()
}
