//! The ledger, through its interface and against edits of its file.
#![cfg(test)]

use std::path::Path;

use tempfile::TempDir;
use toprope_core::{Action, ActionKind, Dirs, Effect, Event, EventKind, SessionRecord};
use toprope_ledger::{
    Ceiling, Ceilings, FILE_NAME, Filter, Flaw, Ledger, LedgerError, Tokens, Usage,
};

fn open(home: &TempDir) -> Result<Ledger, LedgerError> {
    let path = || home.path().to_owned();
    Ledger::open(&Dirs { home: path(), config: path(), state: path(), system: path() })
}

fn fresh() -> (TempDir, Ledger) {
    let home = TempDir::new().unwrap();
    let ledger = open(&home).unwrap();
    (home, ledger)
}

fn record(id: &str, name: &str) -> SessionRecord {
    SessionRecord { id: id.into(), name: name.into(), project: "/p".into(), ..Default::default() }
}

fn start(ledger: &Ledger, name: &str) -> SessionRecord {
    let session = record(name, name);
    ledger.insert_session(&session).unwrap();
    session
}

fn decision(command: &str, effect: Effect) -> Event {
    Event::new(EventKind::Decision, "")
        .about(&Action::new(ActionKind::Shell, command))
        .ruled(effect, "rule")
}

fn tamper(home: &TempDir, sql: &str) {
    rusqlite::Connection::open(home.path().join(FILE_NAME)).unwrap().execute_batch(sql).unwrap();
}

fn costing(cost_usd: Option<f64>) -> Usage {
    let tokens = Tokens { input: 7, reasoning: 3, ..Tokens::default() };
    Usage { model: "m".into(), tokens, cost_usd, ..Usage::default() }
}

#[test]
fn a_name_is_taken_until_its_session_is_removed() {
    let (_home, ledger) = fresh();
    let first = start(&ledger, "a");
    ledger.append(&first, &decision("ls", Effect::Allow)).unwrap();
    let second = record("b", "a");
    assert!(matches!(ledger.insert_session(&second), Err(LedgerError::NameTaken(_))));
    ledger.remove_session("a").unwrap();
    assert_eq!(ledger.session("a").unwrap(), None);
    assert_eq!(ledger.last_named(Path::new("/p"), "a").unwrap().unwrap(), "a");
    ledger.insert_session(&second).unwrap();
    let paused = ledger.update_session("b", |record| record.paused = true).unwrap();
    assert_eq!(ledger.find_session(Path::new("/p"), "a").unwrap(), Some(paused));
    assert_eq!(ledger.sessions(None).unwrap().len(), 1);
    assert_eq!(ledger.sessions(Some(Path::new("/q"))).unwrap(), []);
    assert_eq!(ledger.last_events(&Filter::default(), 9).unwrap().len(), 1);
}

#[test]
fn twenty_writers_create_and_share_one_ledger() {
    let home = TempDir::new().unwrap();
    std::thread::scope(|scope| {
        for writer in 0..20 {
            let home = &home;
            scope.spawn(move || {
                let ledger = open(home).unwrap();
                let session = start(&ledger, &writer.to_string());
                (0..5).for_each(|_| ledger.append(&session, &decision("ls", Effect::Ask)).unwrap());
            });
        }
    });
    let reports = open(&home).unwrap().verify(None, None).unwrap();
    assert_eq!(reports.iter().filter(|chain| (chain.events, chain.flaw) == (5, None)).count(), 20);
}

#[test]
fn verify_names_each_kind_of_tampering() {
    for (sql, flaw) in [
        ("UPDATE events SET effect = 'allow' WHERE seq = 2", Flaw::Changed(2)),
        ("UPDATE events SET kind = 'nonsense' WHERE seq = 1", Flaw::Changed(1)),
        ("UPDATE events SET project = '/q' WHERE seq = 3", Flaw::Changed(3)),
        ("DELETE FROM events WHERE seq = 2", Flaw::Missing(2)),
        ("DELETE FROM events WHERE seq = 3", Flaw::Cut(2)),
        ("DELETE FROM events", Flaw::Cut(0)),
        ("DELETE FROM sessions", Flaw::WrongHead),
    ] {
        let (home, ledger) = fresh();
        let events = ["a", "b", "c"].map(|command| decision(command, Effect::Deny));
        ledger.append_all(&start(&ledger, "s"), &events).unwrap();
        let found = || ledger.verify(Some(Path::new("/p")), None).unwrap()[0].flaw;
        assert_eq!(found(), None);
        tamper(&home, sql);
        assert_eq!(found(), Some(flaw), "{sql}");
    }
}

