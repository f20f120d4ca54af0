use toprope_workspace::Look;

use crate::project::{EVERYTHING, Project, REFTABLE};

const START: &str = "seq 20 > a; seq 20 > b; mkdir d; echo 1 > d/f; echo out > .gitignore; git add .; git commit -qm one";
const OUTCOME: &str = "git log --format='%s %an'; git status --porcelain; git ls-files -s; git fsck --no-dangling
    find . -name .git -prune -o -name out -o ! -type d -printf '%p %y %m %l\\n' | sort; cat a b 2>&1 || true";

/// Landing must give what the same commands give when all are run in one checkout.
fn lands_as_if_done_there(before: &str, agent: &str, user: &str) {
    let (project, reference) = (
        Project::new(&format!("{START}\n{before}")),
        Project::new(&format!("{START}\n{before}\n{user}\n{agent}")),
    );
    let session = project.session("s");
    session.sh(agent);
    project.sh(user);
    session.land().unwrap();
    assert_eq!(project.sh(OUTCOME), reference.sh(OUTCOME));
    assert!(!session.workspace.has_unlanded_work().unwrap());
    assert_eq!(project.sh("ls -A . .git | grep -e toprope -e lock || true"), "");
}

#[test]
fn commits_staged_and_unstaged_changes_land_as_they_were() {
    let agent = "sed -i 1d a; git commit -qam two; echo x >> a; git add a; echo y >> a; rm b; echo 1 > new; chmod +x new; ln -s a link";
    lands_as_if_done_there("", agent, "");
}

#[test]
fn the_users_own_work_before_and_since_is_kept() {
    let user = "sed -i 20d a; git commit -qm users a; echo staged > u; git add u; sed -i 20d b";
    lands_as_if_done_there(
        "echo dirty >> d/f; echo 1 > untracked",
        "sed -i 1d a; git commit -qm agents a; sed -i 1d b",
        user,
    );
}

#[test]
fn a_file_and_a_folder_can_change_places() {
    lands_as_if_done_there(
        "",
        "rm -r d b; echo 1 > d; mkdir -p b/c; echo 1 > b/c/e; git add -A; git commit -qm swap",
        "",
    );
}

#[test]
fn an_agent_may_commit_what_the_user_left_uncommitted() {
    lands_as_if_done_there(
        "echo dirty >> a; git add a; echo more >> a",
        "echo 1 >> b; git commit -qam all",
        "",
    );
}

#[test]
fn converted_line_endings_come_through_raw() {
    let before = "echo '* text eol=crlf' > .gitattributes; git add .; git commit -qm crlf; rm a; git checkout -q a";
    lands_as_if_done_there(
        before,
        "sed -i 1d a; git commit -qam two; printf 'x\\r\\n' >> a",
        "sed -i 10d a; git commit -qam users",
    );
}

#[test]
fn the_first_commit_of_a_repository_lands() {
    let project = Project::new("echo 1 > a");
    let session = project.session("s");
    session.sh("echo 2 > b; git add .; git commit -qm first");
    session.land().unwrap();
    assert_eq!(project.sh("git log --format=%s main; git status --porcelain; ls"), "first\na\nb\n");
}

#[test]
fn landing_again_brings_only_what_is_new() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh("sed -i 1d a; git commit -qam first; echo 1 > loose");
    project.sh("echo u >> b; git commit -qam users");
    session.land().unwrap();
    project.sh("rm loose");
    session.sh("sed -i 1d a; git commit -qam second");
    let landed = session.land().unwrap();
    assert_eq!((landed.commits, landed.files), (1, 1));
    assert_eq!(
        project.sh("git log --format=%s; git status --porcelain"),
        "second\nfirst\nusers\none\n"
    );
}

