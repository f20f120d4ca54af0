//! The variables that direnv or mise has set from the project's own files.
//!
//! One passes only if a file that the session can read spells its value out. So nothing that
//! `.envrc` takes from elsewhere gets in, and a repository gains nothing by naming a variable.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use toprope_core::files::MAX_TEXT_BYTES;
use toprope_core::tokens::find_tokens;

use crate::Session;

const FILES: [&str; 5] =
    [".envrc", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml"];
const OWN_FOLDER: [&str; 5] = ["$PWD", "${PWD}", "$(pwd)", "{{config_root}}", "{{ config_root }}"];
/// These would lead git or an agent past the settings that the session gives it.
const KEPT_OUT: [&str; 7] =
    ["XDG_", "GIT_", "CLAUDE_", "CODEX_", "GEMINI_", "OPENCODE_", "TOPROPE_"];

impl Session {
    pub(crate) fn declared_variables(&self) -> Vec<(OsString, OsString)> {
        let folders =
            self.opened.cwd.ancestors().take_while(|it| it.starts_with(&self.opened.project));
        let mut declared = Vec::new();
        for (folder, file) in
            folders.flat_map(|folder| FILES.map(|name| (folder, folder.join(name))))
        {
            if let Some(text) =
                read_unlinked(&file).filter(|_| self.policy().hides(&file, false).is_none())
            {
                declared.extend(assignments(&text, folder));
            }
        }
        declared.retain(|(name, value)| {
            std::env::var(name).is_ok_and(|set| set == *value)
                && !KEPT_OUT.iter().any(|prefix| name.starts_with(prefix))
                && find_tokens(value).is_empty()
        });
        declared.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}

/// A link could lead to a file that the session cannot read.
fn read_unlinked(path: &Path) -> Option<String> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    std::io::read_to_string(file.take(MAX_TEXT_BYTES)).ok()
}

/// Reads `export NAME=value` and `NAME = "value"` alike.
fn assignments(text: &str, folder: &Path) -> Vec<(String, String)> {
    let folder = folder.to_string_lossy();
    let assignment = |line: &str| {
        let words =
            shlex::split(line)?.into_iter().skip_while(|word| word == "export").collect::<String>();
        let (name, value) = words.split_once('=')?;
        Some((
            name.to_owned(),
            OWN_FOLDER.iter().fold(value.to_owned(), |value, own| value.replace(own, &folder)),
        ))
    };
    text.lines().filter_map(assignment).collect()
}
