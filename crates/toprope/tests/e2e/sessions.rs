//! Starting, listing, entering and removing sessions, and what bad input does to that.

use toprope_testkit::{Rig, Run};

use crate::{TOPROPE, rig};

#[test]
fn bad_input_gives_its_fix_and_the_command_never_runs() {
    let rig = rig();
    let marker = rig.path("~/ran");
    let refused = |flags: &[&str], words: &str| {
        rig.run_command(flags, &["touch".as_ref(), marker.as_os_str()])
            .run()
            .exits(125)
            .stderr_has(words);
    };
    refused(&["--name", "../x"], "cannot name a session");
    refused(&["--here", "--profile", "isolated"], "only in a private copy");
    refused(&["--policy", "missing.toml"], "missing.toml");
    refused(&["--timeout", "5"], "such as `30s`");
    refused(&["--budget", "lots"], "give an amount");
    rig.run_command(&[], &["no-such-agent"])
        .run()
        .exits(125)
        .stderr_has("cannot find the program `no-such-agent`");
    rig.run_command(&[], &["./README.md"])
        .run()
        .exits(125)
        .stderr_has("check that it is executable");
    rig.project_policy("profil = 'guided'");
    refused(&[], "`profile`");
    assert!(rig.list(&["ls"]).is_empty() && !marker.exists());

    Rig::without_repository(TOPROPE).roped(&[], "true").exits(125).stderr_has("git init");
}

#[test]
fn refused_user_namespaces_give_the_fix() {
    let rig = rig();
    let script = "echo 0 > /proc/sys/user/max_user_namespaces && toprope run -- touch ran";
    rig.command("unshare")
        .args(["-Ur", "sh", "-c", script])
        .run()
        .exits(125)
        .stderr_has("toprope doctor");
    assert!(!rig.exists("ran") && rig.list(&["ls"]).is_empty());
}

#[test]
fn with_no_agent_installed_it_gives_a_shell() {
    rig()
        .toprope_command(&["run"])
        .run_with("echo in $TOPROPE_SESSION")
        .succeeds()
        .stdout_has("in work-");
}

#[test]
fn a_running_session_is_listed_entered_and_stopped() {
    let rig = rig();
    let mut session = rig.start_roped(
        &["--name", "one"],
        "echo shared > /tmp/note; echo work > new; echo ready; sleep 600",
    );
    session.wait_for_output("ready");
    let listed = &rig.list(&["ls"])[0];
    assert_eq!(
        [&listed["name"], &listed["state"], &listed["profile"]],
        ["one", "running", "guided"]
    );
    rig.toprope_command(&["exec", "one", "--", "sh", "-c", "cat /tmp/note -; exit 5"])
        .run_with("typed")
        .exits(5)
        .stdout_has("shared\ntyped");
    rig.toprope(&["exec", "one", "--", "no-such-program"]).exits(125);
    assert_eq!(rig.read(format!("{}/new", rig.toprope(&["path"]).stdout.trim())), "work\n");
    rig.roped(&["--name", "one"], "true").exits(125).stderr_has("`one`");
    rig.toprope(&["rm", "one", "--force"]).exits(1).stderr_has("is running");
    rig.toprope(&["stop", "one"]).succeeds();
    session.finish().exits(123);

    assert!(!rig.exists("new"));
    rig.roped(&["--name", "two"], "true")
        .succeeds()
        .stderr_has("unlanded work")
        .stderr_has("`one`");
    rig.toprope(&["rm", "two"]).succeeds();
    rig.toprope(&["rm", "one"]).exits(1).stderr_has("--force");
    rig.toprope(&["rm"]).exits(2);
    rig.toprope(&["rm", "one", "--force"]).succeeds();
    assert!(rig.list(&["ls"]).is_empty());
    rig.toprope(&["path", "one"]).exits(1).stderr_has("no session named `one`");
}
