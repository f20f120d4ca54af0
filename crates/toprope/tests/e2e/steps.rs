//! Plans, and the review of each step.

use toprope_testkit::{Agent, Rig, Run, Step};

use crate::rig;

const GATES: [&str; 5] = ["--gates", "--ask", "wait", "--name", "one"];

fn files(rig: &Rig, session: &str) -> String {
    rig.toprope(&["diff", session, "--name-only"]).succeeds().stdout.replace('\n', " ")
}

#[test]
fn claude_has_one_step_approved_and_one_redone_and_is_forked_from_the_first() {
    let rig = rig();
    rig.write(
        "~/plan.md",
        "\u{feff}# Plan\r\n1. Add the parser\r\n2. Add the printer\r\n3. Add the docs\r\n",
    );
    let done = || Step::shell("toprope step done 'as asked'");
    let steps = [
        Step::write("parser.txt", "parse\n"),
        Step::tool("step_done", toprope_testkit::json!({"summary": "parsed"})),
        Step::shell(
            "echo wrong > printer.txt; echo more >> parser.txt; git add -A; git commit -qm Wrong",
        ),
        done(),
        Step::shell("echo right > printer.txt"),
        done(),
        Step::write("docs.txt", "docs\n"),
        done(),
    ];
    let agent = rig.agent(Agent::Claude, steps);
    let mut session = agent
        .start_roped(&[&GATES[..], &["--plan", rig.path("~/plan.md").to_str().unwrap()]].concat());

    let first = rig.question(&mut session);
    assert_eq!(
        [&first["kind"], &first["resource"], &first["agent_reason"]],
        ["step", "Add the parser", "parsed"]
    );
    assert!(
        first["diff"].as_str().unwrap().contains("+parse")
            && first["detail"].as_str().unwrap().contains("confidence: 85%")
    );
    assert_eq!(rig.list(&["ls"])[0]["state"], "paused");
    rig.answer(&mut session, &["approve"]);
    assert_eq!(
        rig.answer(&mut session, &["deny", "--reason", "print it properly"])["resource"],
        "Add the printer"
    );
    let redone = rig.answer(&mut session, &["approve"]);
    assert!(
        redone["diff"].as_str().unwrap().contains("+right")
            && !redone["diff"].as_str().unwrap().contains("more")
    );
    assert_eq!(rig.answer(&mut session, &["approve"])["resource"], "Add the docs");
    session.finish().succeeds();
    assert!(agent.result(3).contains("print it properly"));
    assert_eq!(rig.audit("approval").len(), 4);

    rig.toprope(&["fork", "one", "step-1", "--name", "two"]).succeeds();
    assert_eq!(
        [files(&rig, "one"), files(&rig, "two")],
        ["docs.txt parser.txt printer.txt ", "parser.txt "]
    );
    rig.toprope(&["land", "one"]).succeeds();
    assert_eq!(
        [rig.read("parser.txt"), rig.read("printer.txt"), rig.git(&["log", "--format=%s"])],
        ["parse\n", "right\n", "Start"]
    );
}

#[test]
fn an_agent_that_never_reports_is_reviewed_and_tries_again() {
    let rig = rig();
    let agent = rig.agent(
        Agent::Claude,
        [Step::write("wrong.txt", "x"), Step::say("Done."), Step::write("right.txt", "x")],
    );
    let mut session = agent.start_roped(&GATES);
    assert_eq!(rig.answer(&mut session, &["deny"])["resource"], "Changes that no one has reviewed");
    rig.answer(&mut session, &["approve"]);
    session.finish().succeeds();
    assert_eq!(files(&rig, "one"), "right.txt ");
}

#[test]
fn unreviewed_work_is_kept_and_does_not_land() {
    let rig = rig();
    rig.roped(&["--gates", "--name", "one"], "echo work > new").exits(123);
    rig.toprope(&["land", "one"]).exits(1).stderr_has("toprope review one");
    assert!(!rig.exists("new"));

    let mut review = rig.toprope_command(&["review", "one"]).start();
    rig.answer(&mut review, &["approve"]);
    review.finish().succeeds();
    // Committing what was approved needs no second review. A commit of anything else does.
    rig.toprope(&["exec", "one", "--", "sh", "-c", "git add -A; git commit -qm Work"]).succeeds();
    rig.toprope(&["land", "one"]).succeeds();
    rig.toprope(&[
        "exec",
        "one",
        "--",
        "sh",
        "-c",
        "echo other > new; git commit -qam Other; echo work > new",
    ])
    .exits(123);
    rig.toprope(&["land", "one"]).exits(1);
}

#[test]
fn rolling_back_goes_to_any_earlier_step_and_failing_tests_lower_the_confidence() {
    let rig = rig();
    rig.user_policy("test = 'test ! -e c'");
    let mut session = rig.start_roped(
        &GATES,
        "for name in a b c; do touch $name; toprope step done $name; done; ls",
    );
    assert!(
        rig.answer(&mut session, &["approve"])["detail"]
            .as_str()
            .unwrap()
            .contains("confidence: 100%")
    );
    rig.answer(&mut session, &["approve"]);
    let third = rig.answer(&mut session, &["approve", "--choice", "roll_back", "-m", "nowhere"]);
    assert!(third["detail"].as_str().unwrap().contains("tests: failed (-50)"));
    assert!(
        rig.answer(&mut session, &["approve", "--choice", "roll_back", "-m", "step-1"])["reason"]
            .as_str()
            .unwrap()
            .contains("nowhere")
    );
    session.finish().succeeds().stdout_has("Step 3 was rolled back");
    assert_eq!(files(&rig, "one"), "a ");
}

#[test]
fn without_gates_a_step_is_recorded_and_asks_nothing() {
    let rig = rig();
    rig.write("plan.md", "- First\n- Second\n");
    rig.roped(&["--plan", "plan.md"], "touch a; toprope step done")
        .succeeds()
        .stdout_has("Next is step 2: Second");
    assert!(
        rig.list(&["timeline"])
            .iter()
            .any(|checkpoint| checkpoint["kind"] == "step" && checkpoint["title"] == "First")
    );
    rig.roped(&["--plan", "README.md"], "true").exits(125).stderr_has("it has no steps");
}
