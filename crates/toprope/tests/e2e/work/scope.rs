//! Stray writes, in real sessions.

use toprope_testkit::{Agent, Step};

use super::{again, column, rig, sh, start};

const SCOPED: [&str; 6] = ["--name", "s", "--allow", "src/**", "--ask", "wait"];

#[test]
fn claudes_stray_edit_is_refused_and_its_stray_shell_write_is_quarantined_and_restored() {
    let rig = rig();
    let steps = [
        Step::write("lib/new", "by the tool\n"),
        Step::write("src/new", "in scope\n"),
        Step::shell("echo stray > lib/b"),
        Step::shell("cat lib/b"),
        Step::say("Done."),
    ];
    let agent = rig.agent(Agent::Claude, steps);
    let mut session = agent.start_roped(&SCOPED);
    let question = rig.question(&mut session);
    assert_eq!([&question["kind"], &question["resource"]], ["scope", "lib/b"]);
    assert_eq!(rig.list(&["ls"])[0]["state"], "paused");
    rig.toprope(&["resume", "s"]).succeeds();
    session.finish().succeeds();

    assert!(agent.result(0).contains("--allow src/**"), "{}", agent.result(0));
    assert!(agent.result(3).starts_with('b'), "{}", agent.result(3));
    assert!(format!("{:?}", agent.last_turn()).contains("toprope reverted your write to `lib/b`"));
    assert_eq!(rig.toprope(&["diff", "s", "--name-only"]).stdout, "src/new\n");
    assert!(column(&rig.list(&["timeline", "s"]), "title").contains(&"edit src/new".to_owned()));

    let quarantined = rig.list(&["quarantine", "s"]);
    assert_eq!([&quarantined[0]["path"], &quarantined[0]["rule"]], ["lib/b", "--allow src/**"]);
    assert_eq!(rig.toprope(&["quarantine", "s", "--show", "lib/b"]).stdout, "stray\n");
    rig.toprope(&["quarantine", "s", "--restore", "./lib/b"]).succeeds();
    rig.toprope(&["land", "s"]).succeeds();
    assert_eq!(sh(&rig, "cat lib/b src/new; ls lib"), "stray\nin scope\nb\n");
}

#[test]
fn with_no_one_to_ask_a_stray_write_ends_the_session_and_the_rest_is_kept() {
    let map = "import mmap, time; f = open('lib/b', 'r+b'); mmap.mmap(f.fileno(), 0)[:1] = b'X'";
    for write in [
        "echo x > lib/b".to_owned(),
        "echo x > lib/b; sleep 600".into(),
        format!("python3 -c \"{map}\""),
    ] {
        let rig = rig();
        rig.roped(&["--name", "s", "--block", "lib/**"], &format!("echo ok > src/a; {write}"))
            .exits(123)
            .stderr_has("reverted a write to `lib/b`");
        assert_eq!(again(&rig, "cat src/a lib/b").succeeds().stdout, "ok\nb\n");
        assert_eq!(column(&rig.audit("revert"), "resource"), ["lib/b"]);
    }
}

#[test]
fn a_checkpoint_sees_a_write_through_memory_that_is_still_mapped() {
    let rig = rig();
    let script = "import mmap, sys
f = open('src/a', 'r+b'); m = mmap.mmap(f.fileno(), 0)
for letter in b'XY':
    m[0] = letter; print(chr(letter), flush=True); sys.stdin.readline()";
    rig.write("map.py", script);
    let mut session = start(&rig, &["--name", "s"], "python3 map.py");
    for letter in ["X", "Y"] {
        session.wait_for_output(letter);
        let id = rig.toprope(&["checkpoint", "s"]).succeeds().stdout.clone();
        rig.toprope(&["diff", "s", "start", id.trim()]).stdout_has(&format!("+{letter}"));
        session.send("\n");
    }
    session.finish().succeeds();
}

