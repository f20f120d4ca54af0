//! Commands on a machine with a long history, and a session that runs for long.

use toprope_core::{Action, ActionKind, Dirs, Effect, Event, EventKind};
use toprope_ledger::Ledger;
use toprope_testkit::Run;

use crate::rig;
use crate::start::print_memory;
use crate::timer::{command, compare};

pub fn commands() {
    let rig = rig();
    for index in 0..1000 {
        rig.roped(&["--name", &format!("s{index}")], "echo work > new").succeeds();
    }
    let state = rig.path("~/.local/state/toprope");
    let ledger = Ledger::open(&Dirs {
        home: rig.home(),
        config: state.clone(),
        system: state.clone(),
        state,
    })
    .unwrap();
    let event = |index| {
        Event::new(EventKind::Decision, "local work")
            .about(&Action::new(ActionKind::Shell, format!("cargo test {index}")))
    };
    let events: Vec<_> =
        (0..1000).map(|index| event(index).ruled(Effect::Allow, "guided: local")).collect();
    for listed in ledger.sessions(None).unwrap() {
        ledger.append_all(&listed.record, &events).unwrap();
    }
    drop(ledger);
    let lines = [
        "ls",
        "diff s500",
        "timeline s500",
        "audit",
        "audit s500",
        "pending",
        "path s500",
        "check shell ls",
        "checkpoint s500",
        "quarantine s500",
        "exec s500 -- true",
        "run --here -- true",
    ];
    let rarer = [
        "sync s1",
        "rollback s2 0",
        "fork s3 0",
        "report s4 --to ../report",
        "gc --dry-run",
        "suggest",
        "audit --verify",
        "doctor",
        "prices",
        "export claude",
        "schema",
    ];
    let timed = |line: &&'static str| {
        command(line, rig.toprope_command(&line.split(' ').collect::<Vec<_>>()))
    };
    compare("at 1,000 sessions and a million events", 15, lines.iter().map(timed).collect());
    compare("rarer commands there", 3, rarer.iter().map(timed).collect());
}

/// Each action is judged at the gate, granted, and recorded.
pub fn soak() {
    println!("\nmemory of one session");
    let rig = rig();
    rig.user_policy("permissions = [{ action = 'shell', resource = 'true *', effect = 'ask' }]");
    let script = "echo 0 actions; while read -r total; do for n in {1..2000}; do /bin/true $n; done; echo $total actions; done";
    let mut session = rig.run_command(&[], &["bash", "-c", script]).start_talking();
    session.wait_for_output("0 actions");
    rig.toprope(&["allow", "shell", "true *"]).succeeds();
    for total in (2000..=100_000).step_by(2000) {
        session.send(format!("{total}\n"));
        session.wait_for_output(&format!("\n{total} actions"));
        if [10_000, 50_000, 100_000].contains(&total) {
            print_memory(&format!("after {total} actions"), session.id());
        }
    }
    session.finish().succeeds();
}
