//! The checks on work that leaves.

use super::{again, column, rig, sh, start};

#[test]
fn a_failing_test_blocks_landing_until_it_is_fixed() {
    let rig = rig();
    let outside = rig.home().join("outside");
    rig.user_policy(&format!(
        "test = 'touch litter {} 2>&-; grep good src/a || ! echo it is bad'",
        outside.display()
    ));
    rig.roped(&["--name", "s"], "echo bad > src/a; git commit -qam change").succeeds();
    rig.toprope(&["land", "s"])
        .exits(1)
        .stderr_has("failed with exit code 1")
        .stderr_has("  it is bad");
    assert_eq!(sh(&rig, "cat src/a; git log -1 --format=%s"), "a\nAdd files\n");
    again(&rig, "echo good > src/a").succeeds();
    rig.toprope(&["land", "s"]).succeeds().stdout_has("1 commit, 1 file");
    assert_eq!(sh(&rig, "cat src/a; git status --porcelain"), "good\n M src/a\n");
    assert!(!outside.exists());
    assert_eq!(column(&rig.audit("test"), "effect"), ["deny", "allow"]);
}

#[test]
fn the_tests_see_the_sessions_own_packages_and_work_lands_while_it_runs() {
    let rig = rig();
    rig.write(".gitignore", "node_modules\ntarget\n");
    sh(&rig, "mkdir node_modules; cd node_modules; touch $(seq 600)");
    rig.user_policy(
        "test = 'cat node_modules/1 node_modules/new target/built && test ! -e node_modules/2'",
    );
    let script = "touch node_modules/new; rm node_modules/2; mkdir target; touch target/built; echo 1 > src/a; echo one; read; echo 2 > src/a";
    let mut session = start(&rig, &["--name", "s"], script);
    session.wait_for_output("one");
    rig.toprope(&["land", "s"]).succeeds().stderr_has("passed");
    assert_eq!(sh(&rig, "cat src/a; ls node_modules | wc -l"), "1\n600\n");
    session.send("\n");
    session.finish().succeeds();
    rig.toprope(&["land", "s"]).succeeds();
    assert_eq!(rig.read("src/a"), "2\n");
    rig.toprope(&["rm", "s"]).succeeds();
}

#[test]
fn a_commit_that_never_touched_the_tree_still_meets_the_scope() {
    let rig = rig();
    let script = "git update-index --add --cacheinfo 100644,$(echo 2 | git hash-object -w --stdin),lib/b; git commit -qm hidden";
    rig.roped(&["--name", "s", "--allow", "src/**"], script).succeeds();
    rig.toprope(&["land", "s"])
        .exits(1)
        .stderr_has("`lib/b`, which is out of bounds (--allow src/**, in commit");
    assert_eq!(sh(&rig, "git log -1 --format=%s"), "Add files\n");
}

#[test]
fn what_the_host_would_run_needs_a_yes_and_secrets_and_dependencies_are_named() {
    let rig = rig();
    let script = r#"echo 'export X=1' > .envrc; echo '{"dependencies":{"left-pad":"1"}}' > package.json; touch yarn.lock
        printf 'ghp_%036d' 7 > src/token; git add src; git commit -qm oops; rm src/token; git commit -qam gone"#;
    rig.roped(&["--name", "s"], script).succeeds();
    rig.toprope(&["land", "s"]).exits(1).stderr_has("`.envrc`").stderr_has("--yes");
    assert!(!rig.exists(".envrc"));
    rig.toprope(&["land", "s", "--yes"])
        .succeeds()
        .stderr_has("new dependencies in `package.json`: `left-pad`")
        .stderr_has("changed lockfiles: `yarn.lock`")
        .stderr_has("`src/token` may hold a GitHub token")
        .stderr_has("run `yarn install`")
        .lacks("ghp_0");
    assert!(rig.exists(".envrc"));
}

#[test]
fn a_bounded_sessions_work_cannot_land() {
    let rig = rig();
    rig.roped(&["--name", "s", "--profile", "bounded"], "echo 1 > src/a").succeeds();
    rig.toprope(&["land", "s"]).exits(1).stderr_has("toprope pr s");
    assert_eq!(rig.read("src/a"), "a\n");
}

#[test]
fn a_conflict_is_resolved_in_the_session() {
    let rig = rig();
    rig.roped(&["--name", "s"], "echo agent > src/a; git commit -qam agent").succeeds();
    sh(&rig, "echo user > src/a; git commit -qam user");
    rig.toprope(&["land", "s"]).exits(1).stderr_has("toprope sync s");
    rig.toprope(&["sync", "s"]).succeeds().stderr_has("conflicts in `src/a`");
    again(&rig, "git status --porcelain; echo both > src/a; git commit -qa --no-edit")
        .succeeds()
        .stdout_has("UU src/a");
    rig.toprope(&["land", "s"]).succeeds();
    assert_eq!(
        sh(&rig, "cat src/a; git status --porcelain; git rev-list --count HEAD"),
        "both\n5\n"
    );
}

#[test]
fn the_closing_menu_shows_the_diff_and_lands() {
    let rig = rig();
    rig.set_env("PAGER", "cat");
    let tmux =
        rig.tmux(&["toprope", "run", "--name", "s", "--", "sh", "-c", "echo changed > src/a"]);
    assert!(tmux.wait_for("What now?").contains("changed 1 file: `src/a`"));
    tmux.wait_until("the diff", |screen| {
        screen.contains("+changed") || {
            tmux.press("d");
            false
        }
    });
    tmux.wait_until("the landing", |screen| {
        screen.contains("landed on main") || {
            tmux.press("l");
            false
        }
    });
    assert_eq!(tmux.wait_for_exit(), 0);
    assert_eq!(rig.read("src/a"), "changed\n");
}
