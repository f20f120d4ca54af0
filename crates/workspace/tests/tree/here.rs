use crate::project::{Project, REFTABLE, Session};

const START: &str = "echo 1 > a; git add .; git commit -qm one; git branch old";
const HISTORY: &str = "git branch --show-current; git log --format=%s; git status --porcelain; git stash list --format=%s; git tag";

fn here(project: &Project) -> Session {
    project.session_with("s", |record| record.here = true)
}

#[test]
fn what_the_agent_does_in_git_reaches_the_user_but_no_hook_or_configuration() {
    let project = Project::new(START);
    let (session, settings) =
        (here(&project), "cat .git/config; ls .git/hooks .git/info .git/objects/info");
    let before = project.sh(settings);
    session.sh(
        "git switch -qc topic; echo 2 > a; git commit -qam two; git tag -am v v1; git branch -qD old
         echo 3 > a; git stash -q; echo 4 > a; git stash -q; echo 5 > b; git add b
         git config core.fsmonitor evil; echo evil > $GIT_DIR/hooks/pre-commit",
    );
    session.workspace.finish().unwrap();
    assert_eq!(project.sh(HISTORY), session.sh(HISTORY));
    assert_eq!(
        project.sh("git fsck --no-dangling; git show :b; git branch --format='%(refname:short)'"),
        "5\nmain\ntopic\n"
    );
    assert_eq!(project.sh(settings), before);
    assert_eq!(project.sh("git log --format=%s refs/toprope/s/heads/old"), "one\n");
}

#[test]
fn the_two_take_turns() {
    let project = Project::new(START);
    let session = here(&project);
    for round in 0..2 {
        project.sh(&format!("echo u{round} > u; git add u; git commit -qm user"));
        session.workspace.exchange().unwrap();
        session.sh(&format!("echo a{round} > a; git commit -qam agent"));
        // As an editor does, all the time.
        project.sh("touch u; git status");
        session.workspace.exchange().unwrap();
    }
    assert_eq!(project.sh(HISTORY), "main\nagent\nuser\nagent\nuser\none\n");
    assert_eq!(session.sh(HISTORY), project.sh(HISTORY));
}

#[test]
fn when_both_commit_at_once_neither_commit_is_lost() {
    let project = Project::new(START);
    let session = here(&project);
    session.sh("git commit -q --allow-empty -m agent");
    project.sh("git commit -q --allow-empty -m user");
    assert!(session.workspace.exchange().unwrap()[0].contains("refs/toprope/s/heads/main"));
    assert_eq!(
        project.sh("git log -1 --format=%s main; git log -1 --format=%s refs/toprope/s/heads/main"),
        "user\nagent\n"
    );
}

#[test]
fn a_rollback_takes_the_users_branch_back_too() {
    let project =
        Project::new(&format!("{START}; echo real > .env; echo .env > .git/info/exclude"));
    let session = here(&project);
    session.sh("echo 2 > a; echo 2 > b; git add .; git commit -qm two");
    let undo = session.workspace.rollback("start").unwrap().undo;
    assert_eq!(project.sh(&format!("{HISTORY}; cat a .env; ls")), "main\none\n1\nreal\na\n");
    session.workspace.rollback(&undo.id).unwrap();
    assert_eq!(project.sh(HISTORY), "main\ntwo\none\n");
}

#[test]
fn a_wrecked_git_directory_takes_nothing_from_the_user() {
    let project = Project::new(START);
    let (session, before) = (here(&project), project.sh(HISTORY));
    session.sh("rm -r $GIT_DIR/*");
    session.workspace.finish().unwrap();
    assert_eq!(project.sh(HISTORY), before);
}

#[test]
fn what_the_host_would_run_is_named_at_the_end() {
    let project = Project::new(START);
    let session = here(&project);
    session.sh("touch .envrc; mkdir -p clone/.git; echo 2 > a");
    assert!(session.workspace.finish().unwrap()[0].contains("`.envrc`, `clone/.git` changed"));
}

#[test]
fn each_form_of_index_crosses() {
    for form in [
        "sparse-checkout set --sparse-index d",
        "update-index --split-index",
        "update-index --index-version 4",
    ] {
        let project = Project::new(&format!("mkdir d e; touch d/f e/f; {START}; git {form}"));
        let session = here(&project);
        session.sh("echo 2 > a; git commit -qam two; echo 1 > d/new; git add d/new");
        session.workspace.finish().unwrap();
        assert_eq!(
            project.sh("git status --porcelain; git ls-files"),
            "A  d/new\na\nd/f\nd/new\ne/f\n",
            "{form}"
        );
    }
}

#[test]
fn a_branch_may_be_renamed_to_a_folder_of_its_own_name_and_back() {
    let project = Project::new(START);
    let (session, branches) = (here(&project), "git branch -v");
    let commit_on = |name| format!("git switch -q {name}; git commit -q --allow-empty -m more");
    for (from, to) in [("old", "old/part"), ("old/part", "old")] {
        session.sh(&format!("git branch -m {from} {to}; {}", commit_on(to)));
        session.workspace.exchange().unwrap();
        assert_eq!(project.sh(branches), session.sh(branches));
    }
    for (from, to) in [("old", "old/part"), ("old/part", "old")] {
        project.sh(&format!("git branch -m {from} {to}"));
        session.workspace.exchange().unwrap();
        session.sh(&commit_on(to));
        session.workspace.exchange().unwrap();
        assert_eq!(project.sh(branches), session.sh(branches));
    }
}

#[test]
fn every_entry_of_the_stash_crosses_in_each_format_of_refs() {
    let stash = |name| format!("echo {name} > a; git stash -qm {name}");
    for format in ["", REFTABLE] {
        let project = Project::new(&format!("{format}\n{START}; {}; {}", stash("u1"), stash("u2")));
        let session = here(&project);
        let both_have = |expected: &str| {
            session.workspace.exchange().unwrap();
            let list = "git stash list --format=%gs | cut -d' ' -f3 | xargs; git show stash:a";
            assert_eq!([project.sh(list), session.sh(list)], [expected; 2], "{format}");
        };
        both_have("u2 u1\nu2\n");
        session.sh(&format!("git stash drop -q; {}; {}", stash("a1"), stash("a2")));
        both_have("a2 a1 u1\na2\n");
        project.sh(&stash("u3"));
        both_have("u3 a2 a1 u1\nu3\n");
        session.sh("git stash drop -q; git stash drop -q");
        both_have("a1 u1\na1\n");
    }
}
