//! Ceilings on spend, with the real agents.

use std::sync::{Arc, Barrier};

use toprope_testkit::{Agent, HttpServer, MODEL_KEY, Rig, Run, Step, Usage, Value, json};

use super::CURL;
use crate::rig;

/// Whatever its kind, a token costs a hundred-thousandth of a dollar.
const FLAT_PRICES: &str = "'*' = { input = 10, output = 10 }";
/// One dollar at those prices.
const DOLLAR: Usage =
    Usage { input: 40_000, cache_read: 30_000, cache_write: 0, output: 20_000, reasoning: 10_000 };

fn priced_rig() -> Rig {
    let rig = rig();
    rig.write("~/.config/toprope/prices.toml", FLAT_PRICES);
    rig
}

fn listed(rig: &Rig, name: &str) -> Value {
    rig.list(&["ls"]).into_iter().find(|session| session["name"] == name).unwrap()
}

fn is_stopped_by_its_budget_and_resumes(agent: Agent) {
    let rig = priced_rig();
    let steps =
        ["one", "two", "three"].map(|name| Step::shell(format!("touch {name}")).using(DOLLAR));
    let agent = rig.agent(agent, steps);
    let mut session =
        agent.start_roped(&["--here", "--name", "s", "--budget", "1.5", "--ask", "wait"]);
    let question = rig.question(&mut session);
    assert_eq!(question["kind"], "budget", "{question}");
    assert_eq!(listed(&rig, "s")["state"], "paused");
    assert_eq!(agent.model.reports().len(), 2);

    rig.toprope(&["resume", "s", "--budget", "20"]).succeeds();
    let outcome = session.finish();
    outcome.succeeds().stderr_has("$3.0");
    assert!(rig.exists("three"));
    let (session, tokens) = (listed(&rig, "s"), agent.model.usage().total());
    assert_eq!(session["tokens"], tokens);
    assert!(
        (session["cost_usd"].as_f64().unwrap() - tokens as f64 / 1e5).abs() < 1e-9,
        "{session}"
    );
}

#[test]
fn claude_is_stopped_and_resumes() {
    is_stopped_by_its_budget_and_resumes(Agent::Claude);
}

#[test]
fn codex_is_stopped_and_resumes() {
    is_stopped_by_its_budget_and_resumes(Agent::Codex);
}

#[test]
fn opencode_is_stopped_and_resumes() {
    is_stopped_by_its_budget_and_resumes(Agent::Opencode);
}

#[test]
fn opencode2_is_stopped_and_resumes() {
    is_stopped_by_its_budget_and_resumes(Agent::Opencode2);
}

#[test]
fn gemini_is_stopped_and_resumes() {
    is_stopped_by_its_budget_and_resumes(Agent::Gemini);
}

/// A model whose every answer costs a dollar, once `before_answering` returns.
fn dollar_model(rig: &Rig, before_answering: impl Fn() + Send + Sync + 'static) -> HttpServer {
    let model = HttpServer::start(move |_| {
        before_answering();
        json!({"usage": {"input_tokens": 0, "output_tokens": 100_000}}).to_string()
    });
    rig.set_env("ANTHROPIC_BASE_URL", model.url());
    rig.set_env("ANTHROPIC_API_KEY", MODEL_KEY);
    let request = format!(
        r#"{CURL} -H "x-api-key: $ANTHROPIC_API_KEY" -d '{{"model": "m", "max_tokens": 100000}}' $ANTHROPIC_BASE_URL/v1/messages"#
    );
    rig.write_program(
        "~/agent/claude",
        &format!("#!/bin/bash\nfor _ in $(seq ${{!#}}); do {request}; done\n"),
    );
    rig.prepend_path(&rig.path("~/agent"));
    model
}

fn ask(rig: &Rig, flags: &[&str], times: &str) -> toprope_testkit::Running {
    rig.run_command(flags, &["claude", times]).start()
}

#[test]
fn an_unattended_session_ends_at_its_budget_and_only_its_own_can_be_raised() {
    let rig = priced_rig();
    let model = dollar_model(&rig, || ());
    rig.user_policy("budget.session_usd = 4");
    let own = rig.write("~/own.toml", "budget.session_usd = 2");
    ask(&rig, &["--name", "s", "--policy", own.to_str().unwrap()], "9")
        .finish()
        .exits(123)
        .stderr_has("--budget");
    assert_eq!(model.requests().len(), 2);
    rig.toprope(&["resume", "s", "--", "claude", "9"]).exits(123);
    assert_eq!(model.requests().len(), 2);
    rig.toprope(&["resume", "s", "--budget", "99", "--", "claude", "9"])
        .exits(123)
        .stderr_has("user policy");
    assert_eq!((model.requests().len(), rig.audit("budget").len()), (4, 3));
}

#[test]
fn approving_doubles_the_sessions_own_budget() {
    let rig = priced_rig();
    let model = dollar_model(&rig, || ());
    let mut session = ask(&rig, &["--budget", "1", "--ask", "wait"], "9");
    rig.answer(&mut session, &["approve"]);
    assert_eq!(rig.answer(&mut session, &["deny"])["resource"], "$2.00");
    session.finish().exits(123);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn requests_in_flight_hold_parallel_sessions_to_the_days_budget() {
    let rig = priced_rig();
    // No answer comes until two requests are in flight, and the test has started all the sessions.
    let all_started = Arc::new(Barrier::new(3));
    let waiting = all_started.clone();
    let model = dollar_model(&rig, move || _ = waiting.wait());
    rig.user_policy("budget.day_usd = 2");
    let mut sessions = ["a", "b", "c", "d"].map(|name| ask(&rig, &["--name", name], "1"));
    sessions[0].wait_for("four sessions", |_| {
        (rig.audit("decision").iter().filter(|it| it["action"] == "model.use").count() == 4)
            .then_some(())
    });
    all_started.wait();
    let mut codes = sessions.map(|session| session.finish().code);
    codes.sort_unstable();
    assert_eq!((codes, model.requests().len()), ([0, 0, 123, 123], 2));
}

#[test]
fn warn_says_so_once_and_goes_on() {
    let rig = priced_rig();
    let model = dollar_model(&rig, || ());
    rig.user_policy("budget = { session_usd = 1, on_limit = 'warn' }");
    ask(&rig, &[], "4").finish().succeeds().stderr_has("has spent $1.00 of its budget");
    assert_eq!((model.requests().len(), rig.audit("budget").len()), (4, 1));
}

#[test]
fn a_model_with_no_price_is_not_free() {
    let rig = rig();
    let model = dollar_model(&rig, || ());
    ask(&rig, &["--name", "s", "--budget", "5"], "9")
        .finish()
        .exits(123)
        .stderr_has("`m` has no price");
    assert_eq!((model.requests().len(), &listed(&rig, "s")["cost_usd"]), (1, &Value::Null));
}

#[test]
fn a_broken_price_table_stops_the_session_before_it_starts() {
    let rig = rig();
    rig.write("~/.config/toprope/prices.toml", "m = { input = 'cheap' }");
    rig.roped(&["--here"], "touch ran").exits(125).stderr_has("prices.toml").stderr_has("help:");
    assert!(!rig.exists("ran"));
}
