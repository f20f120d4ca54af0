//! `doctor`.

use toprope_testkit::{HttpServer, Outcome, Rig, Run, StatusCode, Value, json};

use crate::rig;

#[track_caller]
pub fn checkup(outcome: &Outcome, check: &str) -> Value {
    outcome.json_lines().into_iter().find(|checkup| checkup["check"] == check).unwrap()
}

#[track_caller]
fn assert_found(outcome: &Outcome, check: &str, status: &str, detail: &str) {
    let found = checkup(outcome, check);
    assert!(
        found["status"] == status && found["detail"].as_str().unwrap().contains(detail),
        "{found}"
    );
    assert_eq!(found["fix"] == "", status == "ok", "{found}");
}

#[test]
fn doctor_names_what_a_bare_agent_would_get_and_shows_no_value() {
    let rig = rig();
    let doctor = || rig.toprope(&["doctor", "--json", "--offline"]);
    let clean = doctor();
    for check in ["sandbox", "ssh keys", "secrets", "lockfiles", "instructions", "portable rules"] {
        assert_found(clean.succeeds(), check, "ok", "");
    }
    assert_found(&clean, "blocks", "unverified", "not been verified");
    assert_found(&clean, "branch protection", "unverified", "--offline");

    rig.write("~/.ssh/work", "-----BEGIN OPENSSH PRIVATE KEY-----\ncanary-value");
    rig.write("~/.aws/credentials", "canary-value");
    rig.write(".env.production", "KEY=canary-value");
    rig.set_env("DATABASE_URL", "postgres://app:canary-value@localhost/app");
    rig.write("package.json", "{}");
    rig.write("AGENTS.md", "# Rules\nNever edit `db/schema.sql`.\nDo not run `git push`.");
    let settings = json!({"permissions": {"defaultMode": "plan", "allow": ["Bash(git commit:*)"], "deny": ["Bash(make reset:*)"]}});
    rig.write("~/.claude/settings.json", settings.to_string());
    let exposed = doctor();
    exposed.succeeds().lacks("canary-value").lacks("shell git push");
    assert_found(&exposed, "ssh keys", "warning", "~/.ssh/work");
    assert_found(
        &exposed,
        "secrets",
        "warning",
        ".env.production (production), $DATABASE_URL, ~/.aws",
    );
    assert_found(&exposed, "lockfiles", "warning", "Node");
    assert_found(&exposed, "plan mode", "warning", "Claude Code plans with `git commit *` allowed");
    assert_found(&exposed, "instructions", "warning", "edit db/schema.sql (AGENTS.md:2)");
    assert_found(&exposed, "portable rules", "warning", "shell make reset *");

    rig.project_policy("protected = ['db/']\nforbidden = ['make reset *']");
    rig.write("package-lock.json", "{}");
    let fixed = doctor();
    for check in ["lockfiles", "instructions", "portable rules"] {
        assert_found(&fixed, check, "ok", "");
    }

    rig.project_policy("protcted = []");
    rig.toprope(&["doctor", "--offline"]).exits(1).stdout_has("fix: did you mean `protected`?");
}

#[test]
fn doctor_reports_token_scopes_and_branch_protection() {
    let rig = rig();
    let github = HttpServer::start(|request| {
        let body = match request.path.as_str() {
            "/repos/acme/open" | "/repos/acme/guarded" => {
                json!({"default_branch": "trunk", "permissions": {"push": true}})
            }
            path => json!({"protected": path == "/repos/acme/guarded/branches/trunk"}),
        };
        let status =
            if request.path.contains("gone") { StatusCode::NOT_FOUND } else { StatusCode::OK };
        (status, [("x-oauth-scopes", "delete_repo, read:org, repo")], body.to_string())
    });
    let internet = rig.internet();
    internet.host("api.github.com", github.port());
    rig.set_env("GH_TOKEN", "canary-value");
    let doctor = |name: &str| {
        rig.git(&["config", "remote.origin.url", &format!("https://github.com/acme/{name}.git")]);
        rig.toprope(&["doctor", "--json"])
    };

    let open = doctor("open");
    assert_found(open.lacks("canary-value"), "token scopes", "warning", "delete_repo, repo");
    assert_found(&open, "branch protection", "warning", "`trunk` takes direct pushes");
    assert_found(&open, "one identity", "warning", "without a second person");
    let guarded = doctor("guarded");
    assert_found(&guarded, "branch protection", "ok", "trunk");
    assert_found(&guarded, "one identity", "ok", "");
    assert_found(&doctor("gone"), "branch protection", "unverified", "404");
    assert!(github.requests().iter().all(|request| request.method == "GET"));
}

/// Runs a script as root of private user and mount namespaces.
fn in_namespaces(rig: &Rig, script: &str) -> Outcome {
    rig.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", script]).run()
}

#[test]
fn doctor_gives_the_fix_for_refused_namespaces() {
    let outcome = in_namespaces(
        &rig(),
        "echo 0 > /proc/sys/user/max_user_namespaces; toprope doctor --json --offline",
    );
    assert_found(outcome.exits(1), "sandbox", "failed", "refuses user namespaces");
    outcome.stdout_has("sysctl -w user.max_user_namespaces=");
}

#[test]
fn doctor_installs_the_apparmor_profile_only_where_it_is_needed() {
    let rig = rig();
    rig.write_program("~/bin/apparmor_parser", "#!/bin/sh\ncp \"$2\" ~/loaded\n");
    rig.prepend_path(&rig.path("~/bin"));
    let fix = |restricted: u8| {
        let system =
            "mount -t tmpfs none /etc; mkdir /etc/apparmor.d; mount -t tmpfs none /proc/sys/kernel";
        let setting =
            format!("echo {restricted} > /proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        in_namespaces(&rig, &format!("{system}; {setting}; toprope doctor --fix --offline"))
    };
    fix(0).stderr_has("--security-opt seccomp=unconfined");
    assert!(!rig.exists("~/loaded"));
    fix(1).succeeds();
    let program = rig.binary().canonicalize().unwrap();
    assert!(
        rig.read("~/loaded")
            .contains(&format!("\"{}\" flags=(unconfined) {{\n  userns,", program.display()))
    );
}
