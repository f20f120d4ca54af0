//! Putting `toprope hook` into the user's own settings, for use without a session, and taking it out again.

use std::fs;
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;
use toprope_core::files::{optional, read_text, write_durably};

use crate::error::{AtPath, Error};
use crate::hook::command::{Dialect, is_ours};
use crate::{Harness, Host, settings};

const MARK: &str = "\u{feff}";

/// Where an agent takes a hook from its user.
pub(crate) enum HookPlace {
    /// Under `hooks` in a JSON file.
    Settings(PathBuf, &'static Dialect),
    /// A file of its own, whose text is made from the path of toprope.
    Plugin(PathBuf, Box<dyn Fn(&str) -> String>),
}

#[derive(Debug, PartialEq)]
pub struct Installed {
    pub file: PathBuf,
    /// False if the file was as wanted already.
    pub changed: bool,
}

impl Harness {
    /// Makes the agent run `program hook HARNESS` before each tool call.
    pub fn install_hook(self, host: &Host, program: &str) -> Result<Installed, Error> {
        self.set_hook(host, Some(program))
    }

    pub fn uninstall_hook(self, host: &Host) -> Result<Installed, Error> {
        self.set_hook(host, None)
    }

    fn set_hook(self, host: &Host, program: Option<&str>) -> Result<Installed, Error> {
        let place = self.agent().hook_place(host);
        let (HookPlace::Settings(file, _) | HookPlace::Plugin(file, _)) = &place;
        let old = optional(read_text(file)).at(file)?;
        let new = match &place {
            HookPlace::Settings(..) if old.is_none() && program.is_none() => None,
            HookPlace::Settings(_, dialect) => {
                let group = program.map(|program| dialect.group(&self.hook_command(program), true));
                Some(with_hook(
                    file,
                    old.as_deref().unwrap_or("{}\n"),
                    dialect.before_tool(),
                    group,
                )?)
            }
            HookPlace::Plugin(_, source) => {
                if old.as_ref().is_some_and(|old| old.lines().next() != source("").lines().next()) {
                    return Err(Error::Occupied(file.clone()));
                }
                program.map(source)
            }
        };
        let changed = new != old;
        match new {
            _ if !changed => {}
            Some(text) => save(file, &text).at(file)?,
            None => fs::remove_file(file).at(file)?,
        }
        Ok(Installed { file: file.clone(), changed })
    }

    pub(crate) fn hook_command(self, program: &str) -> String {
        format!("{} hook {self}", shlex::try_quote(program).unwrap_or_default())
    }
}

/// Writes through a link, as dotfile managers make them, and keeps a byte order mark.
fn save(file: &Path, text: &str) -> std::io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    let had_mark = optional(fs::read(file))?.is_some_and(|old| old.starts_with(MARK.as_bytes()));
    let text = [if had_mark { MARK } else { "" }, text].concat();
    write_durably(&optional(fs::canonicalize(file))?.unwrap_or(file.into()), text.as_bytes())
}

/// `text` with `group` as toprope's one hook for `event`. Comments, order and layout stay.
fn with_hook(file: &Path, text: &str, event: &str, group: Option<Value>) -> Result<String, Error> {
    let root = CstRootNode::parse(text, &Default::default())
        .map_err(|cause| Error::syntax(file, cause))?;
    let misshapen = || Error::syntax(file, format!("`hooks.{event}` cannot be a list in it"));
    let settings = root.object_value_or_create().ok_or_else(misshapen)?;
    let hooks = settings.object_value_or_create("hooks").ok_or_else(misshapen)?;
    let groups = hooks.array_value_or_create(event).ok_or_else(misshapen)?;
    let ours: Vec<_> = groups
        .elements()
        .into_iter()
        .filter_map(|node| {
            Some((settings::parse(file, &node.to_string()).ok().filter(is_ours)?, node))
        })
        .collect();
    if ours.iter().map(|(value, _)| value).eq(&group) {
        return Ok(text.into());
    }
    ours.into_iter().for_each(|(_, node)| node.remove());
    if let Some(group) = group {
        groups.append(to_node(group));
    }
    if groups.elements().is_empty() {
        hooks.get(event).into_iter().for_each(|list| list.remove());
    }
    if hooks.properties().is_empty() {
        settings.get("hooks").into_iter().for_each(|table| table.remove());
    }
    Ok(root.to_string())
}

fn to_node(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_node).collect()),
        Value::Object(table) => CstInputValue::Object(
            table.into_iter().map(|(key, value)| (key, to_node(value))).collect(),
        ),
    }
}
