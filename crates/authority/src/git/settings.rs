//! The user's own git settings, and the remotes that they name.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use toprope_core::url_login::{login, without_login};

use super::url;
use crate::host::{Host, text};
use crate::{Error, Result};

/// The settings that find a server and prove who is calling. No hook, filter or alias is among them.
const TRANSPORT: [&str; 9] = [
    "core.askpass",
    "core.gitproxy",
    "core.sshcommand",
    "credential.",
    "http.",
    "lfs.",
    "protocol.",
    "safe.directory",
    "ssh.",
];
const REMOTE_KEYS: [&str; 7] =
    ["lfsurl", "lfspushurl", "promisor", "proxy", "proxyauthmethod", "receivepack", "uploadpack"];
/// The same for variables. Other `GIT_` ones could point at another repository, or trace a secret.
const TRANSPORT_VARIABLES: [&str; 6] =
    ["GIT_ALLOW_PROTOCOL", "GIT_ASKPASS", "GIT_HTTP_", "GIT_PROXY_", "GIT_SSH", "GIT_SSL_"];

#[derive(Debug, Clone)]
pub struct Settings {
    /// In git's order, with the section and the key in lower case.
    entries: Vec<(String, String)>,
    project: PathBuf,
}

/// One address of one of the user's remotes.
#[derive(Debug, Clone)]
pub struct Remote {
    pub name: String,
    /// After every rewriting, and with any login.
    url: String,
    /// What git needs to reach it as `origin`.
    pub(super) settings: Vec<(String, String)>,
}

impl Settings {
    /// Reads all that git would for the checkout at `project`.
    pub fn read(host: &Host, project: &Path) -> Result<Self> {
        let listed = super::checkout::read(
            host,
            project,
            &["config", "--null", "--list"],
            "correct git's settings",
        )?;
        Ok(Self::parse(&String::from_utf8_lossy(&listed), project))
    }

    fn parse(listed: &str, project: &Path) -> Self {
        let entries = listed
            .split_terminator('\0')
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Self {
            entries: entries.map(|(key, value)| (key.into(), value.into())).collect(),
            project: project.into(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    fn all(&self, key: &str) -> Vec<&str> {
        self.entries
            .iter()
            .filter(|(name, _)| name == key)
            .map(|(_, value)| value.as_str())
            .collect()
    }

    pub fn remote_names(&self) -> Vec<&str> {
        let names = self
            .entries
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".url"));
        let mut names: Vec<_> = names.collect();
        names.dedup();
        names
    }

    /// The remote that a plain `git push` on `branch` would choose.
    pub fn push_remote(&self, branch: Option<&str>) -> Option<&str> {
        let of_branch = |key| self.get(&format!("branch.{}.{key}", branch?));
        let names = self.remote_names();
        let wishes = [
            of_branch("pushremote"),
            self.get("remote.pushdefault"),
            of_branch("remote"),
            Some("origin"),
            names.first().copied(),
        ];
        wishes.into_iter().flatten().find(|name| names.contains(name))
    }

    /// The remote's first address, or the one that git inside calls `claimed`.
    pub fn remote(&self, name: &str, claimed: Option<&str>, for_push: bool) -> Result<Remote> {
        let push_urls = self.all(&format!("remote.{name}.pushurl"));
        let has_push_url = for_push && !push_urls.is_empty();
        let written =
            if has_push_url { push_urls } else { self.all(&format!("remote.{name}.url")) };
        if written.is_empty() {
            return Err(Error::UnknownRemote(name.into()));
        }
        let mut addresses = written.into_iter().map(|url| {
            let to_push =
                (for_push && !has_push_url).then(|| self.rewrite(url, ".pushinsteadof")).flatten();
            (url, to_push.or_else(|| self.rewrite(url, ".insteadof")).unwrap_or_else(|| url.into()))
        });
        let is_claimed =
            |url: &str| claimed.is_none_or(|claimed| without_login(claimed) == without_login(url));
        let Some((_, url)) =
            addresses.find(|(written, rewritten)| is_claimed(written) || is_claimed(rewritten))
        else {
            return Err(Error::MovedRemote {
                name: name.into(),
                url: claimed.unwrap_or_default().into(),
            });
        };
        let url = self.local_path(&url).map_or(url, |path| path.to_string_lossy().into_owned());

        let is_transport = |(key, _): &&(String, String)| {
            TRANSPORT.iter().any(|start| key.starts_with(start)) && key != "lfs.storage"
        };
        let own = REMOTE_KEYS.iter().filter_map(|key| {
            Some((
                format!("remote.origin.{key}"),
                self.get(&format!("remote.{name}.{key}"))?.into(),
            ))
        });
        let address = ("remote.origin.url".into(), url.clone());
        let settings =
            self.entries.iter().filter(is_transport).cloned().chain(own).chain([address]).collect();
        Ok(Remote { name: name.into(), url, settings })
    }

    fn local_path(&self, url: &str) -> Option<PathBuf> {
        let path = url::local_path(&expand_home(url).to_string_lossy(), &self.project)?;
        Some(path.canonicalize().unwrap_or(path))
    }

    /// Applies the longest matching `url.BASE.insteadOf` or `pushInsteadOf`.
    fn rewrite(&self, url: &str, key: &str) -> Option<String> {
        let rules = self.entries.iter().rev().filter_map(|(name, start)| {
            Some((name.strip_prefix("url.")?.strip_suffix(key)?, url.strip_prefix(start.as_str())?))
        });
        rules
            .max_by_key(|(_, rest)| url.len() - rest.len())
            .map(|(base, rest)| format!("{base}{rest}"))
    }
}

impl Remote {
    /// The address, less any login.
    pub fn address(&self) -> String {
        without_login(&self.url)
    }

