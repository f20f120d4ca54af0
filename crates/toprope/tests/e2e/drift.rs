//! The intent monitor in a session.

use toprope_testkit::{Agent, Run, Step};

use crate::rig;

const GOAL: &str = "Fix the rounding of invoice totals";

#[test]
fn unrelated_work_raises_an_alert_and_goes_on_and_related_work_raises_none() {
    let rig = rig();
    rig.roped(&["--goal", GOAL], "echo 'round(total)' > invoice_totals.py")
        .succeeds()
        .lacks("drift");
    assert!(rig.audit("drift").is_empty());
    rig.roped(&["--goal", GOAL], "echo 'margin: 0' | tee banner.css footer.css sidebar.css")
        .succeeds()
        .stderr_has("drift");
    let alerts = rig.audit("drift");
    assert_eq!((alerts.len(), &alerts[0]["rule"]), (1, &"unrelated".into()));
    assert!(alerts[0]["resource"].as_str().unwrap().contains("banner.css"));
}

#[test]
fn an_alert_comes_while_the_work_goes_on_and_can_stop_it() {
    let rig = rig();
    let flags = ["--ask", "wait", "--allow", "src/**", "--scope", "warn"];
    let mut session = rig.start_roped(&flags, "touch a b c; sleep 600");
    let alert = session.wait_for("an alert", |_| rig.list(&["pending", "--alerts"]).pop());
    assert_eq!(
        [&alert["kind"], &alert["rule"], &rig.list(&["ls"])[0]["state"]],
        ["drift", "outside-scope", "running"]
    );
    assert!(rig.list(&["pending"]).is_empty());
    rig.toprope(&["deny", alert["id"].as_str().unwrap()]).succeeds();
    session.finish().exits(123);
}

#[test]
fn a_run_of_errors_alerts_and_the_agent_is_steered() {
    let rig = rig();
    let waits = Step::shell("until test -e steered; do sleep 0.05; done");
    let agent = rig
        .agent(Agent::Claude, std::iter::repeat_n(Step::shell("make missing"), 6).chain([waits]));
    let mut session = agent.start_roped(&["--ask", "wait", "--here"]);
    let alert = session.wait_for("an alert", |_| rig.list(&["pending", "--alerts"]).pop());
    assert_eq!(alert["rule"], "tool-errors");
    rig.toprope_command(&[
        "approve",
        alert["id"].as_str().unwrap(),
        "--choice",
        "steer",
        "-m",
        "look in docs/",
    ])
    .run()
    .succeeds();
    rig.write("steered", "");
    session.finish().succeeds();
    assert!(format!("{:?}", agent.last_turn()).contains("look in docs/"));
}
