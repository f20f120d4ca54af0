//! Repositories of each shape, and real builds in them.

use super::{rig, sh};

const MODES: [&[&str]; 2] = [&["--name", "private"], &["--name", "here", "--here"]];

/// Runs a script in a session of each mode, and lands it if need be.
fn in_each_mode(setup: &str, folder: &str, script: &str, check: &str, expected: &str) {
    for flags in MODES {
        let rig = rig();
        sh(&rig, setup);
        rig.write("~/script", script);
        let land = if flags.len() == 2 { "toprope land >&2" } else { "true" };
        let run = format!(
            "cd {folder}; toprope run {} -- bash -ec \"$(cat ~/script)\" >&2; {land}; {check}",
            flags.join(" ")
        );
        assert_eq!(sh(&rig, &run), expected, "{flags:?}");
    }
}

#[test]
fn a_linked_worktree_and_a_start_from_a_subfolder_work() {
    in_each_mode(
        "git worktree add -q ../linked -b side",
        "../linked/src",
        "test $(basename $PWD) = src; echo 1 > a; git commit -qam work",
        "git log -1 --format=%s side; git log -1 --format=%s main; git status --porcelain; cat a",
        "work\nAdd files\n1\n",
    );
}

#[test]
fn a_submodules_commits_and_changes_come_through() {
    in_each_mode(
        "git init -q ../sub; (cd ../sub; echo 1 > s; git add s; git commit -qm one)
         git -c protocol.file.allow=always submodule -q add ../sub; git commit -qm sub",
        ".",
        "test -z \"$(git status --porcelain)\"; cd sub; echo 2 > s; git commit -qam two; printf '[core]\\nfsmonitor = true' >> $(git rev-parse --git-dir)/config
         cd ..; git commit -qam bump; echo 3 > sub/s",
        "git log -1 --format=%s; git submodule status | cut -c1; cd sub; git log -1 --format=%s; git status --porcelain; git config core.fsmonitor || true",
        "bump\n \ntwo\n M s\n",
    );
}

#[test]
fn lfs_files_are_whole_inside_and_after_landing() {
    in_each_mode(
        "git lfs install > /dev/null; git lfs track '*.bin'; echo old > old.bin; git add .; git commit -qm lfs",
        ".",
        "test -z \"$(git status --porcelain)\"; rm old.bin; git checkout old.bin; grep old old.bin; echo new > new.bin; git add .; git commit -qm more",
        "git status --porcelain; git show HEAD:new.bin | head -c 8; rm new.bin; git checkout -q new.bin; cat new.bin",
        "version new\n",
    );
}

#[test]
fn the_users_hooks_run_inside_and_rebase_stash_and_worktrees_work() {
    in_each_mode(
        "printf '#!/bin/sh\\necho hooked >> \"$1\"' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg",
        ".",
        "start=$(git branch --show-current); git worktree add -q /tmp/w -b w; (cd /tmp/w; echo 1 > w; git add w; git commit -qm w)
         echo 1 > src/a; git commit -qam a; echo 2 > lib/b; git stash -q; git rebase -q w; git stash pop -q; git mv src source",
        "git log -2 --format=%s; git status --porcelain",
        "a hooked\nw hooked\n M lib/b\nR  src/a -> source/a\n",
    );
}

#[test]
fn a_built_rust_project_and_an_installed_node_project_need_no_rebuild() {
    let rig = rig();
    rig.write("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n");
    rig.write("src/main.rs", "fn main() { println!(\"built outside\"); }");
    rig.write(
        "package.json",
        r#"{"scripts":{"test":"greet"},"dependencies":{"greet":"file:greet-1.0.0.tgz"}}"#,
    );
    rig.write("~/greet/package.json", r#"{"name":"greet","version":"1.0.0","bin":"cli.js"}"#);
    rig.write("~/greet/cli.js", "#!/usr/bin/env node\nconsole.log('installed outside')");
    rig.write(".gitignore", "target\nnode_modules\n");
    sh(
        &rig,
        "(cd ~/greet; touch $(seq 600)); npm pack -s ~/greet; npm install -s --offline --no-audit; cargo build -q --offline; touch target/{1..600}",
    );
    rig.commit("Build");
    for flags in MODES {
        let outcome =
            rig.roped(flags, "cargo run --offline && npm test && git status --porcelain | wc -l");
        outcome
            .succeeds()
            .stdout_has("built outside")
            .stdout_has("installed outside\n0\n")
            .lacks("Compiling");
    }
    // What the user builds meanwhile does not show in a session, nor the other way round.
    sh(&rig, "sed -i s/outside/later/ src/main.rs; cargo build -q --offline");
    let script =
        "cargo run -q --offline; sed -i s/outside/inside/ src/main.rs; cargo run -q --offline";
    rig.toprope(&["resume", "private", "--", "sh", "-c", script])
        .stdout_has("built outside\nbuilt inside\n");
    assert_eq!(sh(&rig, "target/debug/app"), "built later\n");
}

#[test]
fn git_sees_what_it_does_outside_and_nothing_is_left_behind() {
    for flags in MODES {
        let rig = rig();
        rig.user_policy(
            "protected = ['absent/**', 'lib/**']
             permissions = [{ action = 'read', resource = '.envrc', effect = 'deny' }]",
        );
        sh(
            &rig,
            "mkdir ~/hooks; rm -r .git/hooks; ln -s ~/hooks .git/hooks
             printf '#!/bin/sh\\necho hooked' > ~/hooks/pre-commit; chmod +x ~/hooks/pre-commit
             printf '.env\\n.envrc\\n' > .gitignore; echo canary-7f3 | tee .env .envrc src/.envrc; echo 1 > src/a",
        );
        let (files, status) = ("find . | sort", "git status --porcelain");
        let before = (sh(&rig, status), sh(&rig, files));
        let script =
            format!("cat .envrc src/.envrc; {status}; git config branch.main.remote origin");
        assert_eq!(rig.roped(flags, &script).succeeds().lacks("canary-7f3").stdout, before.0);
        assert_eq!(sh(&rig, files), before.1);
        let commit = ["resume", flags[1], "--", "sh", "-c", "git add . && git commit -qm all"];
        rig.toprope(&commit).succeeds().stderr_has("hooked");
    }
}

#[test]
fn an_untracked_secret_does_not_stop_git_add() {
    for flags in MODES {
        let rig = rig();
        rig.write("[src]/.env", "canary-7f3");
        let outcome = rig.roped(flags, "touch new; git add . && git status --porcelain");
        assert_eq!(outcome.succeeds().stdout, "A  new\n");
    }
}
