//! A bare repository as a remote: by its path, behind `git http-backend`, or behind sshd.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use axum::http::{HeaderMap, HeaderName, StatusCode};

use crate::{HttpServer, Received, Rig, Run};

/// The only password that the web server takes, for the user `tester`.
pub const GIT_PASSWORD: &str = "host-git-password";
const GIT_LOGIN: &str = "Basic dGVzdGVyOmhvc3QtZ2l0LXBhc3N3b3Jk";

/// `acme/shop.git`, outside the home folder.
pub struct Upstream<'a> {
    rig: &'a Rig,
    pub path: PathBuf,
}

impl Rig {
    /// Makes an upstream that has `main`, and adds it by its path as `origin`.
    pub fn upstream(&self) -> Upstream<'_> {
        let path = self.root().join("served/acme/shop.git");
        let name = path.to_str().unwrap();
        self.git(&["init", "--quiet", "--bare", "--template=", name]);
        self.git(&["remote", "add", "origin", name]);
        self.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);
        Upstream { rig: self, path }
    }

    /// Starts sshd for the current user, with a key that only the host has.
    pub fn sshd(&self) -> Sshd {
        let folder = self.path("~/.ssh");
        let at = folder.display();
        self.bare("mkdir -p ~/.ssh && for key in id server; do ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/$key; done").succeeds();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = format!(
            "HostKey {at}/server\nAuthorizedKeysFile {at}/id.pub\nStrictModes no\nUsePAM no\nAcceptEnv GIT_PROTOCOL\n"
        );
        let client = format!(
            "Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {at}/id\nIdentitiesOnly yes\nUserKnownHostsFile {at}/known\n"
        );
        self.write(
            "~/.ssh/known",
            format!("[127.0.0.1]:{port} {}", self.read("~/.ssh/server.pub")),
        );
        let program = self.bare("type -P sshd").succeeds().stdout.trim().to_owned();
        let mut sshd = self.command(program);
        sshd.args(["-i", "-f"]).arg(self.write("~/.ssh/sshd_config", server));
        let connections = Arc::new(AtomicUsize::new(0));
        let counted = connections.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                counted.fetch_add(1, Ordering::SeqCst);
                let socket = OwnedFd::from(socket);
                let mut child =
                    sshd.stdin(socket.try_clone().unwrap()).stdout(socket).spawn().unwrap();
                sshd.stdin(Stdio::null()).stdout(Stdio::null());
                thread::spawn(move || child.wait());
            }
        });
        Sshd {
            ssh: format!("ssh -F {}", self.write("~/.ssh/config", client).display()),
            connections,
        }
    }
}

pub struct Sshd {
    /// The command that reaches it as `box`. ssh finds its own settings by the password file, not by `HOME`.
    pub ssh: String,
    connections: Arc<AtomicUsize>,
}

impl Sshd {
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

impl Upstream<'_> {
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.rig.git(&[&["--git-dir", self.path.to_str().unwrap()], args].concat())
    }

    /// Each ref and the subject that it points to, as `refs/heads/main Start`.
    pub fn refs(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname) %(subject)"])
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Someone else's commit on `branch`, which the user has not fetched.
    pub fn advance(&self, branch: &str, subject: &str) {
        let commit =
            self.git(&["commit-tree", "-p", branch, "-m", subject, &format!("{branch}^{{tree}}")]);
        self.git(&["update-ref", &format!("refs/heads/{branch}"), &commit]);
    }

    /// Moves `origin` behind sshd.
    pub fn over_ssh(&self) -> Sshd {
        let sshd = self.rig.sshd();
        self.rig.git(&["config", "--global", "core.sshCommand", &sshd.ssh]);
        self.rig.git(&["remote", "set-url", "origin", &format!("box:{}", self.path.display())]);
        sshd
    }

    /// Moves `origin` to `https://HOST/acme/shop.git`, whose password is in the user's credential store.
    pub fn over_https(&self, internet: &crate::Internet, host: &str) -> HttpServer {
        let root = self.rig.root().join("served");
        let server = HttpServer::start(move |request| match request.header("authorization") {
            Some(GIT_LOGIN) => backend(Command::new("git").env("GIT_PROJECT_ROOT", &root), request),
            _ => (
                StatusCode::UNAUTHORIZED,
                headers("WWW-Authenticate: Basic realm=\"git\""),
                Vec::new(),
            ),
        });
        internet.host(host, server.port());
        self.rig.write("~/.git-credentials", format!("https://tester:{GIT_PASSWORD}@{host}\n"));
        self.rig
            .command("git")
            .args(["config", "--global", "credential.helper", "store"])
            .run()
            .succeeds();
        self.rig.git(&["remote", "set-url", "origin", &format!("https://{host}/acme/shop.git")]);
        server
    }
}

/// Runs `git http-backend` as CGI.
fn backend(git: &mut Command, request: &Received) -> (StatusCode, HeaderMap, Vec<u8>) {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let path = &path[path.find("/acme").unwrap_or(0)..];
    git.arg("http-backend").envs([
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("REQUEST_METHOD", request.method.as_str()),
    ]);
    git.envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REMOTE_USER", "tester")]);
    for (variable, header) in [
        ("CONTENT_TYPE", "content-type"),
        ("HTTP_CONTENT_ENCODING", "content-encoding"),
        ("GIT_PROTOCOL", "git-protocol"),
    ] {
        git.env(variable, request.header(header).unwrap_or_default());
    }
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, body) = (child.stdin.take().unwrap(), request.body.clone());
    thread::spawn(move || input.write_all(&body));
    let output = child.wait_with_output().unwrap().stdout;
    let (head, body) =
        output.split_at(output.windows(4).position(|end| end == b"\r\n\r\n").unwrap());
    let head = headers(str::from_utf8(head).unwrap());
    let status = head
        .get("status")
        .map_or(StatusCode::OK, |line| StatusCode::from_bytes(&line.as_bytes()[..3]).unwrap());
    (status, head, body[4..].to_vec())
}

fn headers(lines: &str) -> HeaderMap {
    let pairs = lines.lines().filter_map(|line| line.split_once(": "));
    pairs
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
        .collect()
}
