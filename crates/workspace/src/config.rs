//! The user's git configuration, and the part of it that may enter a sandbox.

use std::env;

use std::fmt::Write;

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use gix::config::file::{Metadata, includes, init};
use gix::config::{File, Source};
use toprope_core::url_login::without_login;

use crate::error::{Error, Result};
use crate::repository::{GitDir, Head};

/// Sections that hold credentials, name files that are absent inside, or start services.
const HOST_SECTIONS: [&str; 8] =
    ["credential", "http", "imap", "include", "includeif", "maintenance", "sendemail", "url"];
/// Includes can form a circle.
const MOST_FILES: usize = 100;
const HOST_KEYS: [&str; 5] = ["askpass", "fsmonitor", "gitproxy", "proxy", "sshcommand"];
const SECRET_WORDS: [&str; 6] = ["apikey", "api-key", "extraheader", "password", "secret", "token"];

#[derive(Debug, Clone)]
pub struct Setting {
    /// In lower case, as is `key`.
    pub section: String,
    pub subsection: Option<String>,
    pub key: String,
    pub value: String,
    /// It comes from the repository, not from the user's or the system's file.
    pub local: bool,
}

/// Every setting in the order that git reads them, with includes resolved.
#[derive(Debug, Clone)]
pub struct GitConfig {
    pub settings: Vec<Setting>,
    /// The files that they came from.
    pub(crate) files: Vec<PathBuf>,
    home: PathBuf,
    /// The addresses of the remotes, on which an include may depend.
    remotes: Vec<String>,
}

impl GitConfig {
    pub fn load(home: &Path, git: &GitDir, head: &Head) -> Result<Self> {
        let config = Self::read(home, git, head, Vec::new())?;
        if !config.settings.iter().any(|setting| setting.remote_condition().is_some()) {
            return Ok(config);
        }
        // As git does, read it all again once the remotes are known.
        let urls = config
            .settings
            .into_iter()
            .filter(|setting| setting.section == "remote" && setting.key == "url");
        Self::read(home, git, head, urls.map(|setting| setting.value).collect())
    }

    fn read(home: &Path, git: &GitDir, head: &Head, remotes: Vec<String>) -> Result<Self> {
        let variable = |name| env::var_os(name).map(PathBuf::from);
        let mut files = Vec::new();
        if !env::var("GIT_CONFIG_NOSYSTEM").is_ok_and(|value| is_true(&value)) {
            files.push((
                variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()),
                Source::System,
            ));
        }
        match variable("GIT_CONFIG_GLOBAL") {
            Some(file) => files.push((file, Source::User)),
            None => files.extend(
                [xdg_file(home, "config"), home.join(".gitconfig")]
                    .map(|file| (file, Source::User)),
            ),
        }
        files.push((git.common.join("config"), Source::Local));
        let mut config =
            Self { settings: Vec::new(), files: Vec::new(), home: home.to_owned(), remotes };
        for (file, source) in files {
            config.add(file, source, git, head)?;
        }
        if config.is_on("extensions", "worktreeconfig") {
            config.add(git.own.join("config.worktree"), Source::Local, git, head)?;
        }
        config.settings.extend(from_variables(|name| env::var(name).ok()));
        match config.get("extensions", "objectformat") {
            Some(format) if format != "sha1" => Err(Error::ObjectFormat(format.to_uppercase())),
            _ => Ok(config),
        }
    }

    fn add(&mut self, path: PathBuf, source: Source, git: &GitDir, head: &Head) -> Result<()> {
        if !path.is_file() {
            return Ok(());
        }
        let branch = head.branch.as_deref().and_then(|name| name.try_into().ok());
        let includes = includes::Options::follow(
            gix::config::path::interpolate::Context {
                home_dir: Some(&self.home),
                ..Default::default()
            },
            includes::conditional::Context { git_dir: Some(&git.own), branch_name: branch },
        );
        let options = init::Options { includes, ..Default::default() };
        let file = File::from_paths_metadata([Metadata::from(source).at(&path)], options)
            .map_err(|error| Error::Config(format!("{}: {error}", path.display())))?;
        for section in file.iter().flat_map(File::sections) {
            self.files
                .extend(section.meta().path.clone().filter(|path| !self.files.contains(path)));
            // Only a subsection in quotes keeps its case.
            let subsection =
                section.header().subsection_name().map(ToString::to_string).map(|name| {
                    if section.header().is_legacy() { name.to_lowercase() } else { name }
                });
            for (key, value) in section.body() {
                let is_bare = value.is_empty() && section.body().value_implicit(&key) == Some(None);
                self.settings.push(Setting {
                    section: section.header().name().to_str_lossy().to_lowercase(),
                    subsection: subsection.clone(),
                    key: key.to_lowercase(),
                    value: if is_bare { "true".into() } else { value.to_string() },
                    local: source == Source::Local,
                });
                if let Some(included) = self.included_by_remote(section.meta().path.as_deref()) {
                    self.add(included, source, git, head)?;
                }
            }
        }
        Ok(())
    }

    /// The file that the last setting includes, if it is an include for a remote that this repository has.
    fn included_by_remote(&self, from: Option<&Path>) -> Option<PathBuf> {
        let setting = self.settings.last()?;
        let (pattern, mode) =
            (setting.remote_condition()?, gix::glob::wildmatch::Mode::NO_MATCH_SLASH_LITERAL);
        let path = from?.parent()?.join(self.expanded(&setting.value));
        let is_met = self
            .remotes
            .iter()
            .any(|url| gix::glob::wildmatch(pattern.into(), url.as_str().into(), mode));
        (is_met && !self.files.contains(&path) && self.files.len() < MOST_FILES).then_some(path)
    }

    /// The last value of a key outside any subsection. Both names are in lower case.
    pub fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.settings
            .iter()
            .rfind(|setting| setting.is(section, key))
            .map(|setting| &*setting.value)
    }

    pub fn is_on(&self, section: &str, key: &str) -> bool {
        self.get(section, key).is_some_and(is_true)
    }

    /// A setting that names a file, with `~/` expanded.
    pub(crate) fn path(&self, section: &str, key: &str) -> Option<PathBuf> {
        Some(self.expanded(self.get(section, key)?))
    }

    fn expanded(&self, path: &str) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| self.home.join(rest))
    }

    pub(crate) fn excludes_file(&self) -> PathBuf {
        self.path("core", "excludesfile").unwrap_or_else(|| xdg_file(&self.home, "ignore"))
    }

    pub(crate) fn attributes_file(&self) -> PathBuf {
        self.path("core", "attributesfile").unwrap_or_else(|| xdg_file(&self.home, "attributes"))
    }

    /// Whether a file may differ from its blob and still have the blob's size.
    pub(crate) fn has_custom_filter(&self) -> bool {
        self.settings
            .iter()
            .any(|s| s.section == "filter" && s.subsection.as_deref() != Some("lfs"))
    }

    /// The text of a configuration file with the chosen settings, less any that belong to the host.
    pub(crate) fn render(&self, chosen: impl Fn(&Setting) -> bool) -> String {
        let safe =
            self.settings.iter().filter(|setting| !setting.belongs_to_host() && chosen(setting));
        let mut text = String::new();
        let mut open = None;
        for Setting { section, subsection, key, value, .. } in safe {
            if open.replace((section, subsection)) != Some((section, subsection)) {
                let name =
                    subsection.as_deref().map(|name| format!(" {}", quoted(&without_login(name))));
                let _ = writeln!(text, "[{section}{}]", name.unwrap_or_default());
            }
            let _ = writeln!(text, "\t{key} = {}", quoted(&without_login(value)));
        }
        text
    }
}