    /// `host[:port]`, unless it is a folder on this machine.
    pub fn server(&self) -> Option<&str> {
        url::split(&self.url).map(|(server, _)| server)
    }

    /// A program's output with no trace of the login in the address.
    pub(crate) fn scrub(&self, output: &[u8]) -> String {
        let output = text(output);
        login(&self.url)
            .filter(|login| !login.is_empty())
            .map_or(output.clone(), |login| output.replace(&format!("{login}@"), ""))
    }
}

pub(super) fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .zip(env::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Drops git's variables, but for those of the transport and those that start as `also`.
pub(super) fn clear_git_variables(command: &mut Command, also: &[&str]) {
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with("GIT_")
            && !TRANSPORT_VARIABLES.iter().chain(also).any(|start| name.starts_with(start))
        {
            command.env_remove(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(lines: &[&str]) -> Settings {
        let listed: String = lines.iter().map(|line| line.replacen('=', "\n", 1) + "\0").collect();
        Settings::parse(&listed, Path::new("/p"))
    }

    #[test]
    fn addresses_are_rewritten_as_git_does() {
        let user = settings(&[
            "remote.origin.url=gh:acme/shop",
            "url.https://short.example/.insteadof=g",
            "url.https://token@git.example/.insteadof=gh:",
            "url.git@git.example:.pushinsteadof=gh:",
        ]);
        let address =
            |for_push| user.remote("origin", Some("gh:acme/shop"), for_push).unwrap().address();
        assert_eq!(address(false), "https://git.example/acme/shop");
        assert_eq!(address(true), "git@git.example:acme/shop");
    }

    #[test]
    fn only_the_users_own_addresses_and_transport_settings_count() {
        let user = settings(&[
            "remote.up.url=https://git.example/a",
            "core.hookspath=hooks",
            "credential.helper=store",
            "remote.up.push=+:",
        ]);
        assert!(matches!(
            user.remote("up", Some("https://other.example/a"), true),
            Err(Error::MovedRemote { .. })
        ));
        assert!(matches!(user.remote("origin", None, true), Err(Error::UnknownRemote(_))));
        let keys: Vec<_> = user
            .remote("up", None, true)
            .unwrap()
            .settings
            .into_iter()
            .map(|(key, _)| key)
            .collect();
        assert_eq!(keys, ["credential.helper", "remote.origin.url"]);
        assert_eq!(user.push_remote(Some("main")), Some("up"));
    }
}
