//! Holding a sandbox to its memory limit.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use toprope_core::{Effect, Event, EventKind, Referee};
use toprope_sandbox::{Hog, Memory, Sandbox, default_memory_limit};

use crate::{Error, Session};

const GIB: f64 = (1 << 30) as f64;
/// In bytes a second. The next look comes before a hog this fast has used the room that is left.
const FASTEST_GROWTH: f64 = 8.0 * GIB;
const SHORTEST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// A look at thousands of processes is slow, and is followed by a rest this many times as long.
const REST_PER_WORK: u32 = 10;

impl Session {
    /// In bytes.
    pub(crate) fn memory_limit(&self) -> u64 {
        self.policy()
            .sandbox()
            .memory_gib
            .map_or_else(default_memory_limit, |gib| (gib * GIB) as u64)
    }

    /// Watches for as long as the sandbox lives.
    pub(crate) fn watch_memory(&self, sandbox: &Arc<Sandbox>) -> Result<(), Error> {
        let (session, sandbox, mut room) =
            (self.handle(), Arc::downgrade(sandbox), self.memory_limit());
        thread::Builder::new().spawn(move || {
            let (mut work, mut ended) = (Duration::ZERO, None);
            loop {
                let rest = Duration::from_secs_f64(room as f64 / FASTEST_GROWTH);
                thread::sleep(rest.max(work * REST_PER_WORK).clamp(SHORTEST_REST, LONGEST_REST));
                let Some(sandbox) = sandbox.upgrade() else { return };
                let began = Instant::now();
                (room, work) = match sandbox.memory() {
                    Memory::Room(room) => (room, began.elapsed()),
                    Memory::Exceeded(hog) => {
                        // First, since the session may end with the hog.
                        if ended.as_ref() != Some(&hog) {
                            session.report_hog(&hog);
                        }
                        sandbox.end(ended.insert(hog));
                        (0, Duration::ZERO)
                    }
                };
            }
        })?;
        Ok(())
    }

    fn report_hog(&self, hog: &Hog) {
        let what = format!(
            "the session passed its memory limit of {:.1} GiB, so its largest process, `{}`, was ended",
            self.memory_limit() as f64 / GIB,
            hog.name.escape_debug()
        );
        self.record(Event::new(EventKind::Budget, &what).ruled(Effect::Deny, "sandbox.memory_gib"));
        self.remark(format!("{what}\nhelp: `memory_gib` under `[sandbox]` sets another limit"));
        self.tell_agent(format!("toprope: {what}."));
    }
}
