//! What one session's supervisor holds. Each feature keeps its state in one field and its code in its own module.

use std::fs::File;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, RwLock};
use toprope_core::files::{load_json, save_json};
use toprope_core::{AskMode, Dirs, SessionDir, SessionRecord};
use toprope_ledger::Ledger;
use toprope_policy::{Policy, Snapshot};
use toprope_terminal::Terminal;
use toprope_workspace::Workspace;

use crate::{Ending, Error};

/// The policy that the session started with, in its folder.
const POLICY_FILE: &str = "policy.json";

/// How this run of a session reaches its user.
#[derive(Clone, Copy)]
pub struct Options {
    pub ask: AskMode,
    /// Takes toprope's own words while no terminal is relayed.
    pub tell: fn(&str),
}

impl Default for Options {
    fn default() -> Self {
        Self { ask: AskMode::Deny, tell: |_| () }
    }
}

/// What a session is made of, whether new or reopened.
pub(crate) struct Parts {
    pub dirs: Dirs,
    pub record: SessionRecord,
    pub ledger: Ledger,
    pub policy: Arc<Policy>,
    pub workspace: Workspace,
    pub lock: File,
}

pub struct Session {
    pub(crate) dirs: Dirs,
    pub(crate) dir: SessionDir,
    /// The record as it was when this supervisor opened it. [`Self::snapshot`] has the parts that change.
    pub(crate) opened: SessionRecord,
    pub(crate) ledger: Ledger,
    pub(crate) workspace: Workspace,
    pub(crate) ask_mode: AskMode,
    pub(crate) terminal: OnceLock<Terminal>,
    pub(crate) agent: crate::agent::Agent,
    pub(crate) confinement: crate::confine::Confinement,
    pub(crate) desk: crate::desk::Desk,
    pub(crate) grants: crate::grants::Grants,
    pub(crate) gateway: crate::mcp::Gateway,
    pub(crate) holds: crate::pause::Holds,
    pub(crate) network: crate::network::Network,
    pub(crate) reporting: crate::team::Reporting,
    pub(crate) lending: crate::host::Lending,
    pub(crate) remotes: crate::remote::Remotes,
    pub(crate) monitor: crate::drift::Monitor,
    pub(crate) steps: crate::steps::Steps,
    pub(crate) timeout: crate::timeout::Timeout,
    pub(crate) told: crate::withheld::Told,
    pub(crate) work: crate::work::Guard,
    pub(crate) ending: OnceLock<Ending>,
    pub(crate) remarks: Mutex<Vec<String>>,
    pub(crate) lock: Mutex<Option<File>>,
    /// Held for reading by each control request.
    pub(crate) serving: RwLock<()>,
    pub(crate) registries: OnceLock<Vec<String>>,
    notes: Mutex<Vec<String>>,
    record: Mutex<SessionRecord>,
    policy: RwLock<Arc<Policy>>,
    tell: fn(&str),
    this: Weak<Self>,
}

impl Session {
    /// Reopens a session whose lock the caller holds; see [`crate::contact`].
    pub fn open(dirs: &Dirs, id: &str, lock: File, options: Options) -> Result<Arc<Self>, Error> {
        let ledger = Ledger::open(dirs)?;
        let record = ledger
            .session(id)?
            .ok_or_else(|| toprope_ledger::LedgerError::UnknownSession(id.into()))?;
        let policy = Arc::new(Self::stored_policy(dirs, id)?);
        let workspace =
            Workspace::open(dirs, &record, &crate::create::workspace_options(&record, &policy))?;
        let parts = Parts { dirs: dirs.clone(), record, ledger, policy, workspace, lock };
        let session = Self::assemble(parts, options)?;
        session.follow_baseline().map(|()| session)
    }

