//! A user's machine in a scratch folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Outcome, Run, Running};

const GIT_CONFIG: &str = "[user]\nname = Test User\nemail = test@example.com\n\
                          [init]\ndefaultBranch = main\n[maintenance]\nauto = false\n";

/// A home folder with a git repository, `~/project`, in which commands run with a cleared environment.
///
/// Relative paths start at the repository, and `~/` at the home folder.
pub struct Rig {
    root: TempDir,
    binary: PathBuf,
    env: Mutex<BTreeMap<String, OsString>>,
}

impl Rig {
    /// The repository has one commit on `main`, with a `README.md`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let rig = Self::without_repository(binary);
        rig.git(&["init", "--quiet", "--template="]);
        for folder in [".git/hooks", ".git/info"] {
            fs::create_dir(rig.path(folder)).unwrap();
        }
        rig.write("README.md", "# Project\n");
        rig.commit("Start");
        rig
    }

    /// `~/project` is an empty folder.
    pub fn without_repository(binary: impl Into<PathBuf>) -> Self {
        let base = env::var_os("TOPROPE_TEST_SCRATCH").map_or_else(env::temp_dir, PathBuf::from);
        let root = TempDir::with_prefix_in("rig", base).unwrap();
        let rig = Self { root, binary: binary.into(), env: Mutex::default() };
        let bin = rig.root().join("bin");
        for folder in [&rig.repo(), &bin] {
            fs::create_dir_all(folder).unwrap();
        }
        symlink(&rig.binary, bin.join("toprope")).unwrap();
        for name in ["PATH", "RUSTUP_HOME", "RUST_BACKTRACE"] {
            if let Some(value) = env::var_os(name) {
                rig.set_env(name, value);
            }
        }
        rig.prepend_path(&bin);
        rig.set_env("HOME", rig.home());
        rig.set_env("XDG_CONFIG_HOME", rig.path("~/.config"));
        rig.set_env("XDG_STATE_HOME", rig.path("~/.local/state"));
        for (name, value) in [("LANG", "C.UTF-8"), ("USER", "tester"), ("SHELL", "/bin/bash")] {
            rig.set_env(name, value);
        }
        rig.write("~/.gitconfig", GIT_CONFIG);
        rig
    }

    /// The folder above the home folder, for what belongs to no user.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    pub fn repo(&self) -> PathBuf {
        self.home().join("project")
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        match path.as_ref().strip_prefix("~") {
            Ok(rest) => self.home().join(rest),
            Err(_) => self.repo().join(path),
        }
    }

    /// Sets a variable for every later command.
    pub fn set_env(&self, name: &str, value: impl Into<OsString>) {
        self.env.lock().insert(name.into(), value.into());
    }

    pub fn unset_env(&self, name: &str) {
        self.env.lock().remove(name);
    }

    pub fn prepend_path(&self, folder: &Path) {
        let mut env = self.env.lock();
        let path = env.entry("PATH".into()).or_default();
        let folders = [folder.to_owned()].into_iter().chain(env::split_paths(path));
        *path = env::join_paths(folders).unwrap();
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable file.
    pub fn write_program(&self, path: impl AsRef<Path>, content: &str) -> PathBuf {
        let path = self.path(path);
        // Were it open here, another test's fork could inherit it and make it "busy" to execute.
        let mut install = self.command("install");
        install.args(["-D", "-m755", "/dev/stdin"]).arg(&path).run_with(content).succeeds();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn user_policy(&self, text: &str) {
        self.write("~/.config/toprope/policy.toml", text);
    }

    pub fn project_policy(&self, text: &str) {
        self.write(".toprope/policy.toml", text);
    }

    /// A command that starts in the repository, with this machine's environment only. See [`Run`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.lock().iter()).current_dir(self.repo());
        command
    }

    /// Runs git, which must succeed, and gives its output without the last line feed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.command("git").args(args).run().succeeds().stdout.trim_end().to_owned()
    }

    /// Commits everything.
    #[track_caller]
    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
    }

    pub fn toprope_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    #[track_caller]
    pub fn toprope(&self, args: &[&str]) -> Outcome {
        self.toprope_command(args).run()
    }

    /// `toprope run FLAGS -- ARGV`
    pub fn run_command(&self, flags: &[&str], argv: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.toprope_command(&["run"]);
        command.args(flags).arg("--").args(argv);
        command
    }

    /// Runs a bash script in a new session.
    #[track_caller]
    pub fn roped(&self, flags: &[&str], script: &str) -> Outcome {
        self.start_roped(flags, script).finish()
    }

    pub fn start_roped(&self, flags: &[&str], script: &str) -> Running {
        self.run_command(flags, &["bash", "-c", script]).start()
    }

    /// Runs a bash script without toprope.
    #[track_caller]
    pub fn bare(&self, script: &str) -> Outcome {
        self.command("bash").args(["-c", script]).run()
    }

    /// Starts `toprope ui`. Gives it, and the address that its pages are under, with no closing slash.
    #[track_caller]
    pub fn console(&self) -> (Running, String) {
        let mut console = self.toprope_command(&["ui", "--port", "0"]).start();
        let url = console.wait_for("its address", |it| {
            Some(it.stdout().split_once('\n')?.0.replace("?token=", ""))
        });
        (console, url)
    }

    /// The objects that `toprope ARGS --json` lists.
    #[track_caller]
    pub fn list(&self, args: &[&str]) -> Vec<Value> {
        self.toprope_command(args).arg("--json").run().succeeds().json_lines()
    }

    /// The audit's events of one kind.
    #[track_caller]
    pub fn audit(&self, kind: &str) -> Vec<Value> {
        self.list(&["audit"]).into_iter().filter(|event| event["kind"] == kind).collect()
    }

    /// Waits for an open question, for as long as `session` runs.
    #[track_caller]
    pub fn question(&self, session: &mut Running) -> Value {
        session.wait_for("a question", |_| self.list(&["pending"]).into_iter().next())
    }

    /// Waits for a question, answers it with a command such as `["approve", "--session"]`, and gives it.
    #[track_caller]
    pub fn answer(&self, session: &mut Running, command: &[&str]) -> Value {
        let question = self.question(session);
        self.toprope_command(command).arg(question["id"].as_str().unwrap()).run().succeeds();
        question
    }
}
