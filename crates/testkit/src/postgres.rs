//! A real PostgreSQL server of the test's own, on a Unix socket.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::{Rig, Run, Running, wait_until};

pub struct Postgres {
    running: Option<Running>,
    rig: Rig,
}

impl Postgres {
    pub fn start() -> Self {
        let rig = Rig::without_repository("/bin/false");
        let options =
            ["--no-sync", "--auth=trust", "--username=toprope", "--encoding=UTF8", "data"];
        rig.command(program("initdb")).args(options).run().succeeds();
        let mut postgres = Self { running: None, rig };
        postgres.restart();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://toprope@/postgres?host={}", self.rig.root().display())
    }

    /// Ends it at once, with no checkpoint, so that it has to recover from its log.
    pub fn crash(&mut self) {
        let mut running = self.running.take().unwrap();
        running.signal(Signal::QUIT.as_raw());
        wait_until("PostgreSQL to end", || running.has_ended());
    }

    pub fn restart(&mut self) {
        let mut server = self.rig.command(program("postgres"));
        // Recovery would otherwise sync every file of the new cluster, one by one.
        server.args([
            "-D",
            "data",
            "-c",
            "listen_addresses=",
            "-c",
            "recovery_init_sync_method=syncfs",
            "-k",
        ]);
        let mut running = server.arg(self.rig.root()).start();
        running.wait_for_output("ready to accept connections");
        self.running = Some(running);
    }

    /// A row a line, with `|` between its columns.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        let mut psql = self.rig.command(program("psql"));
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url(), "-c", sql])
            .run()
            .succeeds()
            .stdout
            .trim_end()
            .into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.running.as_mut().is_some_and(|running| !running.has_ended()) {
            self.crash();
        }
    }
}

/// Only `initdb` need be on `PATH`, as a link.
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let initdb = std::env::split_paths(&path)
        .find_map(|folder| fs::canonicalize(folder.join("initdb")).ok());
    let Some(folder) = initdb.as_deref().and_then(Path::parent) else {
        panic!("PostgreSQL is missing\nhelp: run `scripts/install-test-tools`")
    };
    folder.join(name)
}