    /// The policy that a session runs under, which needs no lock to read.
    pub fn stored_policy(dirs: &Dirs, id: &str) -> Result<Policy, Error> {
        let path = dirs.session(id).join(POLICY_FILE);
        let missing = || std::io::Error::from(std::io::ErrorKind::NotFound);
        let snapshot: Snapshot = load_json(&path)
            .and_then(|found| found.ok_or_else(missing))
            .map_err(Error::state(&path))?;
        Ok(Policy::from_snapshot(snapshot)?)
    }

    pub(crate) fn store_policy(dir: &SessionDir, policy: &Policy) -> Result<(), Error> {
        save_json(&dir.join(POLICY_FILE), &policy.snapshot()).map_err(Error::state(dir.path()))
    }

    pub(crate) fn assemble(parts: Parts, options: Options) -> Result<Arc<Self>, Error> {
        let Parts { dirs, record, ledger, policy, workspace, lock } = parts;
        let dir = dirs.session(&record.id);
        let grants = crate::grants::Grants::load(
            &dir,
            toprope_policy::ProjectStore::new(&dirs, &record.project),
        )?;
        let steps = crate::steps::Steps::load(&dir)?;
        Ok(Arc::new_cyclic(|this| Self {
            dirs,
            dir,
            opened: record.clone(),
            ledger,
            workspace,
            ask_mode: options.ask,
            terminal: OnceLock::new(),
            agent: Default::default(),
            confinement: Default::default(),
            desk: Default::default(),
            grants,
            gateway: Default::default(),
            holds: Default::default(),
            network: Default::default(),
            reporting: Default::default(),
            lending: Default::default(),
            remotes: Default::default(),
            monitor: Default::default(),
            steps,
            timeout: Default::default(),
            told: Default::default(),
            work: Default::default(),
            ending: OnceLock::new(),
            remarks: Mutex::default(),
            lock: Mutex::new(Some(lock)),
            serving: RwLock::default(),
            registries: OnceLock::new(),
            notes: Mutex::default(),
            record: Mutex::new(record),
            policy: RwLock::new(policy),
            tell: options.tell,
            this: this.clone(),
        }))
    }

    /// The session itself, for a thread or a callback.
    #[expect(
        clippy::expect_used,
        reason = "a session is only ever made in an `Arc`, which `self` borrows from"
    )]
    pub(crate) fn handle(&self) -> Arc<Self> {
        self.this.upgrade().expect("the session is alive")
    }

    pub fn name(&self) -> &str {
        &self.opened.name
    }

    pub fn snapshot(&self) -> SessionRecord {
        self.record.lock().clone()
    }

    pub(crate) fn update(&self, change: impl Fn(&mut SessionRecord)) -> Result<(), Error> {
        let mut record = self.record.lock();
        change(&mut record);
        self.ledger.update_session(&record.id, change)?;
        Ok(())
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    /// Changes the session's own layer, for good.
    pub(crate) fn amend_policy(&self, change: impl FnOnce(&mut Snapshot)) -> Result<(), Error> {
        let mut policy = self.policy.write();
        let mut snapshot = policy.snapshot().clone();
        change(&mut snapshot);
        let amended = Policy::from_snapshot(snapshot)?;
        Self::store_policy(&self.dir, &amended)?;
        self.update(|record| record.policy_hash = amended.hash().to_owned())?;
        *policy = Arc::new(amended);
        Ok(())
    }

    /// Says something now, without harming the agent's screen.
    pub(crate) fn tell_user(&self, text: &str) {
        match self.terminal.get().filter(|_| !self.is_ending()) {
            Some(terminal) => terminal.notice(text),
            None => (self.tell)(text),
        }
    }

    /// Adds a line to the summary at the end, once.
    pub(crate) fn remark(&self, text: String) {
        const MOST_REMARKS: usize = 20;
        let mut remarks = self.remarks.lock();
        if remarks.len() < MOST_REMARKS && !remarks.contains(&text) {
            remarks.push(text);
        }
    }

    /// Leaves a note that the agent gets with its next hook.
    pub(crate) fn tell_agent(&self, text: String) {
        self.notes.lock().push(text);
    }

    pub(crate) fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.notes.lock())
    }
}
