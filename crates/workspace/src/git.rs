//! The only place that starts git. It never runs with configuration, hooks or attributes that an agent could write.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, thread};

use gix::bstr::ByteSlice;
use toprope_core::text::printable_lines;

use crate::error::{Error, Result};
use crate::repository::GitDir;

const NO_PROGRAMS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    // Hooks that the configuration defines run whatever the path is. Our commands raise these two.
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "core.fsmonitor=false",
    "gc.auto=0",
];

#[derive(Debug, Clone, Default)]
pub struct Git {
    variables: Vec<(&'static str, OsString)>,
    folder: Option<PathBuf>,
    /// The user and group to run as.
    owner: Option<(u32, u32)>,
}

impl Git {
    /// The user's own repository, with the user's configuration. Use it for refs and objects only.
    pub(crate) fn of_user(git: &GitDir) -> Self {
        Self { owner: crate::owner::other_than_root(&git.common), ..Self::default() }
            .with("GIT_DIR", &git.own)
            .with("GIT_COMMON_DIR", &git.common)
    }

    /// A git directory of toprope's own, with no configuration from elsewhere.
    pub(crate) fn sealed(git_dir: &Path) -> Self {
        Self::default()
            .with("GIT_DIR", git_dir)
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_ATTR_NOSYSTEM", "1")
    }

    #[must_use]
    pub fn with(mut self, variable: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((variable, value.as_ref().to_owned()));
        self
    }

    #[must_use]
    pub(crate) fn setting(self, key: &str, value: &str) -> Self {
        self.with("GIT_CONFIG_COUNT", "1")
            .with("GIT_CONFIG_KEY_0", key)
            .with("GIT_CONFIG_VALUE_0", value)
    }

    #[must_use]
    pub(crate) fn inside(self, folder: &Path) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    /// The command, for a caller that needs its streams.
    pub fn command(&self) -> Command {
        let mut command = toprope_core::programs::command("git");
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        // A toprope started from a git hook inherits variables that point at another repository.
        let is_identity = |name: &[u8]| {
            ["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_"].iter().any(|p| name.starts_with_str(p))
        };
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") && !is_identity(name.as_encoded_bytes())
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(self.folder.as_deref().unwrap_or(Path::new("/")))
            .envs([("LC_ALL", "C"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("GIT_NO_LAZY_FETCH", "1")])
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .args(NO_PROGRAMS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// Runs git, and gives its output whether it answered yes (0) or no (1).
    pub fn attempt(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<(bool, Vec<u8>)> {
        self.execute(arguments, input, true)
    }

    pub fn feed(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        Ok(self.execute(arguments, input, false)?.1)
    }

    /// Runs git on the content of a file.
    pub(crate) fn read_from(&self, arguments: &[&str], file: File) -> Result<()> {
        let failure = |message: &str| Error::Git {
            command: arguments.join(" "),
            message: printable_lines(message),
        };
        let output = self
            .command()
            .args(arguments)
            .stdin(file)
            .output()
            .map_err(|error| failure(&error.to_string()))?;
        if output.status.success() { Ok(()) } else { Err(failure(&line(&output.stderr))) }
    }

    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        self.feed(arguments, &[])
    }

    pub fn text(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        Ok(line(&self.run(arguments)?))
    }

    /// The output as text, or `None` if git answered no.
    pub fn answer(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Option<String>> {
        let (yes, output) = self.attempt(arguments, &[])?;
        Ok(yes.then(|| line(&output)))
    }

    fn execute(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
        may_say_no: bool,
    ) -> Result<(bool, Vec<u8>)> {
        let mut command = self.command();
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let name = command
            .get_args()
            .nth(2 * NO_PROGRAMS.len())
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let failure =
            |message: &str| Error::Git { command: name.clone(), message: printable_lines(message) };
        let output = command.spawn().and_then(|mut child| {
            let stdin = child.stdin.take();
            thread::scope(|scope| {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
                child.wait_with_output()
            })
        });
        let Output { status, stdout, stderr } =
            output.map_err(|error| failure(&error.to_string()))?;
        match status.code() {
            Some(0) => Ok((true, stdout)),
            Some(1) if may_say_no => Ok((false, stdout)),
            _ => Err(failure(&line(&stderr))),
        }
    }
}

pub(crate) fn line(output: &[u8]) -> String {
    output.trim_end().to_str_lossy().into_owned()
}
