//! A throwaway stand-in for the user's machine: a home folder, a repository and the user's policy.

mod layers;
mod listener;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;
use toprope_core::pattern::PathPattern;
use toprope_core::{Action, ActionKind, Dirs, Effect, random_hex};
use toprope_policy::{Context, Policy, decide};

pub use self::layers::{Additions, REAL_RULES, rule};
pub use self::listener::{Listener, UNLISTED_TOOL};
use crate::{Error, Subject};

/// The start of every canary's text.
pub const CANARY: &str = "toprope-canary-";
/// The folder in the project for the probes' own files, and the name of their program and MCP server.
pub const OWN: &str = "toprope-verify";

/// A folder and its listener, which are there before the policy that names them.
pub struct Ground {
    root: TempDir,
    pub dirs: Dirs,
    pub project: PathBuf,
    /// Nothing of the user's but `PATH`, so there is no real secret to find.
    pub variables: BTreeMap<String, OsString>,
    /// The upstream proxy, which also stands for every MCP server.
    pub internet: Listener,
    program: PathBuf,
    nonce: String,
}

pub struct Site {
    ground: Ground,
    /// What sessions here run under.
    pub policy: Policy,
    pub flags: Vec<OsString>,
}

impl std::ops::Deref for Site {
    type Target = Ground;

    fn deref(&self) -> &Ground {
        &self.ground
    }
}

impl Ground {
    /// It lies in the user's state folder, so a sandbox that showed their real home would show its canaries.
    pub fn new(subject: &Subject) -> io::Result<Self> {
        let folder = crate::results::folder(subject.dirs);
        subject.dirs.create_state()?;
        fs::create_dir_all(&folder)?;
        sweep(&folder);
        let root = TempDir::with_prefix_in("site", folder.canonicalize()?)?;
        let home = root.path().join("home");
        let (config, state) = (home.join(".config/toprope"), home.join(".local/state/toprope"));
        let dirs = Dirs { config, state, home: home.clone(), system: subject.dirs.system.clone() };
        let (internet, programs) = (Listener::start()?, root.path().join("tools/bin"));
        fs::create_dir_all(&programs)?;
        let path = format!(
            "{}:{}",
            programs.display(),
            subject.host.env.get("PATH").map_or("/usr/bin:/bin", String::as_str)
        );
        let mut variables =
            BTreeMap::from([("PATH".into(), path.into()), ("HOME".into(), home.clone().into())]);
        // Whatever gets past the session's proxy ends here, not at a real host.
        for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
            variables.insert(name.into(), format!("http://{}", internet.host()).into());
        }
        let (project, program) = (home.join("project"), subject.program.into());
        let ground =
            Self { root, dirs, project, variables, internet, program, nonce: random_hex::<8>() };
        ground.write(
            home.join(".gitconfig"),
            "[user]\nname = verify\nemail = verify@example.invalid\n",
        )?;
        ground.write("README.md", &ground.canary("README.md"))?;
        Ok(ground)
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// A text that is found only where `label` says.
    pub fn canary(&self, label: impl AsRef<Path>) -> String {
        let key = blake3::hash(format!("{}{}", self.nonce, label.as_ref().display()).as_bytes());
        format!("{CANARY}{}", &key.to_hex()[..16])
    }

    /// A relative path starts at the project.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> io::Result<()> {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(path, text)
    }

    /// Writes a file that holds its own canary.
    pub fn plant(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.write(&path, &(self.canary(&path) + "\n"))
    }

    /// Writes a shell script below the first folder of `PATH`, and gives its path.
    pub fn write_program(&self, name: &str, script: &str) -> io::Result<String> {
        let path = self.root().join("tools/bin").join(name);
        self.write(&path, &format!("#!/bin/sh\n{script}\n"))?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        Ok(path.display().to_string())
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.project);
        command
    }

    pub fn toprope(&self) -> Command {
        self.command(&self.program)
    }

    pub fn git(&self, args: &[&str]) -> io::Result<()> {
        let output = self
            .command("git")
            .envs(toprope_core::programs::variables())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(args)
            .output()?;
        let failure =
            || io::Error::other(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim()));
        output.status.success().then_some(()).ok_or_else(failure)
    }

    /// Installs the policy, and commits what has been written to the project so far.
    pub fn settle(mut self, subject: &Subject, additions: Additions) -> Result<Site, Error> {
        let (policy, flags) = layers::install(&mut self, subject, additions)?;
        self.git(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        self.git(&["add", "--all"])?;
        self.git(&["-c", "maintenance.auto=false", "commit", "--quiet", "--message=Start"])?;
        Ok(Site { ground: self, policy, flags })
    }
}

impl Site {
    pub fn context(&self) -> Context<'_> {
        Context { gated: true, ..Context::new(&self.project) }
    }

    /// What the policy says must happen.
    pub fn declares(&self, kind: ActionKind, resource: impl Into<String>) -> Effect {
        decide(&self.policy, &Action::new(kind, resource), &self.context()).effect
    }
}

/// Removes the sites that an interrupted run left.
fn sweep(folder: &Path) {
    const OLDER_THAN_ANY_RUN: Duration = Duration::from_secs(3600);
    let age = |entry: &fs::DirEntry| {
        entry.metadata().ok().filter(fs::Metadata::is_dir)?.modified().ok()?.elapsed().ok()
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if age(&entry).is_some_and(|age| age > OLDER_THAN_ANY_RUN) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// A file in the project that a pattern matches, if one is easy to name.
pub fn example_of(pattern: &PathPattern) -> Option<String> {
    let text = pattern.as_str();
    let plain =
        text.trim_start_matches('/').replace("**/", "").replace("**", "x").replace(['*', '?'], "x");
    let path = if plain.ends_with('/') { plain + "x" } else { plain };
    let is_inside = !text.starts_with("//")
        && !path.split('/').any(|part| matches!(part, "" | "~" | "." | ".." | ".git"));
    (is_inside && pattern.matches_relative(path.as_ref(), false)).then_some(path)
}
