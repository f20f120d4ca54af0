//! The console's pages at 1,000 sessions and a million events, and how soon a question shows.

use std::time::Duration;

use jiff::Timestamp;
use toprope_core::{Dirs, SessionRecord};
use toprope_ledger::Ledger;
use toprope_testkit::{Browser, Run, Visitor};

use crate::team::{event, page};
use crate::timer::{compare, median};

const SESSIONS: usize = 1000;
const SESSION_EVENTS: i64 = 1000;
const QUESTIONS: usize = 15;

pub fn measure() {
    let rig = crate::rig();
    rig.user_policy(
        r#"permissions = [{ action = "shell", resource = "touch *", effect = "ask" }]"#,
    );
    let folder = rig.path("~/.local/state/toprope");
    let dirs =
        Dirs { home: rig.home(), config: folder.clone(), system: folder.clone(), state: folder };
    let ledger = Ledger::open(&dirs).unwrap();
    let events: Vec<_> = (0..SESSION_EVENTS).map(event).collect();
    for number in 0..SESSIONS {
        let (name, ended) = (format!("session-{number}"), Some(Timestamp::now()));
        let record = SessionRecord {
            id: name.clone(),
            name,
            project: rig.repo(),
            ended,
            ..Default::default()
        };
        ledger.insert_session(&record).unwrap();
        ledger.append_all(&record, &events).unwrap();
    }
    let ((_console, url), http) = (rig.console(), Visitor::default());
    let paths = [
        "/",
        "/sessions/session-7",
        "/policy",
        "/audit",
        "/audit?effect=deny",
        "/audit?kind=land",
        "/audit?text=module_7",
        "/audit?text=nowhere",
    ];
    compare(
        "the console's pages at a million events",
        9,
        paths.map(|path| page(&http, &url, path)).into(),
    );

    let browser = Browser::start();
    browser.open(&format!("{url}/"));
    browser.script(
        "window.shown = {};
         new MutationObserver(() => document.querySelectorAll('.question').forEach((it) => shown[it.id] ??= Date.now()))
           .observe(document.body, { childList: true, subtree: true })",
    );
    let script = "while read -r name; do sleep 0.7; touch $name; done";
    let mut session = rig.run_command(&["--ask", "wait"], &["bash", "-c", script]).start_talking();
    let delay = |number| {
        session.send(format!("file-{number}\n"));
        // Looking at the page would take the processor from it.
        std::thread::sleep(Duration::from_millis(1500));
        browser.sees(".question", &format!("file-{number}"));
        let question = rig.answer(&mut session, &["approve"]);
        let asked: Timestamp = question["asked_at"].as_str().unwrap().parse().unwrap();
        let shown = browser
            .script(&format!("return shown['question-{}']", question["id"].as_str().unwrap()));
        Duration::from_millis(shown.as_i64().unwrap().abs_diff(asked.as_millisecond()))
    };
    let mut delays: Vec<_> = (0..QUESTIONS).map(delay).collect();
    let (middle, worst) = (median(&mut delays), delays[QUESTIONS - 1]);
    println!(
        "\nfrom a question to its card in Chromium: median {middle:?}, worst of {QUESTIONS} {worst:?}"
    );
}
