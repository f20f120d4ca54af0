//! The real husky, lint-staged, pre-commit and tox. None of their own steps may ask.

use toprope_testkit::{Rig, installed};

use super::{rig, sh};

/// With unstaged work in the way, one commit that the hook refuses and one that it lets through.
const COMMITS: &str = "echo bad > a.txt; git add a.txt; echo unstaged | tee -a a.txt src/a >/dev/null
    git commit -qm bad >&2 && exit 1
    echo good > a.txt; git add a.txt; echo unstaged >> a.txt
    git commit -qm good >&2; git log -1 --format=%s; git status --porcelain; git stash list; cat a.txt";

fn commits_as_outside(set_up: impl Fn(&Rig), install: &str) {
    for flags in [&[][..], &["--here"]] {
        let rig = rig();
        set_up(&rig);
        rig.commit("Add hooks");
        let outcome = rig.roped(flags, &format!("set -e; {install} >&2; {COMMITS}"));
        outcome.succeeds().lacks("refused");
        assert_eq!(outcome.stdout, "good\n M a.txt\n M src/a\ngood\nunstaged\n");
    }
}

#[test]
fn husky_and_lint_staged() {
    let set_up = |rig: &Rig| {
        rig.prepend_path(&installed("node22/node_modules/node/bin"));
        rig.prepend_path(&installed("hooks/node_modules/.bin"));
        rig.write("package.json", r#"{"lint-staged": {"*.txt": "grep -q good"}}"#);
        rig.write(".husky/pre-commit", "lint-staged\n");
    };
    commits_as_outside(set_up, "husky");
}

#[test]
fn husky_installs_again_in_the_checkout_and_the_users_hooks_stay() {
    let rig = rig();
    rig.prepend_path(&installed("hooks/node_modules/.bin"));
    rig.write(".husky/pre-commit", "echo hooked\n");
    let hooks = sh(&rig, "husky; cat .husky/_/*");
    let script = "git commit -q --allow-empty -m a && husky && echo >> .husky/_/h && ! touch .husky/pre-push";
    rig.roped(&["--here"], script).succeeds().stderr_has("hooked");
    assert_eq!(sh(&rig, "cat .husky/_/*"), hooks);
}

fn with_pre_commit(rig: &Rig, entry: &str) {
    let hook = format!("{{id: own, name: own, language: system, entry: {entry}}}");
    rig.write(".pre-commit-config.yaml", format!("repos: [{{repo: local, hooks: [{hook}]}}]"));
}

#[test]
fn pre_commit() {
    commits_as_outside(|rig| with_pre_commit(rig, "grep -q good"), "pre-commit install");
}

#[test]
fn a_hooks_own_command_and_a_written_rule_still_count() {
    let rig = rig();
    with_pre_commit(&rig, "git reset --hard HEAD, pass_filenames: false");
    rig.commit("Add hooks");
    sh(&rig, "echo unstaged >> src/a");
    rig.roped(&[], "pre-commit run --all-files").fails().stderr_has("refused shell git reset");
    rig.roped(&[], "git checkout -- .").fails().stderr_has("guided: destroy");
    rig.user_policy(
        "permissions = [{ action = 'shell', resource = 'git checkout *', effect = 'deny' }]",
    );
    rig.roped(&[], "pre-commit run").fails().stderr_has("by shell git checkout *");
}

#[test]
fn tox_installs_what_the_project_lists() {
    let rig = rig();
    rig.write("~/wheel/left.py", "print('left works')");
    rig.write(
        "~/wheel/left-1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: left\nVersion: 1\n",
    );
    rig.write("~/wheel/left-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
    rig.write("~/wheel/left-1.dist-info/RECORD", "");
    sh(&rig, "python3 -m zipfile -c left-1-py3-none-any.whl ~/wheel/*");
    rig.write(
        "tox.ini",
        "[tox]\nskipsdist = true\n[testenv]\ndeps = left\ncommands = python -m left\n\
         setenv =\n  PIP_NO_INDEX = 1\n  PIP_FIND_LINKS = {toxinidir}\n",
    );
    let outcome = rig.roped(&[], "tox -e py && ! .tox/py/bin/python -m pip install right");
    assert_eq!(
        outcome.succeeds().stdout_has("left works").stderr.matches("refused shell").count(),
        1
    );
}