impl Setting {
    pub(crate) fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.key == key
    }

    fn remote_condition(&self) -> Option<&str> {
        self.subsection
            .as_deref()?
            .strip_prefix("hasconfig:remote.*.url:")
            .filter(|_| self.section == "includeif" && self.key == "path")
    }

    fn belongs_to_host(&self) -> bool {
        HOST_SECTIONS.contains(&&*self.section)
            || (self.section == "gpg" && self.key == "program")
            || HOST_KEYS.contains(&&*self.key)
            || SECRET_WORDS.iter().any(|word| self.key.contains(word))
    }
}

/// The settings of `GIT_CONFIG_COUNT`. Each is given twice, since it outranks the repository's own and holds in every other.
fn from_variables(variable: impl Fn(String) -> Option<String>) -> Vec<Setting> {
    let count =
        variable("GIT_CONFIG_COUNT".into()).and_then(|count| count.parse().ok()).unwrap_or(0_usize);
    let setting = |number| {
        let (name, value) = (
            variable(format!("GIT_CONFIG_KEY_{number}"))?,
            variable(format!("GIT_CONFIG_VALUE_{number}"))?,
        );
        let (start, key) = name.rsplit_once('.')?;
        let (section, subsection) = start
            .split_once('.')
            .map_or((start, None), |(section, rest)| (section, Some(rest.to_owned())));
        Some(Setting {
            section: section.to_lowercase(),
            subsection,
            key: key.to_lowercase(),
            value,
            local: true,
        })
    };
    (0..count)
        .map_while(setting)
        .flat_map(|setting| [Setting { local: false, ..setting.clone() }, setting])
        .collect()
}

fn is_true(value: &str) -> bool {
    ["true", "yes", "on"].contains(&&*value.to_lowercase())
        || value.parse().is_ok_and(|number: i64| number != 0)
}

fn xdg_file(home: &Path, name: &str) -> PathBuf {
    let base = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|base| base.is_absolute());
    base.unwrap_or_else(|| home.join(".config")).join("git").join(name)
}

pub(crate) fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_give_settings() {
        let variables = [
            ("COUNT", "2"),
            ("KEY_0", "User.eMail"),
            ("VALUE_0", "a@b"),
            ("KEY_1", "remote.A.b.url"),
            ("VALUE_1", "u"),
        ];
        let find = |name: String| {
            variables
                .iter()
                .find(|(end, _)| name.ends_with(end))
                .map(|(_, value)| (*value).to_owned())
        };
        let config = GitConfig {
            settings: from_variables(find),
            files: Vec::new(),
            home: PathBuf::new(),
            remotes: Vec::new(),
        };
        assert_eq!(
            config.render(|setting| setting.local),
            "[user]\n\temail = \"a@b\"\n[remote \"A.b\"]\n\turl = \"u\"\n"
        );
    }
}
