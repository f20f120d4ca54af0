//! Real sessions on an enrolled machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use toprope_testkit::{Agent, HttpServer, Run, StatusCode, Step, Usage, wait_for, wait_until};

use super::*;

const ASK_BEFORE_TOUCH: &str =
    r#"permissions = [{ action = "shell", resource = "touch *", effect = "ask" }]"#;
const WAIT: [&str; 3] = ["--here", "--ask", "wait"];

#[test]
fn a_running_session_follows_the_baseline_and_reports_by_itself() {
    let org = organisation();
    let server = org.serve();
    let rig = org.machine(&server, OWNER, "web");
    let script = "echo ready; while touch made; do sleep 0.2; done; echo stopped";
    let mut session = rig.start_roped(&["--name", "loop"], script);
    session.wait_for_output("ready");
    org.publish(&[], &ASK_BEFORE_TOUCH.replace("ask", "deny"));
    rig.toprope(&["team", "sync"]).succeeds();
    session.finish().succeeds().stdout_has("stopped").stderr_has("baseline everyone v1");
    let refusals = "SELECT count(*) FROM events WHERE effect = 'deny' AND resource = 'touch made'";
    let mut next = rig.run_command(&[], &["cat"]).start_talking();
    next.wait_for("the refusal to be reported", |_| {
        (org.database.query(refusals) == "1").then_some(())
    });
    next.finish().succeeds();

    drop(server);
    let offline = rig.toprope(&["resume", "loop", "--", "sh", "-c", "touch again"]);
    offline.fails().stderr_has("baseline everyone v1").stderr_has("goes with the next session");
}

#[test]
fn only_another_person_can_approve_where_the_baseline_says_so() {
    let org = organisation();
    let server = org.serve();
    // The owner's "always", from before the baseline, must not count.
    let rig = org.machine(&server, OWNER, "web");
    rig.user_policy(
        &ASK_BEFORE_TOUCH
            .replace("]", r#", { action = "shell", resource = "mkdir *", effect = "ask" }]"#),
    );
    let mut earlier = rig.start_roped(&WAIT, "touch deployed; rm deployed");
    rig.answer(&mut earlier, &["approve", "--always"]);
    earlier.finish().succeeds();
    org.publish(&[], &format!("other_approver = ['permission']\n{ASK_BEFORE_TOUCH}"));
    rig.toprope(&["team", "sync"]).succeeds();

    let mut session = rig.start_roped(
        &[&WAIT[..], &["--name", "work"]].concat(),
        "mkdir own; touch deployed; touch refused",
    );
    assert_eq!(rig.answer(&mut session, &["approve"])["resource"], "mkdir own");
    let question = rig.question(&mut session);
    rig.toprope(&["approve", question["id"].as_str().unwrap()])
        .exits(1)
        .stderr_has("someone other than you");
    rig.toprope(&["allow", "work", "shell", "touch deployed"])
        .exits(1)
        .stderr_has("someone other than you");
    let key = wait_for("the question on the server", || {
        org.database.query("SELECT key FROM questions").parse::<i64>().ok()
    });
    let answer = |email| {
        org.sign_in(&server, email, "approvers")
            .post(&format!("{}/questions/{key}", server.url), &[("choice", "once")])
            .0
    };
    assert_eq!(answer(OWNER), 403);
    assert!(!rig.exists("deployed"));
    assert_eq!(answer("lead@example.com"), 200);
    wait_until("the approved command", || rig.exists("deployed"));
    assert_eq!(rig.answer(&mut session, &["deny"])["resource"], "touch refused");
    session.finish().fails();
    assert!(rig.exists("own") && !rig.exists("refused"));
    assert!(
        rig.audit("approval")
            .iter()
            .any(|it| it["approver"] == "lead@example.com" && it["resource"] == "touch deployed")
    );
}

#[test]
fn a_collector_gets_every_event_after_an_outage_and_a_webhook_hears_of_questions() {
    let is_up = Arc::new(AtomicBool::new(false));
    let status = is_up.clone();
    let collector = HttpServer::start(move |_| {
        if status.load(SeqCst) { StatusCode::OK } else { StatusCode::BAD_GATEWAY }
    });
    let (webhook, rig) = (HttpServer::saying("ok"), crate::rig());
    let report = format!(
        "[report]\notlp = '{}/v1/logs'\nwebhook = '{}/hook'",
        collector.url(),
        webhook.url()
    );
    rig.project_policy(&format!("{ASK_BEFORE_TOUCH}\n{report}"));
    rig.set_env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20key,x-team=web");
    let ask = || {
        let mut session = rig.start_roped(&WAIT, "touch '<!channel>' --token=hunter2hunter2");
        rig.question(&mut session);
        session
    };
    let mut untrusted = ask();
    rig.answer(&mut untrusted, &["deny"]);
    untrusted.finish().fails();
    assert!(collector.requests().is_empty() && webhook.requests().is_empty());

    rig.toprope(&["trust"]).succeeds();
    let before = rig.list(&["audit"]).len();
    let mut session = ask();
    let told = wait_for("the webhook", || webhook.requests().pop()).json();
    assert_eq!(told["id"], rig.answer(&mut session, &["deny"])["id"]);
    assert!(
        told["text"].as_str().unwrap().contains("&lt;!channel&gt;")
            && !told.to_string().contains("hunter2"),
        "{told}"
    );
    session.finish().stderr_has("goes with the next session");

    let (missed, refused) = (rig.list(&["audit"]).split_off(before), collector.requests().len());
    is_up.store(true, SeqCst);
    let _next = rig.run_command(&["--here"], &["cat"]).start_talking();
    let request = wait_for("the export", || collector.requests().into_iter().nth(refused));
    assert_eq!(
        (request.path.as_str(), request.header("authorization")),
        ("/v1/logs", Some("Bearer key"))
    );
    let exported = request.json()["resourceLogs"][0]["scopeLogs"][0]["logRecords"].to_string();
    assert!(
        missed.len() >= 4
            && missed.iter().all(|event| exported.contains(event["hash"].as_str().unwrap()))
    );
}

#[test]
fn what_one_machine_spends_stops_an_agent_on_another() {
    let org = organisation();
    let server = org.serve();
    org.publish(&[], "[budget]\nday_usd = 2.5");
    let dollar =
        Usage { input: 50_000, cache_read: 0, cache_write: 0, output: 50_000, reasoning: 0 };
    let work = |remote, files: &[&str]| {
        let rig = org.machine(&server, OWNER, "web");
        rig.git(&["remote", "add", "origin", remote]);
        rig.write("~/.config/toprope/prices.toml", "'*' = { input = 10, output = 10 }");
        let steps = files.iter().map(|file| Step::shell(format!("touch {file}")).using(dollar));
        let outcome = rig.agent(Agent::Claude, steps).roped(&["--here"]);
        rig.toprope(&["team", "sync"]).succeeds();
        (rig, outcome)
    };
    work("git@git.example.com:acme/shop.git", &["one", "two"]).1.succeeds();
    let (second, outcome) = work("https://git.example.com/acme/shop", &["three", "four"]);
    outcome.exits(123).stderr_has("of today's budget of $2.50");
    assert!(second.exists("three") && !second.exists("four"));
    assert_eq!(
        org.database.query("SELECT project, round(sum(usd)) FROM charges GROUP BY 1"),
        "git.example.com/acme/shop|3"
    );
}
