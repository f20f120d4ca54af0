//! What the user's GitHub identity may do, as their own `gh` reports it. Only reads are sent.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use toprope_harness::Host;

use super::{Checkup, Status};

const PATIENCE: Duration = Duration::from_secs(20);
const WIDE_SCOPES: [&str; 5] = ["admin:", "delete_repo", "delete:", "workflow", "write:packages"];
/// Files in the home folder with which something can be deployed or published.
const DEPLOYERS: [&str; 6] = [
    ".kube/config",
    ".aws/credentials",
    ".config/gcloud",
    ".azure",
    ".fly/config.yml",
    ".cargo/credentials.toml",
];
const CHECKS: [&str; 3] = ["token scopes", "branch protection", "one identity"];

struct Reply {
    scopes: Option<String>,
    body: Value,
}

pub fn examine(host: &Host, online: bool) -> [Checkup; 3] {
    let [scopes, protection, identity] = CHECKS;
    let repository =
        if online { ask(host, "repos/{owner}/{repo}") } else { Err("--offline was given".into()) };
    let repository = match repository {
        Ok(repository) => repository,
        Err(why) => {
            let fix = "run `toprope doctor` in a checkout of a GitHub repository, with `gh` logged in; or check this by hand";
            return CHECKS.map(|check| Checkup::new(check, Status::Unverified, &why, fix));
        }
    };
    let scopes = match repository.scopes.as_deref() {
        None => Checkup::new(
            scopes,
            Status::Unverified,
            "this kind of token does not list its scopes",
            "review it in GitHub's settings",
        ),
        Some(all) => {
            let wide = all.split(", ").filter(|scope| {
                *scope == "repo" || WIDE_SCOPES.iter().any(|wide| scope.starts_with(wide))
            });
            let fix = "give agents a fine-grained token for this repository alone, through `[[credentials]]`";
            Checkup::of(
                scopes,
                &wide.map(String::from).collect::<Vec<_>>(),
                ["`gh` holds, for all your repositories", fix, all],
            )
        }
    };
    let name = repository.body["default_branch"].as_str().unwrap_or("main");
    let is_protected = ask(host, &format!("repos/{{owner}}/{{repo}}/branches/{name}"))
        .map(|branch| branch.body["protected"] == true);
    let fix = "require a reviewed pull request for it, in the repository's settings";
    let protection = match &is_protected {
        Ok(true) => Checkup::ok(protection, format!("`{name}` is protected")),
        Ok(false) => {
            Checkup::new(protection, Status::Warning, format!("`{name}` takes direct pushes"), fix)
        }
        Err(why) => Checkup::new(protection, Status::Unverified, why, fix),
    };
    let may = |what: &str| repository.body["permissions"][what] == true;
    let identity = if may("push") && (may("admin") || is_protected == Ok(false)) {
        let deployers = DEPLOYERS
            .iter()
            .filter(|name| host.home.join(name).exists())
            .map(|name| format!("~/{name}"));
        let deploys = deployers
            .reduce(|all, name| format!("{all}, {name}"))
            .map(|all| format!(", and deploy with {all}"));
        let detail = format!(
            "your identity can write and merge without a second person{}",
            deploys.unwrap_or_default()
        );
        Checkup::new(
            identity,
            Status::Warning,
            detail,
            "let agents open pull requests only (`toprope pr`), and deploy from CI",
        )
    } else if is_protected.is_err() && may("push") {
        Checkup::new(
            identity,
            Status::Unverified,
            "your identity can write, and the branch's protection is unknown",
            fix,
        )
    } else {
        Checkup::ok(
            identity,
            "your identity is no admin, and cannot push past the branch's protection",
        )
    };
    [scopes, protection, identity]
}

fn ask(host: &Host, path: &str) -> Result<Reply, String> {
    let mut gh = toprope_core::programs::command("gh");
    gh.args(["api", "--include", path])
        .current_dir(&host.project)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = gh.spawn().map_err(|_| "`gh` is not installed")?;
    let (stdout, (sender, receiver)) = (child.stdout.take(), mpsc::channel());
    std::thread::spawn(move || {
        let mut text = String::new();
        let _ = sender.send(
            stdout.map(|stdout| stdout.take(1 << 20).read_to_string(&mut text)).map(|_| text),
        );
    });
    let text = receiver.recv_timeout(PATIENCE);
    let _ = (child.kill(), child.wait());
    let text =
        text.map_err(|_| "GitHub did not answer in time")?.unwrap_or_default().replace('\r', "");
    let (head, body) = text
        .split_once("\n\n")
        .ok_or("`gh` has no login or no connection, or this is not a GitHub repository")?;
    if head.split_whitespace().nth(1) != Some("200") {
        return Err(format!("GitHub answered {}", head.lines().next().unwrap_or_default()));
    }
    let scopes = head
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.eq_ignore_ascii_case("x-oauth-scopes"));
    let body = serde_json::from_str(body).map_err(|_| "GitHub's answer could not be read")?;
    Ok(Reply { scopes: scopes.map(|(_, scopes)| scopes.trim().into()), body })
}
