//! Preparing a launch, as values for the sandbox and the proxy.

mod folder;
mod fork;
mod login;
mod providers;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toprope_core::egress::Egress;
use toprope_core::{Action, ActionKind, Decision, Effect, Mount};
use toprope_policy::{Context, Policy, decide};

pub(crate) use folder::Folder;
pub use fork::fork;
pub(crate) use login::{JsonStore, TokenFields, chatgpt_login, login};
pub(crate) use providers::PROVIDERS;
pub use secrets::is_secret;

use crate::args::Args;
use crate::{Error, Found, Host, settings};

/// What a launch is prepared from.
pub struct Setting<'a> {
    pub host: &'a Host,
    /// Where the files that the agent sees as the project are on the host.
    pub tree: &'a Path,
    /// A folder of the session, for the agents' settings and conversations. A resume gets the same one.
    pub folder: &'a Path,
    pub policy: &'a Policy,
    /// The MCP servers that the agent reaches through the gateway.
    pub servers: &'a [String],
}

#[derive(Debug, Default)]
pub struct Launch {
    pub argv: Vec<OsString>,
    pub env: BTreeMap<String, String>,
    /// In order, after the workspace's.
    pub mounts: Vec<Mount>,
    pub egress: Egress,
    /// The agents' own folders inside, which are the session's to write.
    pub scratch: Vec<PathBuf>,
    /// What the user should know, a line each.
    pub notices: Vec<String>,
}

/// Prepares `argv` and each agent that was found in it. No real key or token is in the result's files or variables.
pub fn prepare(argv: &[OsString], found: &Found, setting: &Setting) -> Result<Launch, Error> {
    let (program, args) =
        argv.split_at(if let Found::Program(_, at) = found { at + 1 } else { argv.len() });
    let mut plan = Plan {
        setting,
        host: setting.host.clone(),
        launch: Launch { argv: program.into(), ..Launch::default() },
        args: found.program().map(|_| args.into()),
        lent: BTreeMap::new(),
        withheld: BTreeSet::new(),
    };
    for harness in found.harnesses() {
        harness.agent().prepare(&mut plan)?;
    }
    match found.program() {
        Some(harness) => plan.require_a_provider(harness)?,
        None => plan.open_providers_from_env()?,
    }
    let Plan { mut launch, args, withheld, .. } = plan;
    launch.argv.extend(args.unwrap_or_default());
    if !withheld.is_empty() {
        let names = Vec::from_iter(withheld).join(", ");
        launch.notices.push(format!("left out of the agent's settings as secrets: {names}"));
    }
    Ok(launch)
}

/// A launch in the making.
pub(crate) struct Plan<'a> {
    pub setting: &'a Setting<'a>,
    /// The user's surroundings, with the variables that an agent's own settings add.
    pub host: Host,
    pub launch: Launch,
    /// The agent's arguments, if it is the command itself.
    pub args: Option<Vec<OsString>>,
    /// The placeholder of each secret that the proxy swaps in.
    lent: BTreeMap<String, String>,
    /// The names of settings and variables that were left out as secrets.
    withheld: BTreeSet<String>,
}

impl Plan<'_> {
    pub fn args(&self) -> Args<'_> {
        Args(self.args.as_deref().unwrap_or_default())
    }

    pub fn add_flag(&mut self, flag: &str) {
        self.args.iter_mut().for_each(|args| crate::args::append(args, flag));
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<String>) {
        self.launch.env.insert(name.into(), value.into());
    }

    pub fn optional_hosts(&mut self, hosts: &str) {
        self.launch.egress.optional.extend(hosts.split(' ').map(String::from));
    }

    pub fn denies(&self, kind: ActionKind, resource: &str) -> bool {
        self.decide(kind, resource).effect == Effect::Deny
    }

    pub fn decide(&self, kind: ActionKind, resource: &str) -> Decision {
        decide(self.setting.policy, &Action::new(kind, resource), &Context::new(&self.host.cwd))
    }

    /// Whether the policy keeps out the `mcp`, `skill` or `plugin` of this name.
    pub fn bars(&self, integration: &str, name: &str) -> bool {
        self.denies(ActionKind::IntegrationUse, &format!("{integration}:{name}"))
    }

    /// A plugin's id may end in `@` and its version or marketplace, which a rule need not give.
    pub fn bars_plugin(&self, id: &str) -> bool {
        self.bars(
            "plugin",
            id.rsplit_once('@').filter(|(name, _)| !name.is_empty()).map_or(id, |(name, _)| name),
        )
    }

    /// The paths on the host of `name` in each folder from the project's root down to where the agent starts.
    pub fn in_project(&self, name: &str) -> Vec<PathBuf> {
        let below = self.host.cwd.strip_prefix(&self.host.project).unwrap_or(Path::new(""));
        let mut paths: Vec<_> =
            below.ancestors().map(|folder| self.setting.tree.join(folder).join(name)).collect();
        paths.reverse();
        // A link could lead to any file of the user's, and a pipe would never end.
        paths.retain(|path| {
            fs::canonicalize(path).is_ok_and(|real| {
                real.starts_with(self.setting.tree) && (real.is_file() || real.is_dir())
            })
        });
        paths
    }

    /// The repository's settings under these names, merged. The agent itself reports a file that is broken.
    pub fn project_settings(&self, names: &[&str]) -> Value {
        let mut merged = serde_json::json!({});
        let files = names.iter().flat_map(|name| self.in_project(name));
        files
            .filter_map(|file| settings::read(&file).ok())
            .for_each(|file| settings::merge(&mut merged, file));
        merged
    }

    /// The names of the skills in these folders of the repository that the policy keeps out.
    pub fn barred_skills(&self, folders: &[&str]) -> Vec<String> {
        let skills = folders
            .iter()
            .flat_map(|name| self.in_project(name))
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        skills
            .filter_map(|skill| skill.file_name().into_string().ok())
            .filter(|name| self.bars("skill", name))
            .collect()
    }

    /// Shows the agent settings that it cannot change, less their secrets.
    pub fn fix_settings(
        &mut self,
        inside: impl Into<PathBuf>,
        mut value: Value,
    ) -> Result<(), Error> {
        let inside = inside.into();
        self.scrub(&mut value);
        let text = settings::to_text(&inside, &value)?;
        self.launch.mounts.push(Mount::file(inside, text));
        Ok(())
    }
}
