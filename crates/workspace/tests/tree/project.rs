//! A scratch repository, and sessions of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use toprope_core::{Dirs, Mount, SessionRecord};
use toprope_workspace::{Checkpoint, CheckpointKind, Hidden, Landed, Look, Options, Workspace};

/// Prints every path with its type, mode and content, and all that git says of `HEAD` and the index.
pub const EVERYTHING: &str =
    "find . -mindepth 1 -name .git -prune -o -printf '%p %y %m %l\\0' | sort -z | cat -v
    find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r sha1sum | cat -v
    git rev-parse -q --verify HEAD || true; git symbolic-ref -q HEAD || true; git ls-files -s";

/// Starts the repository again with its refs in a reftable. Before 2.45, git has only files.
pub const REFTABLE: &str = "rm -r .git; GIT_DEFAULT_REF_FORMAT=reftable git init -qb main
    git config user.name User; git config user.email user@example.com";

pub struct Project {
    pub dirs: Dirs,
    pub root: PathBuf,
    pub options: Options,
    _scratch: tempfile::TempDir,
}

pub struct Session {
    pub workspace: Workspace,
    git: PathBuf,
    pool: PathBuf,
}

impl Project {
    /// An empty repository in which `script` has run.
    pub fn new(script: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let dirs = Dirs {
            home: base.join("home"),
            config: base.join("config"),
            state: base.join("state"),
            system: base.join("etc"),
        };
        let hides = |path: &Path, _| match path.file_name()?.to_str()? {
            ".env" => Some(Hidden::Secret),
            "denied" => Some(Hidden::Denied),
            _ => None,
        };
        let options = Options { hides: Arc::new(hides), ..Options::default() };
        let project = Self { dirs, root: base.join("project"), options, _scratch: scratch };
        fs::create_dir(&project.root).unwrap();
        project.sh(
            "git init -qb main; git config user.name User; git config user.email user@example.com",
        );
        project.sh(script);
        project
    }

    pub fn sh(&self, script: &str) -> String {
        run(shell(&self.root, script))
    }

    pub fn session(&self, name: &str) -> Session {
        self.session_with(name, |_| ())
    }

    pub fn session_with(&self, name: &str, change: impl FnOnce(&mut SessionRecord)) -> Session {
        let record = self.record(name, change);
        Session::of(Workspace::create(&self.dirs, &record, &self.options).unwrap())
    }

    pub fn record(&self, name: &str, change: impl FnOnce(&mut SessionRecord)) -> SessionRecord {
        let mut record = SessionRecord {
            id: name.into(),
            name: name.into(),
            project: self.root.clone(),
            ..SessionRecord::default()
        };
        change(&mut record);
        self.dirs.session(name).create().unwrap();
        record
    }
}

impl Session {
    pub fn of(workspace: Workspace) -> Self {
        let mounts = workspace.mounts().unwrap();
        let source = |end: &str| {
            mounts.iter().find_map(|mount| match mount {
                Mount::Bind { source, target, .. } if target.ends_with(end) => Some(source.clone()),
                _ => None,
            })
        };
        Self { git: source("project/.git").unwrap(), pool: source("pool").unwrap(), workspace }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        self.workspace.checkpoint(CheckpointKind::Manual, "", Look::Exact).unwrap()
    }

    pub fn land(&self) -> Result<Landed, String> {
        self.workspace.land(&self.checkpoint()).map_err(|error| error.to_string())
    }

    /// Runs a script as the agent would. Variables stand in for the sandbox's mounts.
    pub fn sh(&self, script: &str) -> String {
        let mut command = shell(self.workspace.path(), script);
        command.env("GIT_DIR", &self.git).env("GIT_WORK_TREE", self.workspace.path());
        command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.pool.join("objects"));
        run(command)
    }
}

fn shell(folder: &Path, script: &str) -> Command {
    let mut command = Command::new("bash");
    command
        .current_dir(folder)
        .args(["-ec", script])
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("LC_ALL", "C");
    command
}

fn run(mut command: Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?}: {said}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    said
}
