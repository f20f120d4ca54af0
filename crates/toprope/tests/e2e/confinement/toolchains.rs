//! Tools and caches of the user's, and what they need to work.

use std::os::unix::fs::symlink;

use toprope_testkit::Run;

use crate::rig;

#[test]
fn programs_come_with_their_install_folders() {
    let rig = rig();
    let reads =
        |data: &str| format!("#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/{data}\"\n");
    let installs = [
        ("~/.nvm/versions/node/v1/bin/by-nvm", "../lib/data", None),
        ("~/tools/node_modules/agent/by-npm", "../library/data", Some("~/tools/node_modules/.bin")),
        ("~/apps/sdk/bin/by-prefix", "../lib/data", None),
        ("~/venvs/tool/bin/by-pipx", "../lib/data", Some("~/.local/bin")),
    ];
    for (program, data, linked_from) in installs {
        let program = rig.write_program(program, &reads(data));
        rig.write(program.parent().unwrap().join(data), "found ");
        let folder =
            linked_from.map_or(program.parent().unwrap().into(), |folder| rig.path(folder));
        if linked_from.is_some() {
            std::fs::create_dir_all(&folder).unwrap();
            symlink(&program, folder.join(program.file_name().unwrap())).unwrap();
        }
        rig.prepend_path(&folder);
    }
    rig.write("~/.local/share/private", "canary-7f3");
    let outcome =
        rig.roped(&[], "bash -lc 'by-nvm; by-npm; by-prefix; by-pipx'; cat ~/.local/share/private");
    assert_eq!(outcome.stdout, "found ".repeat(4), "{outcome:?}");

    let lone = rig.write_program("~/downloads/agent", "#!/bin/sh\nls ~/downloads\n");
    rig.write("~/downloads/private", "");
    assert_eq!(rig.run_command(&[], &[lone]).run().succeeds().stdout, "agent\n");
}

#[test]
fn caches_are_warm_and_their_changes_stay_in_the_session() {
    let rig = rig();
    rig.write("~/.cache/pip/wheel", "warm");
    rig.roped(
        &["--name", "one"],
        "cat ~/.cache/pip/wheel; echo changed > ~/.cache/pip/wheel; echo own > ~/.saved",
    )
    .succeeds()
    .stdout_has("warm");
    assert!(rig.read("~/.cache/pip/wheel") == "warm" && !rig.exists("~/.saved"));
    rig.toprope(&["resume", "one", "--", "sh", "-c", "cat ~/.cache/pip/wheel ~/.saved"])
        .stdout_has("changed\nown");
    rig.toprope(&["rm", "one"]).succeeds();
}

#[test]
fn sockets_process_pools_and_terminals_work_inside() {
    let script = r#"
import multiprocessing, os, pty, socket, tempfile
with multiprocessing.Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
for folder in (tempfile.mkdtemp(), os.path.expanduser("~"), "."):
    server = socket.socket(socket.AF_UNIX)
    server.bind(folder + "/test.sock")
    server.listen()
    socket.socket(socket.AF_UNIX).connect(folder + "/test.sock")
    os.remove(folder + "/test.sock")
assert os.ttyname(pty.openpty()[1]).startswith("/dev/pts/")
"#;
    for mode in super::MODES {
        rig().run_command(mode, &["python3", "-c", script]).run().succeeds();
    }
}

#[test]
fn an_overlaid_folder_can_be_removed_moved_and_made_again() {
    let rig = rig();
    rig.write(".gitignore", "node_modules\nold\n");
    rig.commit("Ignore packages");
    rig.bare("mkdir -p node_modules/a; cd node_modules/a; seq 2000 | xargs touch").succeeds();
    let is_mounted = "grep -q ' [^ ]*/node_modules overlay' /proc/mounts";
    for removal in [
        "rm -rf node_modules",
        "mv node_modules old && test -e old/a/7",
        "python3 -c 'import shutil; shutil.rmtree(\"node_modules\")'",
    ] {
        let script = format!(
            "{is_mounted} && ! rmdir node_modules && {removal} && mkdir node_modules && touch node_modules/new"
        );
        rig.roped(&["--name", "one"], &script).succeeds();
        assert_eq!(
            rig.toprope(&["exec", "one", "--", "ls", "node_modules"]).stdout,
            "new\n",
            "{removal}"
        );
        rig.toprope(&["rm", "one", "--force"]).succeeds();
    }
    assert!(rig.exists("node_modules/a/7"));
}

#[test]
fn a_home_folder_and_programs_behind_links_keep_their_rules_and_places() {
    let rig = rig();
    let linked = rig.root().join("linked-home");
    symlink(rig.home(), &linked).unwrap();
    rig.set_env("HOME", &linked);
    rig.write_program(rig.root().join("tool-1.2/bin/tool"), "#!/bin/sh\necho tool ran\n");
    symlink("tool-1.2", rig.root().join("tool")).unwrap();
    rig.write_program("~/.local/bin/own", "#!/bin/sh\necho own ran\n");
    rig.prepend_path(&rig.root().join("tool/bin"));
    rig.prepend_path(&linked.join(".local/bin"));
    rig.write("notes.txt", "canary-7f3");
    rig.user_policy(
        "permissions = [{ action = 'read', resource = '~/project/notes.txt', effect = 'deny' }]",
    );
    let script = format!("tool; own; cat notes.txt {}/project/README.md", linked.display());
    rig.roped(&[], &script).stdout_has("tool ran\nown ran\n# Project").lacks("canary-7f3");
}

#[test]
fn temporary_files_and_saves_by_lock_and_rename_work() {
    let rig = rig();
    rig.set_env("TMPDIR", rig.path("~/missing"));
    rig.write("~/.tool.json", "old");
    let script = "set -e; mktemp; cd; mkdir .tool.json.lock; echo new > .tool.json.1
        python3 -c 'import os; os.replace(\".tool.json.1\", \".tool.json\")'; rmdir .tool.json.lock; cat .tool.json";
    for mode in super::MODES {
        rig.roped(mode, script).succeeds().stdout_has("/tmp/tmp.").stdout_has("new");
    }
    assert_eq!(rig.read("~/.tool.json"), "old");
}

#[test]
fn a_virtual_environment_in_the_checkout_runs_and_can_be_made_again() {
    let rig = rig();
    rig.write(".gitignore", ".venv\n");
    let make = "python3 -m venv --clear --without-pip .venv && . .venv/bin/activate";
    let install = "(cd .venv/lib/*/site-packages; touch library.py)";
    rig.bare(&format!("{make} && {install}")).succeeds();
    let import = ".venv/bin/python -c 'import library'";
    for mode in super::MODES {
        rig.roped(mode, &format!("{import} && {make} && ! {import} && {install} && {import}"))
            .succeeds();
    }
}
