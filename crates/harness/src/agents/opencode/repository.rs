//! Keeping a repository's plugins out. They would run in the same process as toprope's, where they could undo it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::Value;
use toprope_core::files::optional;
use toprope_core::pattern::wildcard_matches;
use toprope_core::{ActionKind, Effect, Mount};
use walkdir::WalkDir;

use super::plugin_name;
use crate::Harness;
use crate::error::{AtPath, Error};
use crate::launch::Plan;

const CODE_FOLDERS: [&str; 4] =
    [".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools"];

pub fn keep_plugins_out(plan: &mut Plan, harness: Harness, project: &Value) -> Result<(), Error> {
    let listed =
        ["plugin", "plugins"].into_iter().filter_map(|list| project[list].as_array()).flatten();
    if let Some(name) = listed.map(plugin_name).find(|name| !is_let_in(plan, name)) {
        // V1 loads it whatever it is told.
        let unavoidable = Error::Plugin(name.into());
        match harness {
            Harness::Opencode if plan.args.is_some() => return Err(unavoidable),
            Harness::Opencode => plan.launch.notices.push(unavoidable.to_string()),
            _ => {
                plan.set_env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
                notice(plan, "settings", name);
            }
        }
    }
    for (index, folder) in
        CODE_FOLDERS.map(|name| plan.in_project(name)).concat().iter().enumerate()
    {
        let Ok(relative) = folder.strip_prefix(plan.setting.tree) else { continue };
        let files = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names =
            files.filter_map(|file| Some(file.path().file_stem()?.to_string_lossy().into_owned()));
        let Some(name) = names.find(|name| !is_let_in(plan, name)) else { continue };
        let copy = plan.setting.folder.join("unlisted").join(index.to_string());
        copy_unlisted(folder, &copy).at(folder)?;
        plan.launch.mounts.push(Mount::read_only(copy, plan.host.project.join(relative)));
        notice(plan, &relative.to_string_lossy(), &name);
    }
    Ok(())
}

fn notice(plan: &mut Plan, what: &str, name: &str) {
    plan.launch.notices.push(format!(
        "OpenCode runs without the repository's {what}, because of the plugin `{name}`; a policy that allows \
         `integration.use` of `plugin:{name}` lets it in"
    ));
}

/// Only a trusted rule that names the plugin lets it in.
fn is_let_in(plan: &Plan, name: &str) -> bool {
    let trusted = plan.setting.policy.layers().iter().filter(|layer| layer.trusted);
    let is_named = trusted.flat_map(|layer| &layer.policies).any(|rule| {
        rule.action == Some(ActionKind::IntegrationUse)
            && rule.effect == Effect::Allow
            && rule.resource.starts_with("plugin:")
            && wildcard_matches(&rule.resource, &format!("plugin:{name}"))
    });
    is_named && !plan.bars_plugin(name)
}

/// OpenCode finds nothing in a folder that cannot be listed. Git still finds the files that it tracks, so it does
/// not take them for deleted.
fn copy_unlisted(folder: &Path, copy: &Path) -> io::Result<()> {
    optional(fs::set_permissions(copy, Permissions::from_mode(0o700)))?;
    optional(fs::remove_dir_all(copy))?;
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        let target = copy.join(entry.path().strip_prefix(folder).map_err(io::Error::other)?);
        if entry.depth() == 0 || entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            symlink(fs::read_link(entry.path())?, target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    fs::set_permissions(copy, Permissions::from_mode(0o300))
}