#[test]
fn a_person_can_keep_a_write_or_widen_the_scope() {
    let rig = rig();
    let mut session =
        start(&rig, &SCOPED, "echo 1 > README.md; read; echo 2 > lib/b; read; echo 3 > lib/c");
    for choice in ["keep", "widen"] {
        rig.answer(&mut session, &["approve", "--choice", choice]);
        session.send("\n");
    }
    session.finish().succeeds();
    rig.toprope(&["land", "s"]).succeeds();
    assert_eq!(sh(&rig, "cat README.md lib/b lib/c"), "1\n2\n3\n");
}

#[test]
fn a_file_in_scope_may_be_replaced_by_way_of_a_temporary_one() {
    let rig = rig();
    rig.roped(&["--allow", "src/a"], "for i in 1 2 3 4 5; do sed -i s/a/aa/ src/a; done")
        .succeeds();
    rig.roped(&["--allow", "src/a"], "echo 1 > src/a.tmp; sleep 600").exits(123);
}

#[test]
fn warn_reports_and_off_does_not_and_neither_lifts_a_protected_path() {
    let rig = rig();
    rig.user_policy("protected = ['README.md']");
    rig.roped(&["--name", "s", "--allow", "src/**", "--scope", "warn"], "echo 1 > lib/b")
        .succeeds()
        .stderr_has("outside the scope");
    rig.roped(&["--allow", "src/**", "--scope", "off"], "echo 1 > lib/b")
        .succeeds()
        .lacks("outside the scope");
    assert_eq!(column(&rig.audit("scope"), "resource"), ["lib/b"]);
    again(&rig, "echo 1 > README.md").exits(123);
    rig.toprope(&["land", "s"]).succeeds().stderr_has("warning: outside the scope: `lib/b`");
    assert_eq!(sh(&rig, "cat README.md lib/b"), "# Project\n1\n");
}

#[test]
fn in_the_checkout_the_question_comes_before_the_revert_and_protected_paths_are_read_only() {
    let rig = rig();
    rig.user_policy("protected = ['README.md']");
    let mut session =
        start(&rig, &[&SCOPED[..], &["--here"]].concat(), "! echo 1 > README.md && echo 2 > lib/b");
    rig.question(&mut session);
    assert_eq!(rig.read("lib/b"), "2\n");
    rig.answer(&mut session, &["approve"]);
    session.finish().succeeds();
    assert_eq!(sh(&rig, "cat README.md lib/b; git status --porcelain"), "# Project\nb\n");
    assert_eq!(rig.toprope(&["quarantine", "s", "--show", "lib/b"]).stdout, "2\n");
}

#[test]
fn a_masked_secret_that_the_user_replaces_ends_an_unattended_run() {
    let rig = rig();
    rig.write(".env", "old");
    let mut session = start(&rig, &["--here", "--name", "s"], "echo ready; sleep 600");
    session.wait_for_output("ready");
    sh(&rig, "echo hunter2 > ../new; mv ../new .env");
    session.finish().exits(123).stderr_has("replaced outside the session");
    again(&rig, "cat .env").lacks("hunter2");
}

#[test]
fn a_preset_is_fitted_and_printed_and_a_bad_scope_starts_nothing() {
    let rig = rig();
    rig.roped(&["--allow", "src/[a"], "true").exits(125).stderr_has("is not a path pattern");
    rig.roped(&["--preset", "auth"], "true").exits(125).stderr_has("fits no file");
    assert!(rig.list(&["ls"]).is_empty());
    rig.write("tests/t", "");
    rig.commit("Add a test");
    rig.roped(&["--preset", "tests"], "echo 1 > tests/t")
        .succeeds()
        .stderr_has("the tests preset allows tests/**");
    rig.roped(&["--preset", "tests"], "echo 1 > src/a").exits(123);
}

#[test]
fn a_kept_write_goes_on_into_the_file_that_its_writer_has_open() {
    let rig = rig();
    let mut session =
        start(&rig, &SCOPED, "exec 3> README.md; echo before >&3; read; echo after >&3");
    rig.answer(&mut session, &["approve", "--choice", "keep"]);
    session.send("\n");
    assert!(
        rig.answer(&mut session, &["approve", "--choice", "keep"])["diff"]
            .to_string()
            .contains("+after")
    );
    session.finish().succeeds();
    rig.toprope(&["land", "s"]).succeeds();
    assert_eq!(rig.read("README.md"), "before\nafter\n");
}
