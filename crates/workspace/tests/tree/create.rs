use std::path::PathBuf;

use toprope_core::Mount;

use crate::project::{EVERYTHING, Project};

#[test]
fn the_copy_has_the_uncommitted_work_and_its_times_on_a_branch_of_its_own() {
    let project = Project::new(
        "mkdir src; echo 1 > src/a; echo 1 > b; ln -s b link; git add .; git commit -qm one
         echo 2 > b; git add b; echo 3 > b; echo new > c; chmod 750 c; touch -d 2020-01-01 src/a",
    );
    let session = project.session("s");
    let look =
        "git status --porcelain; git log --format=%s; stat -c '%n %a %y' src/a b c; readlink link";
    assert_eq!(session.sh(look), project.sh(look));
    assert_eq!(session.sh("git branch --show-current"), "toprope/s\n");
    assert_eq!(project.sh("git branch"), "* main\n");
    assert!(!session.workspace.has_unlanded_work().unwrap());
    session.sh("echo 2 > src/a");
    assert!(session.workspace.has_unlanded_work().unwrap());
    assert_eq!(project.sh("cat src/a"), "1\n");
}

#[test]
fn git_need_not_read_the_copied_files_again() {
    let project = Project::new(
        "echo 1 > a; touch -d 2020-01-01 a; sleep 0.05; git add a; git commit -qm one",
    );
    assert_eq!(project.session("s").sh("git diff-files --name-only"), "");
}

#[test]
fn secrets_are_left_out_and_named_unless_git_tracks_them() {
    let project = Project::new(
        "mkdir t; echo 1 > t/.env; echo 1 > denied; git add .; git commit -qm one; echo hunter2 > .env
         git remote add origin https://me:hunter2@example.com/r; git config http.extraheader hunter2
         git config remote.origin.proxy me:hunter2@proxy.example; git remote add old ftps://me:hunter2@example.com/r",
    );
    let session = project.session("s");
    assert_eq!(session.workspace.withheld(), [".env", "denied"].map(PathBuf::from));
    assert_eq!(session.sh("find . -type f; git status --porcelain"), "./t/.env\n");
    assert_eq!(
        project.sh(&format!("grep -rl hunter2 {} || true", project.dirs.state.display())),
        ""
    );
    assert!(!session.workspace.has_unlanded_work().unwrap());
}

#[test]
fn the_users_gc_takes_nothing_from_a_session() {
    let project =
        Project::new("echo 1 > a; git add a; git commit -qm one; echo 2 > a; git commit -qam two");
    let session = project.session("s");
    project.sh("git reset -q --hard HEAD~; rm .git/ORIG_HEAD; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(session.sh("git show HEAD:a"), "2\n");
}

#[test]
fn a_large_ignored_folder_is_overlaid_on_a_snapshot_that_sessions_share() {
    let project = Project::new(
        "echo build > .gitignore; mkdir build; (cd build; touch $(seq 600)); echo 1 > build/1",
    );
    let lower = |name| {
        project.session(name).workspace.mounts().unwrap().into_iter().find_map(
            |mount| match mount {
                Mount::Overlay { mut lower, .. } => lower.pop(),
                _ => None,
            },
        )
    };
    let first = lower("a").unwrap();
    assert_eq!(lower("b").unwrap(), first);
    project.sh("echo 22 > build/1");
    assert_ne!(lower("c").unwrap(), first);
    assert_eq!(std::fs::read(first.join("1")).unwrap(), b"1\n");
}

#[test]
fn a_repository_with_no_commit_works() {
    let session = Project::new("echo 1 > a");
    assert_eq!(
        session.session("s").sh("git add a; git commit -qm one; git ls-tree --name-only toprope/s"),
        "a\n"
    );
}

#[test]
fn a_large_tree_passes_from_session_to_session_and_nothing_of_the_last_one_with_it() {
    let project = Project::new(
        "mkdir d e; (cd d; touch $(seq 4000)); echo 1 > a; echo 1 > e/b; echo '*.log' > .gitignore; git add .; git commit -qm one",
    );
    let (inode, start) = ("stat -c %i d/1", project.sh(EVERYTHING).replace("refs/heads/main", ""));
    let ended = |name: &str, script: &str| {
        let session = project.session(name);
        assert_eq!(
            session.sh(EVERYTHING).replace(&format!("refs/heads/toprope/{name}"), ""),
            start
        );
        let inode = session.sh(&format!("{script}; {inode}"));
        session.workspace.finish().unwrap();
        (session, inode)
    };
    let (idle, first) = ended("idle", "echo notes > my.log");
    let (busy, second) =
        ended("busy", "echo 2 > a; rm -r e; ln -s d e; mkfifo pipe; chmod 600 d/2; mkdir d/.git");
    assert_eq!(first, second);
    assert_ne!(ended("third", "echo 3 > a").1, second, "unlanded work stays where it is");
    assert_eq!(busy.sh("cat a"), "2\n");

    toprope_workspace::remove(&project.dirs, &project.record("busy", |_| ())).unwrap();
    assert_eq!(ended("fourth", "true").1, second);
    assert!(!idle.workspace.has_unlanded_work().unwrap());
    idle.workspace.reclaim_tree().unwrap();
    assert_eq!(idle.sh("cat my.log; git status --porcelain"), "notes\n");
}

#[test]
fn an_identity_that_depends_on_the_remote_is_the_one_that_git_would_use() {
    let project = Project::new(
        "git config --unset user.email; git remote add origin https://example.com/work/app; mkdir ../home; cd ../home
         git config -f .gitconfig user.email private@example.com
         for place in work other; do
             git config -f $place user.email $place@example.com
             git config -f .gitconfig \"includeIf.hasconfig:remote.*.url:https://example.com/$place/**.path\" $place
         done",
    );
    let by_git = project.sh("GIT_CONFIG_GLOBAL=$PWD/../home/.gitconfig git config user.email");
    assert_eq!(by_git, "work@example.com\n");
    assert_eq!(
        project.session("s").workspace.config().unwrap().get("user", "email"),
        Some(by_git.trim())
    );
}

#[test]
fn settings_read_the_same_inside_however_they_are_written() {
    let project = Project::new(
        r#"cat >> .git/config <<'END'
[Odd.Legacy] Key = one ; a comment
[odd "Quoted \"Name\""]
    bare
    empty =
    spaced = " a  b" c # a comment
    long = first \
second
    escapes = "tab\t line\n slash\\ ; #"
    twice = 1
    twice = 2
[commit]
    gpgSign = 2
END"#,
    );
    let (session, list) = (project.session("s"), "git config --type=bool-or-str --get-regexp ^odd");
    assert_eq!(session.sh(list), project.sh(list));
    assert_eq!(project.sh("git config --type=bool commit.gpgsign"), "true\n");
    assert!(session.workspace.config().unwrap().is_on("commit", "gpgsign"));
}