#[test]
fn a_conflict_changes_nothing_and_a_sync_lets_the_agent_resolve_it() {
    for commit in ["true", "git commit -qam change"] {
        let project = Project::new(START);
        let session = project.session("s");
        session.sh(&format!("sed -i 1s/1/agent/ a; echo 1 > new; {commit}"));
        project.sh(&format!("sed -i 1s/1/user/ a; echo u >> b; {commit}"));
        let before = project.sh(EVERYTHING);
        assert!(session.land().unwrap_err().contains("conflicts with yours in `a`"));
        assert_eq!(project.sh(EVERYTHING), before);

        assert_eq!(session.workspace.sync().unwrap().conflicts, ["a"]);
        assert_eq!(
            session.sh("head -5 a; tail -1 b"),
            "<<<<<<< session\nagent\n=======\nuser\n>>>>>>> checkout\nu\n"
        );
        assert!(session.land().unwrap_err().contains("is not resolved"));
        session.sh(&format!("sed -i 1,5cboth a; {commit}"));
        session.land().unwrap();
        let status = if commit == "true" { " M a\n M b\n?? new\n" } else { "?? new\n" };
        assert_eq!(
            project.sh("head -1 a; git status --porcelain; git fsck --no-dangling"),
            format!("both\n{status}")
        );
    }
}

#[test]
fn a_rollback_past_a_sync_does_not_undo_the_users_work() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh("sed -i 1d a");
    project.sh("echo u >> b; git commit -qam users");
    let synced = session.workspace.sync().unwrap();
    let changed = session.workspace.changes_since(None, Look::Exact).unwrap();
    assert_eq!(
        changed.iter().map(|change| change.path.to_str().unwrap()).collect::<Vec<_>>(),
        ["a"]
    );
    session.workspace.rollback(&synced.undo).unwrap();
    session.land().unwrap();
    assert_eq!(
        project.sh("git log --format=%s; git status --porcelain; tail -1 b"),
        "users\none\n M a\nu\n"
    );
}

#[test]
fn what_would_lose_or_misplace_work_is_refused() {
    let cases = [
        ("echo 1 >> a", "git switch -qc other", "now on other"),
        ("git commit -q --amend -m rewritten", "", "rewrote or dropped"),
        ("echo 1 >> a; git commit -qam two", "touch .git/index.lock", "another git command"),
        ("echo 1 > d/new", "rm -r d; ln -s /tmp d", "conflicts with yours in `d/new`"),
        ("rm -r d; echo 1 > d", "echo 1 > d/users", "conflicts with yours in `d`"),
    ];
    for (agent, user, why) in cases {
        let project = Project::new(START);
        let session = project.session("s");
        session.sh(agent);
        let before = project.sh(&format!("{user}\n{EVERYTHING}"));
        let error = session.land().unwrap_err();
        assert!(error.contains(why) && error.contains("\nhelp: "), "{error}");
        assert_eq!(project.sh(EVERYTHING), before);
    }
}

#[test]
fn the_users_secret_is_never_overwritten() {
    let project = Project::new(&format!("{START}; echo real > .env"));
    let session = project.session("s");
    session.sh("echo fake > .env");
    assert!(session.land().unwrap().remarks[0].contains(".env"));
    assert_eq!(project.sh("cat .env"), "real\n");
}

#[test]
fn a_tree_that_writes_into_the_git_directory_never_leaves() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh(
        "inner=$(printf '100644 blob %s\\tconfig\\n' $(echo x | git hash-object -w --stdin) | git mktree)
         git update-ref HEAD $(git commit-tree -p HEAD -m x $(printf '040000 tree %s\\t.git\\n' $inner | git mktree))",
    );
    let before = project.sh(EVERYTHING);
    assert!(session.land().unwrap_err().contains("hasDotgit"));
    assert_eq!(project.sh(EVERYTHING), before);
}

#[test]
fn work_on_another_branch_or_in_the_stash_counts_as_unlanded() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh("echo 1 >> a; git stash -q");
    assert!(session.workspace.has_unlanded_work().unwrap());
    assert!(session.land().unwrap().remarks[0].contains("stash"));
}

#[test]
fn the_patch_is_one_that_git_applies() {
    let project = Project::new(START);
    let session = project.session("s");
    let change = "sed -i 3d a; printf 'no\\rend' >> a; rm b; ln -s a b; chmod +x d/f; echo 1 > 'with space'; echo 1 > $'odd\\n\\xff\"'; touch empty";
    session.sh(&format!("{change}; echo 1 > out"));
    let patch = session
        .workspace
        .patch(&session.workspace.changes_since(None, Look::Exact).unwrap())
        .unwrap();
    std::fs::write(project.root.with_file_name("patch"), patch).unwrap();
    project.sh("git apply ../patch");
    assert_eq!(project.sh(OUTCOME), Project::new(&format!("{START}; {change}")).sh(OUTCOME));
}

