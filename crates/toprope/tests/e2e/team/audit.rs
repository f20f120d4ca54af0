use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use toprope_testkit::{Value, Visitor, json, wait_until};

use super::*;

/// Lets the machines' threads end when the test fails, too.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn no_event_is_lost_or_repeated_when_a_server_and_the_database_die() {
    let mut org = organisation();
    let (first, second) = thread::scope(|scope| {
        let racing = scope.spawn(|| org.serve());
        (org.serve(), racing.join().unwrap())
    });
    let machines =
        [&first, &first, &second, &second].map(|server| org.machine(server, OWNER, "web"));
    let (over, sent, failed) = (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
    let grows = |what, counter: &AtomicUsize| {
        let before = counter.load(SeqCst);
        wait_until(what, || counter.load(SeqCst) >= before + 6);
    };
    let _first = thread::scope(|scope| {
        let _over = Raise(&over);
        for rig in &machines {
            scope.spawn(|| {
                let sessions = [Writer::new(rig, "one"), Writer::new(rig, "two")];
                while !over.load(SeqCst) {
                    sessions
                        .iter()
                        .for_each(|it| it.allowed((0..10).map(|n| format!("make {n}\0"))));
                    if rig.toprope(&["team", "sync"]).code == 0 { &sent } else { &failed }
                        .fetch_add(1, SeqCst);
                }
            });
        }
        // Holds the next inserts inside their transactions, so that each kill is mid-stream.
        let stall = |org: &Organisation| {
            org.database.query("INSERT INTO stall DEFAULT VALUES");
            let sleeping = "SELECT count(*) > 2 FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
            wait_until("inserts in flight", || org.database.query(sleeping) == "t");
        };
        org.database.query(
            "CREATE TABLE stall ();
             CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
               'BEGIN WHILE EXISTS (SELECT FROM stall) LOOP PERFORM pg_sleep(0.1); END LOOP; RETURN NULL; END';
             CREATE TRIGGER stall AFTER INSERT ON events EXECUTE FUNCTION stall()",
        );
        grows("uploads", &sent);
        stall(&org);
        let url = first.url.clone();
        drop(first);
        org.database.query("DELETE FROM stall");
        grows("failed uploads", &failed);
        let first = org.serve_at(&url);
        grows("uploads", &sent);
        stall(&org);
        org.database.crash();
        grows("failed uploads", &failed);
        org.database.restart();
        org.database.query("DELETE FROM stall");
        grows("uploads", &sent);
        first
    });

    // To a machine, an acknowledgement that was lost looks like this.
    machines[0].toprope(&["team", "sync", "--all"]).succeeds();
    let identity =
        |event: &Value| format!("{} {} {}", event["session_id"], event["seq"], event["hash"]);
    let mut written = Vec::new();
    for rig in &machines {
        rig.toprope(&["team", "sync"]).succeeds();
        written.extend(rig.list(&["audit"]).iter().map(identity));
    }
    let viewer = org.sign_in(&second, "viewer@example.com", "viewers");
    let export = viewer.get(&format!("{}/audit/export?format=jsonl", second.url)).1;
    let mut stored: Vec<_> = export.lines().map(|line| identity(&line.parse().unwrap())).collect();
    stored.sort();
    written.sort();
    assert!(
        written.len() >= 600 && stored == written,
        "{} stored, {} written",
        stored.len(),
        written.len()
    );
    assert_eq!(viewer.get(&format!("{}/chains", second.url)).1.matches(">intact<").count(), 8);
}

#[test]
fn gaps_and_changes_show_and_secrets_and_earlier_sessions_stay_home() {
    let org = organisation();
    let (server, rig) = (org.serve(), crate::rig());
    let (private, resumed) = (Writer::new(&rig, "private"), Writer::new(&rig, "resumed"));
    private.allowed(["echo diary"]);
    resumed.allowed(["echo before"]);
    rig.toprope(&["join", &server.url, &org.invite(OWNER, "web")]).succeeds();
    resumed.allowed([
        "API_TOKEN=hunter2hunter2 make",
        "=cmd|' /c calc'!A1",
        "echo '<script>alert(1)</script>'",
    ]);
    resumed.allowed((0..40).map(|_| "\u{1}".repeat(64 << 10)));
    rig.toprope(&["team", "sync"]).succeeds().stderr_has("sent 43 events");

    let token =
        serde_json::from_str::<Value>(&rig.read("~/.config/toprope/team.json")).unwrap()["token"]
            .take();
    let machine = Visitor::default();
    let request = || machine.client.post(format!("{}/api/v1/events", server.url));
    let send = |events: &[&Value]| {
        machine.send(request().bearer_auth(token.as_str().unwrap()).json(events)).0
    };
    let elsewhere = crate::rig();
    let chain = |name| {
        Writer::new(&elsewhere, name).allowed(["one", "two", "three"]);
        elsewhere.list(&["audit", name])
    };
    let (gappy, mut changed) = (chain("gappy"), chain("changed"));
    changed[2]["resource"] = json!("harmless");
    assert_eq!(send(&[&gappy[0], &gappy[2], &changed[0], &changed[1], &changed[2]]), 200);
    assert_eq!(send(&[&gappy[0]; 1001]), 413);
    assert_eq!(machine.send(request().bearer_auth("guess").json(&[&gappy[1]])).0, 401);

    let viewer = org.sign_in(&server, "viewer@example.com", "viewers");
    let get = |path: &str| viewer.get(&format!("{}/{path}", server.url)).1;
    let chains = get("chains");
    assert!(
        chains.contains("event 2 is missing") && chains.contains("event 3 was changed"),
        "{chains}"
    );
    assert_eq!(chains.matches(">intact<").count(), 1);
    let csv = get("audit/export?format=csv");
    assert!(
        csv.contains("echo before")
            && csv.contains("\"'=cmd")
            && csv.contains("API_TOKEN=[redacted]")
    );
    assert!(!csv.contains("diary") && !csv.contains("hunter2"));
    let found = get("audit?text=ALERT&effect=allow&kind=");
    assert!(found.contains("&lt;script&gt;alert(1)") && !found.contains("echo before"));

    assert_eq!(send(&gappy.iter().collect::<Vec<_>>()), 200);
    assert!(!get("chains").contains("is missing"));
}
