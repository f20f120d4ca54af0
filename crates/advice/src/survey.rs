//! What a project holds that a policy should know of.

use std::path::Path;

use toprope_policy::Policy;
use walkdir::WalkDir;

use crate::{Stack, text_of};

pub const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];
const COMPOSE_FILES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
const PIPELINES: [&str; 4] = [".github/workflows/", ".gitlab-ci.yml", ".circleci/", "Jenkinsfile"];
/// Other people's files, and build output.
const SKIPPED: [&str; 8] =
    [".git", "node_modules", "target", ".venv", "venv", "vendor", "dist", "__pycache__"];
const SEARCH_DEPTH: usize = 4;

/// A port that a compose file publishes on the host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Service {
    pub name: String,
    pub port: u16,
}

#[derive(Debug, Clone)]
pub struct Survey {
    pub stacks: Vec<Stack>,
    pub services: Vec<Service>,
    /// Paths from the root, of files that the policy keeps from an agent.
    pub secrets: Vec<String>,
    /// The registries that the project's own settings name.
    pub registries: Vec<String>,
    /// What CI runs, with credentials of its own.
    pub pipelines: Vec<&'static str>,
    pub instructions: Vec<&'static str>,
}

impl Survey {
    pub fn of(policy: &Policy) -> Self {
        let project = policy.project();
        let existing = |names: &[&'static str]| {
            names.iter().copied().filter(|name| project.join(name).exists()).collect()
        };
        Self {
            stacks: Stack::all(project),
            services: COMPOSE_FILES
                .iter()
                .flat_map(|name| services(&text_of(&project.join(name))))
                .collect(),
            secrets: secrets(policy),
            registries: toprope_core::registries::of_project(project),
            pipelines: existing(&PIPELINES),
            instructions: existing(&INSTRUCTION_FILES),
        }
    }

    pub fn test(&self) -> Option<String> {
        let commands: Vec<_> =
            self.stacks.iter().filter_map(|stack| stack.test.as_deref()).collect();
        (!commands.is_empty()).then(|| commands.join(" && "))
    }
}

fn secrets(policy: &Policy) -> Vec<String> {
    let walk = WalkDir::new(policy.project())
        .min_depth(1)
        .max_depth(SEARCH_DEPTH)
        .sort_by_file_name()
        .into_iter();
    let entries = walk
        .filter_entry(|entry| {
            entry.depth() == 0 || !SKIPPED.iter().any(|name| entry.file_name() == *name)
        })
        .flatten();
    let hidden = entries
        .filter(|entry| !entry.file_type().is_dir() && policy.hides(entry.path(), false).is_some());
    hidden
        .filter_map(|entry| {
            entry
                .path()
                .strip_prefix(policy.project())
                .ok()
                .map(Path::to_string_lossy)
                .map(String::from)
        })
        .collect()
}

/// Reads the short form of `ports`, `[ADDRESS:]HOST:CONTAINER`, by the file's indentation.
fn services(compose: &str) -> Vec<Service> {
    let (mut found, mut keys) = (Vec::new(), Vec::<(usize, &str)>::new());
    for line in compose
        .lines()
        .filter_map(|line| line.split('#').next())
        .filter(|line| !line.trim().is_empty())
    {
        let (indent, text) = (line.len() - line.trim_start().len(), line.trim());
        let value = text.strip_prefix('-').unwrap_or_else(|| {
            let (key, value) = text.split_once(':').unwrap_or((text, ""));
            keys.retain(|(outer, _)| *outer < indent);
            keys.push((indent, key));
            value
        });
        if let [(_, "services"), (_, name), (_, "ports")] = keys[..] {
            let published = value.split(',').filter_map(|mapping| {
                let host_side =
                    mapping.rsplit(':').nth(1)?.trim_matches(|c: char| !c.is_ascii_alphanumeric());
                host_side.parse().ok()
            });
            found.extend(published.map(|port| Service { name: name.into(), port }));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_published_ports_are_services() {
        let compose = "services:\r\n  db:\r\n    image: postgres:17\r\n    ports:\r\n    - \"127.0.0.1:5433:5432\" # ours\r\n    - 9000\r\n\
                       \x20   volumes:\r\n    - 1:2\r\n  cache:\r\n    ports: ['6379:6379', \"${PORT:-8025}:25\"]\r\n";
        let found: Vec<_> = services(compose)
            .into_iter()
            .map(|service| format!("{} {}", service.name, service.port))
            .collect();
        assert_eq!(found, ["db 5433", "cache 6379", "cache 8025"]);
    }
}