#[test]
fn the_work_commit_holds_the_sessions_changes_and_not_the_users() {
    let project = Project::new(&format!("{START}; echo mine > notes"));
    let session = project.session("s");
    session.sh("sed -i 1d a; git commit -qam two; rm b; echo 1 > d/new");
    let commit = session.workspace.work_commit("rest").unwrap().unwrap();
    let shown = session
        .workspace
        .clean_repository()
        .unwrap()
        .text(["log", "-2", "--format=%s", "--name-status", &commit])
        .unwrap();
    assert_eq!(shown, "rest\n\nD\tb\nA\td/new\ntwo\n\nM\ta");
    session.workspace.mark_pushed(&commit).unwrap();
    assert!(!session.workspace.has_unlanded_work().unwrap());
}

#[test]
fn sparse_shallow_and_detached_checkouts_take_a_landing() {
    let shapes = [
        "git sparse-checkout set --sparse-index other",
        "git commit -q --allow-empty -m two; git rev-parse HEAD > .git/shallow; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git checkout -q --detach",
    ];
    for shape in shapes {
        lands_as_if_done_there(
            shape,
            "sed -i 1d a; git commit -qam agents; echo 1 > new; git add new",
            "sed -i 1d b; git commit -qam users",
        );
    }
}

#[test]
fn an_agent_cannot_lock_its_work_in() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh("echo 1 > a; git commit -qam two; chmod 0 . $GIT_DIR");
    assert_eq!(session.land().unwrap().commits, 1);
}

#[test]
fn a_reftable_takes_a_landing_but_not_during_a_cherry_pick() {
    let origin = "git update-ref refs/remotes/origin/main HEAD; git remote add origin ../none; git remote set-head origin main";
    let project = Project::new(&format!("{REFTABLE}; {START}; {origin}"));
    let session = project.session("s");
    assert_eq!(session.sh("git rev-parse --abbrev-ref origin/HEAD"), "origin/main\n");
    session.sh("sed -i 1d b; git commit -qam agents");
    project.sh(
        "git switch -qc side; echo 1 > a; git commit -qam side; git switch -q main; echo 2 > a; git commit -qam users
         git cherry-pick side || git add a",
    );
    assert!(session.land().unwrap_err().contains("under way"));
    project.sh("git cherry-pick --abort");
    session.land().unwrap();
    assert_eq!(project.sh("git log --format=%s; git status --porcelain"), "agents\nusers\none\n");
}

/// Only recent versions of git know the second kind.
#[test]
fn a_landing_runs_no_hook_whether_a_file_or_a_setting() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh("sed -i 1d a; git commit -qam two");
    project.sh(
        r#"for event in reference-transaction post-index-change; do
             printf '#!/bin/sh\ntouch %s/../ran\n' $PWD > .git/hooks/$event; chmod +x .git/hooks/$event
             git config --add hook.mine.event $event
           done; git config hook.mine.command $PWD/.git/hooks/$event"#,
    );
    session.land().unwrap();
    project.sh("test ! -e ../ran; git branch other; test -e ../ran");
}

#[test]
fn a_secret_that_only_a_merge_commit_holds_is_found() {
    let project = Project::new(START);
    let session = project.session("s");
    session.sh(&format!(
        "git switch -qc side; sed -i 1d a; git commit -qam side; git switch -q -; git merge -q --no-ff --no-commit side
         echo ghp_{} > clé; git add .; git commit -qm merge; git rm -q clé; git commit -qm tidy",
        "a1".repeat(18)
    ));
    let outgoing = session.workspace.outgoing_at(&session.checkpoint()).unwrap();
    let warnings = session.workspace.findings(&outgoing).unwrap().warnings;
    assert_eq!(warnings, ["`clé` may hold a GitHub token"]);
}
