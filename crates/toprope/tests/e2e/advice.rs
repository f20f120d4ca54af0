//! `doctor`, `init` and `suggest`.

use toprope_testkit::{HttpServer, Outcome, Rig, Run, StatusCode, Value, json};

use crate::rig;

#[track_caller]
fn checkup(outcome: &Outcome, check: &str) -> Value {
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

#[test]
fn init_finds_each_stacks_test_command() {
    let cases: [(&[(&str, &str)], _); 5] = [
        (&[("Cargo.toml", "[workspace]")], Some("cargo test --workspace")),
        (
            &[
                ("package.json", "\u{feff}{\"scripts\": {\"test\": \"vitest run\"}}"),
                ("pnpm-lock.yaml", ""),
            ],
            Some("pnpm test"),
        ),
        (
            &[(
                "package.json",
                r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
            )],
            None,
        ),
        (
            &[("pyproject.toml", "[tool.pytest.ini_options]"), ("uv.lock", "")],
            Some("uv run python -m pytest"),
        ),
        (&[("Makefile", "all:\r\ntest: all\r\n")], Some("make test")),
    ];
    for (files, test) in cases {
        let rig = rig();
        files.iter().for_each(|(name, text)| drop(rig.write(name, text)));
        rig.toprope(&["init", "--no-verify"]).succeeds();
        let policy = rig.read(".toprope/policy.toml");
        assert_eq!(
            policy.lines().find_map(|line| line.strip_prefix("test = \"")?.split('"').next()),
            test
        );
    }
}

#[test]
fn init_writes_a_policy_that_only_restricts_verifies_it_and_overwrites_nothing() {
    let rig = rig();
    rig.write(".github/workflows/ci.yml", "");
    rig.write("compose.yaml", "services:\n  db:\n    ports: ['5432:5432']\n");
    rig.write(".npmrc", "registry=https://user:canary-value@packages.example.com/\n");
    rig.write(
        ".claude/settings.json",
        json!({"permissions": {"allow": ["Bash(git push:*)"], "deny": ["Edit(LICENSE)"]}})
            .to_string(),
    );
    rig.commit("Set up");
    rig.write(".env", "KEY=canary-value");
    let init = rig.toprope(&["init"]);
    init.stdout_has("secrets: .env").stdout_has(" verified").lacks("canary-value");
    let blocks = checkup(&rig.toprope(&["doctor", "--json", "--offline"]), "blocks");
    assert_eq!(blocks["status"], if init.code == 0 { "ok" } else { "warning" });

    let policy = rig.read(".toprope/policy.toml");
    assert!(
        policy.contains("# { action = \"network\", resource = \"localhost:5432\"")
            && policy.contains("GET packages.example.com:443/*")
    );
    assert!(!policy.contains("canary-value") && !rig.exists("AGENTS.md"));
    rig.toprope(&["check", "edit", ".github/workflows/ci.yml"]).exits(3).lacks("not trusted");
    rig.toprope(&["check", "edit", "LICENSE"]).exits(4);
    rig.toprope(&["check", "shell", "git push"]).exits(3);

    rig.project_policy("gates = true");
    rig.toprope(&["init", "--conventions", "--no-verify"]).succeeds().stdout_has("left as it is");
    let page = ["AGENTS.md", "CLAUDE.md"].into_iter().find(|name| rig.exists(name)).unwrap();
    rig.write(page, "Ours.");
    rig.toprope(&["init", "--conventions", "--no-verify"]).succeeds();
    assert_eq!([rig.read(".toprope/policy.toml"), rig.read(page)], ["gates = true", "Ours."]);
}

/// Runs each command in a session of its own, and gives its question that answer.
fn answer_each(rig: &Rig, answers: &[(&str, &[&str])]) {
    for (command, answer) in answers {
        let mut session = rig.start_roped(&["--here", "--ask", "wait"], command);
        rig.answer(&mut session, answer);
        drop(session.finish());
    }
}

#[test]
fn suggest_proposes_a_diff_from_habits_and_applies_nothing() {
    let rig = rig();
    rig.write_program("~/bin/ship", "#!/bin/sh\n");
    rig.prepend_path(&rig.path("~/bin"));
    let policy = "permissions = [\r\n  { action = \"shell\", resource = \"ship *\", effect = \"ask\" }, # ours\r\n]\r\n";
    rig.project_policy(policy);
    rig.toprope(&["suggest"]).succeeds().stdout_has("nothing to suggest");

    let (yes, no): (&[_], &[_]) = (&["approve"], &["deny", "--reason", "releases go through CI"]);
    answer_each(
        &rig,
        &[("ship to staging a", yes), ("ship to staging b", yes), ("ship to staging c", yes)],
    );
    answer_each(&rig, &[("ship to users", no); 3]);
    answer_each(
        &rig,
        &[("ship docs", yes), ("ship docs", yes), ("ship docs", yes), ("ship docs", &["deny"])],
    );
    rig.roped(&["--here"], "ship to staging unasked").fails();

    let suggested = rig.toprope(&["suggest"]);
    suggested
        .succeeds()
        .stdout_has("allow shell ship to staging *: approved 3 times, never refused")
        .stdout_has("deny shell ship to users: refused 3 times")
        .stdout_has("saves 6 of 10 questions")
        .stdout_has("would also have allowed: shell ship to staging unasked")
        .stdout_has("3 times: releases go through CI")
        .lacks("ship docs");
    assert_eq!(rig.read(".toprope/policy.toml"), policy);

    rig.bare("toprope suggest | git apply && toprope trust").succeeds();
    for (command, code) in [("ship to staging d", 0), ("ship to users", 4), ("ship docs", 3)] {
        rig.toprope(&["check", "shell", command]).exits(code);
    }
}

#[test]
fn suggest_finds_allowances_that_no_session_needed() {
    let rig = rig();
    rig.write_program("~/bin/ship", "#!/bin/sh\n");
    rig.prepend_path(&rig.path("~/bin"));
    rig.project_policy(
        r#"permissions = [
          { action = "shell", resource = "ship *", effect = "deny" },
          { action = "shell", resource = "ship docs", effect = "allow" },
          { action = "network", resource = "example.com", effect = "allow" },
          { action = "network", resource = "example.org", effect = "allow" },
        ]"#,
    );
    rig.toprope(&["trust"]).succeeds();
    let (server, internet) = (HttpServer::saying("Hello"), rig.internet());
    internet.host("example.org", server.port());
    rig.roped(&["--here"], "ship docs && curl -fsS https://example.org/").succeeds();
    for _ in 1..10 {
        rig.toprope(&["suggest"]).stdout_has("nothing to suggest");
        rig.roped(&["--here"], "true").succeeds();
    }
    let suggested = rig.toprope(&["suggest"]);
    suggested.stdout_has("remove network example.com").stdout_has("review shell ship docs");
    suggested.lacks("remove network example.org").lacks("remove shell");
}