#[test]
fn filters_combine_and_pages_follow_on() {
    let (_home, ledger) = fresh();
    let (a, b) = (start(&ledger, "a"), start(&ledger, "b"));
    ledger.append_all(&a, &vec![decision("ls", Effect::Allow); 1500]).unwrap();
    ledger.append(&b, &decision("echo 100%", Effect::Deny)).unwrap();
    ledger.append(&b, &Event::new(EventKind::Land, "100 files")).unwrap();
    let ids = |filter| -> Vec<_> {
        ledger.last_events(&filter, 2).unwrap().iter().map(|entry| entry.id).collect()
    };
    let all = Filter::default;
    assert_eq!(ids(Filter { effect: Some(Effect::Deny), ..all() }), [1501]);
    assert_eq!(ids(Filter { kind: Some(EventKind::Land), ..all() }), [1502]);
    assert_eq!(ids(Filter { text: Some("00%".into()), ..all() }), [1501]);
    assert_eq!(ids(Filter { session_id: Some("a".into()), before: Some(9), ..all() }), [8, 7]);
    let seen: Vec<_> =
        ledger.batches(all()).flat_map(Result::unwrap).map(|entry| entry.id).collect();
    assert_eq!(seen, Vec::from_iter(1..=1502));
}

#[test]
fn no_secret_reaches_the_disk() {
    let (home, ledger) = fresh();
    ledger.register_secret("open-sesame");
    let command = ["login", "--token", "swordfish"].map(String::from).to_vec();
    let session =
        SessionRecord { command, goal: Some("use open-sesame".into()), ..record("a", "a") };
    ledger.insert_session(&session).unwrap();
    ledger
        .append(&session, &decision("X_TOKEN=swordfish visible open-sesame", Effect::Ask))
        .unwrap();
    let log = std::fs::read(home.path().join(format!("{FILE_NAME}-wal"))).unwrap();
    let log = String::from_utf8_lossy(&log);
    assert!(log.contains("visible") && !log.contains("swordfish") && !log.contains("sesame"));
}

#[test]
fn a_newer_or_damaged_ledger_is_refused() {
    let (home, _ledger) = fresh();
    tamper(&home, "PRAGMA user_version = 2");
    assert!(matches!(open(&home), Err(LedgerError::Newer { found: 2, .. })));
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join(FILE_NAME), "not a database, but long enough").unwrap();
    assert!(open(&home).err().unwrap().to_string().contains("move it aside"));
}

#[test]
fn reservations_count_against_the_day_across_ledgers() {
    let (home, one) = fresh();
    let other = open(&home).unwrap();
    let (a, b) = (start(&one, "a"), start(&other, "b"));
    let day = Ceilings { day_usd: Some(1.0), session_usd: None };
    let held = one.reserve(&a, 1.0, day).unwrap().unwrap();
    let over = other.reserve(&b, 0.1, day).unwrap().unwrap_err();
    assert_eq!((over.ceiling, over.spent_usd, over.reserved_usd), (Ceiling::Day, 0.0, 1.0));
    one.settle(held, Some(&costing(Some(0.25)))).unwrap();
    let held = other.reserve(&b, 0.1, day).unwrap().unwrap();
    other.settle(held, Some(&costing(None))).unwrap();
    assert_eq!((one.cost("a").unwrap().usd(), one.cost("b").unwrap().usd()), (Some(0.25), None));
    assert_eq!((one.cost("b").unwrap().tokens, one.usage("b").unwrap().len()), (10, 1));
}

#[test]
fn an_abandoned_reservation_is_charged_once() {
    let (home, ledger) = fresh();
    let session = start(&ledger, "a");
    let limit = Ceilings { session_usd: Some(2.0), day_usd: None };
    let _abandoned = open(&home).unwrap().reserve(&session, 2.0, limit).unwrap().unwrap();
    for _ in 0..2 {
        let over = ledger.reserve(&session, 0.1, limit).unwrap().unwrap_err();
        assert_eq!((over.spent_usd, over.reserved_usd), (2.0, 0.0));
    }
}
