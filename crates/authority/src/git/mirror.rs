//! A bare repository that no sandbox can see. Fetches arrive in it and pushes leave from it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use toprope_core::files::{optional, write_atomically};

use super::settings::clear_git_variables;
use super::{Remote, checked, is_id, is_ref};
use crate::host::{Host, capture, text};
use crate::protocol::{Depth, Listing};
use crate::{Error, Result};

const TO_ANSWER: Duration = Duration::from_secs(120);
pub(super) const TO_TRANSFER: Duration = Duration::from_secs(3600);
/// Before the user's settings, which may change them.
const DEFAULTS: [(&str, &str); 6] = [
    ("core.hooksPath", "/dev/null"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("uploadpack.allowFilter", "true"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "300"),
];
pub(super) const REMOTE_HELP: &str = "try it in the checkout; git cannot prompt here, so it needs an ssh agent or a credential helper";

#[derive(Debug)]
pub struct Mirror {
    host: Host,
    folder: PathBuf,
}

impl Mirror {
    /// `borrowed` are object folders, and `shallow` is the file of that name in the user's repository,
    /// and `start` is the user's commit.
    pub fn open(
        host: Host,
        folder: PathBuf,
        borrowed: &[PathBuf],
        shallow: &Path,
        start: Option<&str>,
    ) -> Result<Self> {
        for part in ["objects/info", "refs/heads"] {
            fs::create_dir_all(folder.join(part))?;
        }
        let lines: Vec<_> = borrowed.iter().map(|path| path.as_os_str().as_bytes()).collect();
        write_atomically(&folder.join("objects/info/alternates"), &lines.join(&b'\n'))?;
        if !folder.join("HEAD").exists() {
            optional(fs::copy(shallow, folder.join("shallow")))?;
            write_atomically(&folder.join("config"), b"[core]\nbare = true\n")?;
            // Git LFS takes its server from the `.lfsconfig` of `HEAD`, which is thus the user's own.
            if let Some(commit) = start {
                write_atomically(
                    &folder.join("refs/heads/start"),
                    format!("{commit}\n").as_bytes(),
                )?;
            }
            write_atomically(&folder.join("HEAD"), b"ref: refs/heads/start\n")?;
        }
        Ok(Self { host, folder })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// A program for which this is the repository, and `remote` its `origin`.
    pub(crate) fn command(&self, program: &str, remote: Option<&Remote>) -> Result<Command> {
        let mut command = self.host.command(program)?;
        clear_git_variables(&mut command, &[]);
        let of_remote = remote
            .iter()
            .flat_map(|remote| &remote.settings)
            .map(|(key, value)| (key.as_str(), value.as_str()));
        // Settings may hold a token, so they go in no file and no argument.
        let settings: Vec<_> = DEFAULTS.into_iter().chain(of_remote).collect();
        for (index, (key, value)) in settings.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
            .current_dir(&self.folder)
            .env("GIT_DIR", &self.folder)
            .env("GIT_CONFIG_COUNT", settings.len().to_string())
            .envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_NO_REPLACE_OBJECTS", "1"),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("LC_MESSAGES", "C"),
            ]);
        Ok(command)
    }

    pub(super) fn attempt(
        &self,
        remote: Option<&Remote>,
        arguments: &[impl AsRef<OsStr>],
        input: &str,
        limit: Duration,
    ) -> Result<Output> {
        capture(
            self.command("git", remote)?.args(arguments),
            input.as_bytes(),
            &named(arguments),
            limit,
        )
    }

    pub(super) fn run(
        &self,
        remote: Option<&Remote>,
        arguments: &[impl AsRef<OsStr>],
        input: &str,
        limit: Duration,
    ) -> Result<String> {
        let output = self.attempt(remote, arguments, input, limit)?;
        let (said, help) = match remote {
            _ if output.status.success() => return Ok(text(&output.stdout)),
            Some(remote) => (remote.scrub(&output.stderr), REMOTE_HELP),
            None => (text(&output.stderr), "check the repository with `git fsck`"),
        };
        Err(Error::Failed { what: named(arguments), output: said, help })
    }

    /// Asks git about objects that are here.
    pub(super) fn query(&self, arguments: &[&str], input: &str) -> Result<String> {
        self.run(None, arguments, input, TO_TRANSFER)
    }

    /// Those of `ids` that are here.
    pub(super) fn present<'a>(&self, ids: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
        let input: String = ids.map(|id| format!("{id}\n")).collect();
        let found = self.query(&["cat-file", "--batch-check=%(objectname)"], &input)?;
        Ok(found.lines().filter(|line| is_id(line)).map(Into::into).collect())
    }

    pub fn list(&self, remote: &Remote) -> Result<Listing> {
        let mut listing = Listing::default();
        let listed = self.run(Some(remote), &["ls-remote", "--symref", "origin"], "", TO_ANSWER)?;
        for (value, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                Some(branch) if name == "HEAD" => listing.head = Some(branch.into()),
                Some(_) => {}
                None => _ = listing.refs.insert(name.into(), value.into()),
            }
        }
        Ok(listing)
    }

    /// `names` are full ref names, `HEAD` or ids.
    pub fn fetch(&self, remote: &Remote, names: &[String], depth: &Depth) -> Result<()> {
        let mut refspecs = String::new();
        for name in names {
            let name = checked(name, |name| is_ref(name) || is_id(name) || name == "HEAD")?;
            // One level, so that a branch `a` that became `a/b` meets no folder in its way.
            refspecs += &format!(
                "+{name}:refs/fetched/{}\n",
                format!("{}/{name}", remote.name).replace('/', "%")
            );
        }
        let mut arguments = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin"]
            .map(String::from)
            .to_vec();
        // With all of history here, the mirror itself can serve any depth.
        if self.folder.join("shallow").exists() {
            let option = if depth.relative { "--deepen" } else { "--depth" };
            arguments.extend(
                depth
                    .commits
                    .map(|commits| format!("{option}={commits}"))
                    .into_iter()
                    .chain(depth.boundary_options()),
            );
        }
        arguments.push("origin".into());
        self.run(Some(remote), &arguments, &refspecs, TO_TRANSFER).map(drop)
    }

    /// The server's side of a fetch from the mirror.
    pub fn upload_pack(&self) -> Result<Command> {
        let mut command = self.command("git", None)?;
        command.env("GIT_PROTOCOL", "version=2").arg("upload-pack").arg(&self.folder);
        Ok(command)
    }

    /// Writes what `tip` has and `base` lacks, as the branch `branch`.
    pub fn bundle(&self, file: &Path, branch: &str, tip: &str, base: Option<&str>) -> Result<()> {
        let branch = format!("refs/heads/{branch}");
        self.query(&["update-ref", checked(&branch, is_ref)?, checked(tip, is_id)?], "")?;
        let range = base.map_or(branch.clone(), |base| format!("{base}..{branch}"));
        let arguments = [
            OsStr::new("bundle"),
            "create".as_ref(),
            "--quiet".as_ref(),
            file.as_ref(),
            range.as_ref(),
        ];
        self.run(None, &arguments, "", TO_TRANSFER).map(drop)
    }
}

fn named(arguments: &[impl AsRef<OsStr>]) -> String {
    format!(
        "`git {}`",
        arguments.first().map(|verb| verb.as_ref().to_string_lossy()).unwrap_or_default()
    )
}
