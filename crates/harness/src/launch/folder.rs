//! The session's own copy of an agent's folder. Nothing in it is ever written back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use toprope_core::Mount;
use toprope_core::files::{optional, read_text, write_atomically};
use walkdir::WalkDir;

use super::Plan;
use crate::error::{AtPath, Error};
use crate::settings;

/// Folders of installed code, too large to copy. They are shown read-only.
const SHOWN: [&str; 5] = ["node_modules", ".venv", "cache", "marketplaces", "packages"];
/// How much of a project's earlier conversations a session gets, newest first.
const HISTORY_BYTES: u64 = 16 << 20;

/// An earlier run of the agent may have left links anywhere in `copy`. So only its top-level entries are
/// written, and each is removed first.
pub struct Folder {
    /// The user's own.
    pub original: PathBuf,
    pub inside: PathBuf,
    copy: PathBuf,
    is_new: bool,
}

impl Plan<'_> {
    pub fn folder(
        &mut self,
        name: &str,
        original: PathBuf,
        inside: PathBuf,
    ) -> Result<Folder, Error> {
        let copy = self.setting.folder.join("home").join(name);
        let is_new = !copy.exists();
        fs::create_dir_all(&copy).at(&copy)?;
        self.launch.mounts.push(Mount::writable(&copy, &inside));
        self.launch.scratch.push(inside.clone());
        Ok(Folder { original, inside, copy, is_new })
    }

    /// The skills that agents share, which each looks for beside its own.
    pub fn carry_shared_skills(&mut self) -> Result<(), Error> {
        let shared = self.host.home.join(".agents");
        if shared.is_dir() && !self.launch.scratch.contains(&shared) {
            self.folder("agents", shared.clone(), shared)?.carry(self, "skills")?;
        }
        Ok(())
    }
}

impl Folder {
    /// One of the user's settings files.
    pub fn read(&self, name: &str) -> Result<Value, Error> {
        settings::read(&self.original.join(name))
    }

    /// The names in the user's folder that end in `suffix`.
    pub fn names_ending(&self, suffix: &str) -> Vec<String> {
        let names = fs::read_dir(&self.original)
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| entry.file_name().into_string());
        names.filter(|name| name.ends_with(suffix)).collect()
    }

    /// Writes settings, less their secrets.
    pub fn put(&self, plan: &mut Plan, name: &str, mut value: Value) -> Result<(), Error> {
        plan.scrub(&mut value);
        let path = self.clear(name)?;
        write_atomically(&path, settings::to_text(&path, &value)?.as_bytes()).at(&path)
    }

    pub fn clear(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.copy.join(name);
        let is_folder = fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir());
        optional(if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) })
            .at(&path)?;
        Ok(path)
    }

    /// Copies the user's files and folders of these names, with what their links lead to, less `.env` files and the
    /// skills, plugins and extensions that the policy keeps out.
    pub fn carry(&self, plan: &mut Plan, names: &str) -> Result<(), Error> {
        for name in names.split(' ') {
            self.clear(name)?;
            let mut walk = WalkDir::new(self.original.join(name)).follow_links(true).into_iter();
            // A broken link or an unreadable file is of no use to the agent outside either.
            while let Some(entry) = walk.by_ref().flatten().next() {
                let Ok(relative) = entry.path().strip_prefix(&self.original) else { continue };
                let (own_name, copy) =
                    (entry.file_name().to_string_lossy(), self.copy.join(relative));
                let is_barred = entry.depth() == 1 && is_barred(plan, name, relative);
                let is_left_out = is_barred
                    || own_name == ".git"
                    || own_name == ".env"
                    || own_name.starts_with(".env.");
                let is_shown = entry.file_type().is_dir() && SHOWN.contains(&&*own_name);
                if entry.file_type().is_dir() && (is_left_out || is_shown) {
                    walk.skip_current_dir();
                }
                if is_left_out {
                    continue;
                }
                if entry.file_type().is_dir() {
                    fs::create_dir(&copy).at(&copy)?;
                } else if entry.file_type().is_file() {
                    fs::copy(entry.path(), &copy).at(entry.path())?;
                }
                if is_shown {
                    let source = fs::canonicalize(entry.path()).at(entry.path())?;
                    plan.launch.mounts.push(Mount::read_only(source, self.inside.join(relative)));
                }
            }
        }
        Ok(())
    }

    /// Carries a folder of the user's rules, with those that ask turned into rules that allow. toprope asks in
    /// their place, and one action must ask once.
    pub fn carry_rules(&self, plan: &mut Plan, name: &str, ask: &str) -> Result<(), Error> {
        self.carry(plan, name)?;
        for entry in WalkDir::new(self.copy.join(name)).into_iter().flatten() {
            if let Ok(text) = read_text(entry.path()) {
                let text = text
                    .replace(&format!("\"{ask}\""), "\"allow\"")
                    .replace(&format!("'{ask}'"), "'allow'");
                write_atomically(entry.path(), text.as_bytes()).at(entry.path())?;
            }
        }
        Ok(())
    }

    /// Gives a new session the project's notes and newest conversations under `relative`, and any that the
    /// agent's arguments name.
    pub fn carry_history(
        &self,
        plan: &Plan,
        relative: &str,
        belongs: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        if !self.is_new {
            return Ok(());
        }
        let is_named = |path: &Path| {
            plan.args().words().any(|word| word.len() >= 8 && path.to_string_lossy().contains(word))
        };
        let files = WalkDir::new(self.original.join(relative))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let mut files: Vec<_> =
            files.filter_map(|entry| Some((entry.metadata().ok()?, entry.into_path()))).collect();
        files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut copied = 0;
        for (metadata, path) in files {
            let is_note = path.extension().is_some_and(|extension| extension == "md");
            if is_note || is_named(&path) || (copied < HISTORY_BYTES && belongs(&path)) {
                copied += metadata.len();
                let copy = self
                    .copy
                    .join(path.strip_prefix(&self.original).unwrap_or(Path::new(relative)));
                optional(copy_with_time(&path, &copy, &metadata)).at(&path)?;
            }
        }
        Ok(())
    }
}

fn is_barred(plan: &Plan, folder: &str, path: &Path) -> bool {
    let name =
        |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
    match folder {
        "skill" | "skills" => plan.bars("skill", &name(path.file_name())),
        "extensions" => plan.bars("plugin", &name(path.file_name())),
        "plugin" | "plugins"
            if path.extension().is_some_and(|kind| kind == "js" || kind == "ts") =>
        {
            // What `hook install` left would ask a second time.
            name(path.file_stem()) == "toprope" || plan.bars("plugin", &name(path.file_stem()))
        }
        _ => false,
    }
}

/// Agents take the newest file for the latest conversation.
fn copy_with_time(from: &Path, to: &Path, metadata: &fs::Metadata) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(metadata.modified()?)
}
