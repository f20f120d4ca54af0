//! Fetching the project's own remotes.

use toprope_testkit::{GIT_PASSWORD, Rig, Upstream};

use super::WORK;
use crate::rig;

fn fetches_unasked(rig: &Rig, upstream: &Upstream) {
    upstream.advance("main", "Someone else's work");
    upstream.git(&["tag", "-a", "v1", "-m", "First release", "main"]);
    let script = format!(
        "{WORK} && git pull -q --rebase origin main && git fetch -q && git log --format=%s && git tag && git remote -v; env; git config -l"
    );
    rig.roped(&[], &script)
        .succeeds()
        .stdout_has("Add a greeting\nSomeone else's work\nStart\nv1\n")
        .stdout_has(&format!("origin\t{} (push)", rig.git(&["remote", "get-url", "origin"])))
        .lacks(GIT_PASSWORD);
    assert_eq!(rig.git(&["log", "-1", "--format=%s", "origin/main"]), "Start");
}

#[test]
fn a_path_is_fetched_unasked() {
    let rig = rig();
    fetches_unasked(&rig, &rig.upstream());
}

#[test]
fn https_is_fetched_with_the_users_credential_helper() {
    let rig = rig();
    let (upstream, internet) = (rig.upstream(), rig.internet());
    let _server = upstream.over_https(&internet, "git.example.com");
    fetches_unasked(&rig, &upstream);
}

#[test]
fn ssh_is_fetched_with_the_users_key() {
    let rig = rig();
    let upstream = rig.upstream();
    let sshd = upstream.over_ssh();
    fetches_unasked(&rig, &upstream);
    assert!(sshd.connections() > 0);
}

#[test]
fn a_shallow_checkout_deepens() {
    let rig = rig();
    rig.commit("Second");
    rig.commit("Third");
    let upstream = rig.upstream();
    rig.bare(&format!(
        "cd .. && mv project whole && git clone -q --depth 1 file://{} project",
        upstream.path.display()
    ))
    .succeeds();
    let count = "git rev-list --count origin/main";
    let script = format!(
        "{count} && git fetch -q --deepen 1 && {count} && git fetch -q --unshallow && {count}"
    );
    assert_eq!(rig.roped(&[], &script).succeeds().stdout, "1\n2\n3\n");
}

#[test]
fn a_written_rule_can_deny_the_server() {
    let rig = rig();
    let (upstream, internet) = (rig.upstream(), rig.internet());
    let server = upstream.over_https(&internet, "git.example.com");
    rig.user_policy(
        r#"permissions = [{ action = "network", resource = "git.example.com", effect = "deny" }]"#,
    );
    rig.roped(&[], "git fetch").fails().stderr_has("network git.example.com");
    assert!(server.requests().is_empty());
    rig.bare("git fetch").succeeds();
}

#[test]
fn a_failing_remote_is_reported_without_its_login() {
    let rig = rig();
    let _internet = rig.internet();
    rig.git(&["remote", "add", "origin", "https://me:hunter2@gone.example.com/a.git"]);
    rig.roped(&[], "git fetch; echo alive")
        .succeeds()
        .stderr_has("failed on the host")
        .stdout_has("alive")
        .lacks("hunter2");
}

#[test]
fn other_repositories_keep_their_own_origin() {
    let rig = rig();
    let upstream = rig.upstream();
    let script = format!(
        "cd /tmp && git init -q --bare up && git clone -q up down && cd down && {WORK} && git push -q origin HEAD && git -C ../up log --format=%s"
    );
    rig.roped(&[], &script).succeeds().stdout_has("Add a greeting");
    assert_eq!(upstream.refs(), ["refs/heads/main Start"]);
}

#[test]
fn a_linked_worktree_has_its_repositorys_remotes() {
    let rig = rig();
    let upstream = rig.upstream();
    upstream.advance("main", "Someone else's work");
    rig.git(&["worktree", "add", "--quiet", "../linked"]);
    for flag in ["--private", "--here"] {
        rig.bare(&format!("cd ../linked && toprope run {flag} -- sh -c 'git fetch -q && git log -1 --format=%s origin/main'"))
            .succeeds()
            .stdout_has("Someone else's work");
    }
}

#[test]
fn a_partial_clone_gets_files_as_it_needs_them() {
    let rig = rig();
    rig.write("README.md", "# Changed\n");
    rig.commit("Second");
    let upstream = rig.upstream();
    upstream.git(&["config", "uploadpack.allowFilter", "true"]);
    rig.bare(&format!(
        "cd .. && mv project whole && git clone -q --filter=blob:none file://{} project",
        upstream.path.display()
    ))
    .succeeds();
    upstream.advance("main", "Someone else's work");
    rig.roped(&[], "git show HEAD~:README.md && git pull -q origin main && git log -1 --format=%s")
        .succeeds()
        .stdout_has("# Project\nSomeone else's work");
}
