//! The crate by itself, on a scratch home and on hook inputs written here.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod hooks;
mod install;
mod launch;
mod recognise;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use toprope_harness::Host;

/// A home folder with a project in it.
struct Machine {
    root: TempDir,
    host: Host,
}

impl Machine {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let project = home.join("project");
        fs::create_dir_all(&project).unwrap();
        let host = Host { home, env: Default::default(), cwd: project.clone(), project };
        Self { root, host }
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.host.env.insert(name.into(), value.into());
        self
    }

    /// `path` starts at the home folder.
    fn write(&self, path: &str, content: impl ToString) -> PathBuf {
        let path = self.host.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content.to_string()).unwrap();
        path
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.host.home.join(path)).unwrap()
    }
}

fn words(line: &str) -> Vec<OsString> {
    shlex::split(line).unwrap().into_iter().map(Into::into).collect()
}
