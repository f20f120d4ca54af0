//! Making a child session at a checkpoint.

use jiff::Timestamp;
use toprope_core::{Event, EventKind, SessionRecord, random_hex};

use crate::create::{checked_name, erase, register};
use crate::{Error, Session, fork_conversation};

impl Session {
    /// The child is private and ended, ready for `resume`. It starts with this session's policy and scope, and none of its grants.
    pub(super) fn fork(
        &self,
        checkpoint: &str,
        name: Option<String>,
    ) -> Result<SessionRecord, Error> {
        let (at, id, now) =
            (self.workspace.find_checkpoint(checkpoint)?, random_hex::<6>(), Timestamp::now());
        let stem: String = self.name().chars().take(40).collect();
        let record = SessionRecord {
            name: checked_name(name.unwrap_or_else(|| format!("{stem}-{}", &id[..4])))?,
            id,
            here: false,
            parent: Some((self.opened.id.clone(), at.id.clone())),
            started: now,
            ended: Some(now),
            exit_code: None,
            paused: false,
            ..self.snapshot()
        };
        let child = {
            let (_frozen, _tree) = (self.hold_still()?, self.work.tree.lock());
            register(&self.dirs, record, self.policy(), |record| self.workspace.fork(&at, record))?
        };
        let record = child.record;
        fork_conversation(&self.dir, &self.dirs.session(&record.id), at.time)
            .and_then(|()| self.pass_steps_on(&self.dirs.session(&record.id), &at.id))
            .inspect_err(|_| drop(erase(&self.dirs, &self.ledger, &record)))?;
        let detail = format!("forked from {} at checkpoint {}", self.name(), at.id);
        self.ledger.append(&record, &Event::new(EventKind::Start, detail))?;
        let unlanded = child.workspace.has_unlanded_work()?;
        Ok(self.ledger.update_session(&record.id, |record| record.unlanded = unlanded)?)
    }
}
