//! The team server, on a real PostgreSQL.

mod audit;
mod baseline;
mod budget;
mod people;
mod session;

use toprope_core::{Action, ActionKind, Dirs, Effect, Event, EventKind, SessionRecord};
use toprope_ledger::Ledger;
use toprope_testkit::{Organisation, Rig};

const OWNER: &str = "owner@example.com";

fn organisation() -> Organisation {
    Organisation::new(crate::TOPROPE)
}

fn dirs(rig: &Rig) -> Dirs {
    Dirs {
        home: rig.home(),
        config: rig.path("~/.config/toprope"),
        state: rig.path("~/.local/state/toprope"),
        system: rig.root().join("etc"),
    }
}

/// A session in a machine's ledger, whose events a test writes itself.
struct Writer(Ledger, SessionRecord);

impl Writer {
    fn new(rig: &Rig, name: &str) -> Self {
        let (id, user) = (toprope_core::random_hex::<6>(), "tester".into());
        let record = SessionRecord {
            id,
            name: name.into(),
            project: rig.repo(),
            user,
            ..SessionRecord::default()
        };
        let ledger = Ledger::open(&dirs(rig)).unwrap();
        ledger.insert_session(&record).unwrap();
        Self(ledger, record)
    }

    fn allowed(&self, commands: impl IntoIterator<Item = impl Into<String>>) {
        let event = |command| {
            let action = Action::new(ActionKind::Shell, command);
            Event::new(EventKind::Decision, "").about(&action).ruled(Effect::Allow, "guided: local")
        };
        self.0.append_all(&self.1, &commands.into_iter().map(event).collect::<Vec<_>>()).unwrap();
    }
}
