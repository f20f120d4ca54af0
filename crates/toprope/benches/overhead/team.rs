//! The team server: taking in a million events from 200 machines, and its pages once it has them.

use std::thread;
use std::time::Instant;

use toprope_core::{Action, ActionKind, Effect, Event, EventKind};
use toprope_ledger::Entry;
use toprope_testkit::{Organisation, Value, Visitor, json};

use crate::timer::{Contender, compare};

const MACHINES: usize = 200;
const SESSIONS_EACH: usize = 5;
const SESSION_EVENTS: i64 = 1000;
const BATCH: usize = 100;

pub fn measure() {
    let org = Organisation::new(crate::TOPROPE);
    let (server, http) = (org.serve(), Visitor::default());
    org.publish(&[], "forbidden = ['terraform apply *']");
    let post = |path: &str| http.client.post(format!("{}/api/v1/{path}", server.url));
    let join = |number| {
        let code = org.invite(&format!("user{number}@example.com"), "web");
        let asked = json!({"invitation": code.split('.').next(), "name": "laptop"});
        let joined: Value = http.send(post("join").json(&asked)).1.parse().unwrap();
        joined["token"].as_str().unwrap().to_owned()
    };
    let tokens: Vec<_> = (0..MACHINES).map(join).collect();

    let started = Instant::now();
    thread::scope(|scope| {
        for token in &tokens {
            scope.spawn(|| {
                for _ in 0..SESSIONS_EACH {
                    for batch in session().chunks(BATCH) {
                        assert_eq!(
                            http.send(post("events").bearer_auth(&*token).json(batch)).0,
                            200
                        );
                    }
                }
            });
        }
    });
    let seconds = started.elapsed().as_secs_f64();
    let stored: usize = org.database.query("SELECT sum(verified) FROM chains").parse().unwrap();
    assert_eq!(stored, MACHINES * SESSIONS_EACH * SESSION_EVENTS as usize);
    println!(
        "\n{stored} events from {MACHINES} machines, {BATCH} a request: {:.0} a second",
        stored as f64 / seconds
    );

    org.database.query("ANALYZE");
    let viewer = org.sign_in(&server, "viewer@example.com", "viewers");
    let paths = [
        "/",
        "/audit",
        "/audit?effect=deny",
        "/audit?kind=land",
        "/audit?text=module_7",
        "/chains",
        "/machines",
        "/baseline",
        "/baseline/1",
        "/audit?text=nowhere",
    ];
    compare(
        "the team server's pages at that size",
        9,
        paths.map(|path| page(&viewer, &server.url, path)).into(),
    );
}

pub fn page<'a>(visitor: &'a Visitor, base: &'a str, path: &'a str) -> Contender<'a> {
    let round = move || {
        let started = Instant::now();
        assert_eq!(visitor.get(&format!("{base}{path}")).0, 200);
        started.elapsed()
    };
    (path, Box::new(round))
}

pub fn event(number: i64) -> Event {
    let action = Action::new(
        ActionKind::Shell,
        format!("cargo test --package shop module_{}", number % 300),
    );
    let effect = if number % 50 == 0 { Effect::Deny } else { Effect::Allow };
    Event::new(EventKind::Decision, "it stays in the tree")
        .about(&action)
        .ruled(effect, "guided: local (profile)")
}

fn session() -> Vec<Entry> {
    let (session_id, mut head) = (toprope_core::random_hex::<6>(), String::new());
    let entry = |seq| {
        let mut entry = Entry {
            event: event(seq),
            session: "fix-checkout".into(),
            session_id: session_id.clone(),
            project: "/home/user/shop".into(),
            user: "user".into(),
            policy_hash: "0".repeat(32),
            id: seq,
            seq,
            hash: String::new(),
        };
        head = entry.digest(&head);
        entry.hash.clone_from(&head);
        entry
    };
    (1..=SESSION_EVENTS).map(entry).collect()
}
