//! A team server's surroundings: its database, its sign-in provider and its instances.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::{Postgres, Provider, Rig, Run, Running, Visitor, json};

/// The groups `viewers`, `approvers` and `admins` have those roles.
pub struct Organisation {
    pub database: Postgres,
    pub provider: Provider,
    /// The machine that the servers run on.
    pub host: Rig,
}

/// One `toprope serve`, which is killed on drop.
pub struct Instance {
    pub url: String,
    pub process: Running,
}

impl Organisation {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let (database, host) = (Postgres::start(), Rig::without_repository(binary));
        host.set_env("TOPROPE_DATABASE_URL", database.url());
        host.set_env("TOPROPE_OIDC_CLIENT_SECRET", Provider::CLIENT_SECRET);
        Self { database, provider: Provider::start(), host }
    }

    /// Each instance has a loopback address of its own, so that its port is still free after a kill.
    pub fn serve(&self) -> Instance {
        static NEXT: AtomicU8 = AtomicU8::new(1);
        self.serve_at(&format!("http://127.8.0.{}:0", NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn serve_at(&self, url: &str) -> Instance {
        let mut command =
            self.host.toprope_command(&["serve", "--listen", url.trim_start_matches("http://")]);
        command.args([
            "--oidc-issuer",
            &self.provider.url(),
            "--oidc-client-id",
            Provider::CLIENT_ID,
        ]);
        let mut process =
            command.args(["--viewer=viewers", "--approver=approvers", "--admin=admins"]).start();
        let url = process.wait_for("the server's address", |it| {
            Some(it.stdout().split_once('\n')?.0.to_owned())
        });
        Instance { url, process }
    }

    /// Gives the version's number.
    #[track_caller]
    pub fn publish(&self, flags: &[&str], policy: &str) -> String {
        self.host.write("baseline.toml", policy);
        let mut command = self.host.toprope_command(&["serve", "publish", "baseline.toml"]);
        command.args(flags).run().succeeds().stdout.trim().into()
    }

    #[track_caller]
    pub fn invite(&self, owner: &str, team: &str) -> String {
        self.host
            .toprope(&["serve", "invite", owner, "--team", team])
            .succeeds()
            .stdout
            .trim()
            .into()
    }

    /// A new machine that has joined.
    #[track_caller]
    pub fn machine(&self, server: &Instance, owner: &str, team: &str) -> Rig {
        let rig = Rig::new(self.host.binary());
        rig.toprope(&["join", &server.url, &self.invite(owner, team), "--name", "laptop"])
            .succeeds();
        rig
    }

    #[track_caller]
    pub fn sign_in(&self, server: &Instance, email: &str, group: &str) -> Visitor {
        self.provider.next(json!({"email": email, "groups": [group]}));
        let visitor = Visitor::default();
        let (status, page) = visitor.get(&server.url);
        assert_eq!(status, 200, "{page}");
        visitor
    }
}
