//! Secrets stay hidden whatever links lead to them, and whatever an earlier run has moved.

use std::os::unix::fs::symlink;

use toprope_testkit::Run;

use super::only_outside;
use crate::rig;

/// `mv` would meet the exec gate first, and would copy where it cannot rename.
const RENAME: &str = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'";

#[test]
fn a_secret_is_hidden_under_every_name_that_an_opened_folder_gives_it() {
    let rig = rig();
    rig.write("~/dotfiles/ssh/config", "canary-7f3");
    rig.write("~/.aws/credentials", "canary-7f3");
    rig.write("~/dotfiles/vimrc", "read me");
    symlink(rig.path("~/dotfiles/ssh"), rig.path("~/.ssh")).unwrap();
    let other_name = rig.root().join("alias");
    symlink(rig.home(), &other_name).unwrap();
    rig.user_policy(&format!("[sandbox]\nread = ['~/dotfiles', {other_name:?}]"));
    let other_name = other_name.display();
    only_outside(&rig, "cat ~/dotfiles/ssh/config", "canary-7f3");
    only_outside(&rig, &format!("cat {other_name}/.aws/credentials"), "canary-7f3");
    rig.roped(&[], &format!("cat ~/dotfiles/vimrc {other_name}/dotfiles/vimrc")).succeeds();
}

#[test]
fn a_link_left_in_the_home_folder_does_not_part_a_mount_from_its_masks() {
    let rig = rig();
    rig.write("~/data/sets/private", "canary-7f3");
    rig.write("~/data/sets/public", "read me");
    rig.user_policy(
        "permissions = [{ action = 'read', resource = '~/data/sets/private', effect = 'deny' }]\n\
         [sandbox]\nread = ['~/data/sets']",
    );
    // The link leads to `~/other` only until something is mounted on `~/other/sets`.
    let plant = &format!(
        "cd; {RENAME} data old && mkdir -p other/sets/in && ln -s other/sets/in/../.. data && python3 -c 'import os; os.chmod(\".\", 0o500)'"
    );
    rig.roped(&["--name", "one"], plant).succeeds();
    rig.toprope(&["resume", "one", "--", "bash", "-c", "cat ~/*/sets/*"])
        .lacks("canary-7f3")
        .stdout_has("read me");
}

#[test]
fn a_folder_that_holds_a_secret_stays_where_the_next_run_will_look() {
    let rig = rig();
    rig.write("api/config/live.yml", "canary-7f3");
    rig.write("api/main.py", "");
    rig.user_policy(
        "permissions = [{ action = 'read', resource = 'api/config/live.yml', effect = 'deny' }]",
    );
    let script =
        format!("{RENAME} api/config api/c; {RENAME} api moved; {RENAME} api/main.py main.py");
    rig.roped(&["--here", "--name", "one"], &script).succeeds();
    assert!(rig.exists("api/config/live.yml") && rig.exists("main.py"));
    rig.toprope(&["resume", "one", "--", "grep", "-rs", "canary", ".", "/run/pins"])
        .lacks("canary-7f3");
    rig.bare(&format!("{RENAME} api moved")).succeeds();
}

#[test]
fn a_folder_opened_for_writing_gives_no_way_to_the_users_policy() {
    let rig = rig();
    rig.write("~/settings/user/other", "");
    rig.set_env("XDG_CONFIG_HOME", rig.path("~/settings/user"));
    let policy = rig.write("~/session.toml", "[sandbox]\nwrite = ['~/settings']");
    let script = &format!(
        "cd ~/settings; touch written; {RENAME} user old; mkdir -p user/toprope; touch user/toprope/policy.toml"
    );
    rig.roped(&["--policy", policy.to_str().unwrap()], script).fails();
    assert!(rig.exists("~/settings/written") && !rig.exists("~/settings/user/toprope/policy.toml"));
    rig.bare(script).succeeds();
}

#[test]
fn what_the_host_mounts_later_in_a_read_only_folder_stays_outside() {
    let rig = rig();
    rig.write("~/shown/vault/closed", "");
    rig.user_policy("[sandbox]\nread = ['~/shown']");
    let script = "mount --make-rshared /; mkfifo ~/turn
        toprope run -- sh -c 'echo; read _; ls ~/shown/vault; chmod 0 ~/shown/vault/open' < ~/turn | {
            exec 3> ~/turn; read -r
            mount -t tmpfs vault ~/shown/vault; install -m 644 /dev/null ~/shown/vault/open
            echo >&3; cat
        }
        stat -c %a ~/shown/vault/open";
    let outcome = rig.command("unshare").args(["-Urm", "bash", "-c", script]).run();
    assert_eq!(outcome.stdout, "closed\n644\n", "{outcome}");
}

#[test]
fn a_secret_that_appears_in_the_checkout_during_a_run_is_named_and_then_masked() {
    let rig = rig();
    rig.write("api/.env", "known");
    for (mode, seen) in [(&["--name", "private"][..], false), (&["--name", "here", "--here"], true)]
    {
        let script = ["sh", "-c", "echo ready; read _; cat .env"];
        let mut session = rig.run_command(mode, &script).start_talking();
        session.wait_for_output("ready");
        let secret = rig.write(".env", "canary-7f3");
        let outcome = session.finish();
        let named = outcome.stderr.contains("warning: `.env` appeared during the run");
        assert_eq!((outcome.stdout.contains("canary-7f3"), named), (seen, seen), "{outcome}");
        rig.toprope(&["resume", mode[1], "--", "cat", ".env"])
            .lacks("canary-7f3")
            .lacks("appeared");
        std::fs::remove_file(secret).unwrap();
    }
}
