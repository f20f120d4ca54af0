//! Making and discarding sessions.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use toprope_core::programs::distrust;
use toprope_core::{Dirs, Layer, Profile, Scope, SessionRecord, random_hex};
use toprope_ledger::Ledger;
use toprope_policy::Policy;
use toprope_sandbox::user_name;
use toprope_workspace::{Hidden, Workspace};

use crate::session::Parts;
use crate::{Contact, Error, Options, Session, contact, may_have_work};

const MAX_NAME_BYTES: usize = 64;

pub struct NewSession {
    pub name: Option<String>,
    pub project: PathBuf,
    pub cwd: PathBuf,
    pub here: bool,
    pub agent: Option<String>,
    pub goal: Option<String>,
    pub scope: Scope,
    /// The titles of its steps.
    pub plan: Vec<String>,
    pub policy: Policy,
}

impl Session {
    /// Makes the session and its tree. If that fails, nothing of it is left.
    pub fn create(dirs: &Dirs, new: NewSession, options: Options) -> Result<Arc<Self>, Error> {
        let NewSession { name, project, cwd, here, agent, goal, scope, plan, policy } = new;
        let profile = policy.profile();
        if here && matches!(profile, Profile::Bounded | Profile::Isolated) {
            return Err(Error::Refused(format!(
                "the {profile} profile works only in a private copy\nhelp: leave out `--here`, or choose another profile"
            )));
        }
        let id = random_hex::<6>();
        let record = SessionRecord {
            name: name.map_or_else(|| Ok(invent_name(goal.as_deref(), &id)), checked_name)?,
            id,
            project,
            cwd,
            here,
            profile,
            agent,
            goal,
            scope,
            user: user_name(),
            policy_hash: policy.hash().to_owned(),
            started: Timestamp::now(),
            ..SessionRecord::default()
        };
        let policy = Arc::new(policy);
        let tree = |record: &SessionRecord| {
            Workspace::create(dirs, record, &workspace_options(record, &policy))
        };
        let session = Self::assemble(register(dirs, record, policy.clone(), tree)?, options)?;
        session.lay_out_work(plan).inspect_err(|_| drop(session.discard()))?;
        Ok(session)
    }

    /// Removes the session and its work, while still being its supervisor.
    pub fn discard(&self) -> Result<(), Error> {
        erase(&self.dirs, &self.ledger, &self.opened)
    }

    /// The names of the project's other sessions that have ended with work in them.
    pub fn unlanded_neighbours(&self) -> Result<Vec<String>, Error> {
        let records = self
            .ledger
            .sessions(Some(&self.opened.project))?
            .into_iter()
            .map(|listed| listed.record);
        Ok(records
            .filter(|record| may_have_work(&self.dirs, record))
            .map(|record| record.name)
            .collect())
    }

    /// The project's files that the sandbox does not show, from its root.
    pub fn withheld(&self) -> Vec<PathBuf> {
        self.workspace.withheld()
    }
}

/// Claims the record's name, then has `make_tree` fill its folder.
pub(crate) fn register(
    dirs: &Dirs,
    record: SessionRecord,
    policy: Arc<Policy>,
    make_tree: impl FnOnce(&SessionRecord) -> Result<Workspace, toprope_workspace::Error>,
) -> Result<Parts, Error> {
    let ledger = Ledger::open(dirs)?;
    // The goal is stored before the proxy has loaded any credential.
    let bound = policy
        .credentials()
        .into_iter()
        .filter_map(|credential| std::env::var(&credential.env).ok());
    bound.for_each(|secret| ledger.register_secret(&secret));
    let dir = dirs.session(&record.id);
    let lock = dir.create().and_then(|()| dir.try_lock()).map_err(Error::state(dir.path()))?;
    let lock = lock.ok_or_else(|| Error::Busy(record.name.clone()))?;
    let made = Session::store_policy(&dir, &policy)
        .and_then(|()| Ok(ledger.insert_session(&record)?))
        .and_then(|()| Ok(make_tree(&record)?));
    match made {
        Ok(workspace) => Ok(Parts { dirs: dirs.clone(), record, ledger, policy, workspace, lock }),
        Err(error) => {
            // The first error is the one to show.
            let _ = erase(dirs, &ledger, &record);
            Err(error)
        }
    }
}

/// Discards an ended session. Its audit and its spend stay.
pub fn remove(dirs: &Dirs, record: &SessionRecord, force: bool) -> Result<(), Error> {
    let name = &record.name;
    let Contact::Ended(lock) = contact(dirs, record)? else {
        return Err(Error::Refused(format!(
            "session `{name}` is running\nhelp: end it first, with `toprope stop {name}`"
        )));
    };
    let has_work = || {
        Session::open(dirs, &record.id, lock.try_clone()?, Options::default())
            .and_then(|session| Ok(session.workspace.has_unlanded_work()?))
    };
    if !force && has_work()? {
        return Err(Error::Refused(format!(
            "session `{name}` has work that has not left it\nhelp: keep it with `toprope land {name}`, or discard it with `--force`"
        )));
    }
    erase(dirs, &Ledger::open(dirs)?, record)
}

pub(crate) fn erase(dirs: &Dirs, ledger: &Ledger, record: &SessionRecord) -> Result<(), Error> {
    ledger.remove_session(&record.id)?;
    Ok(toprope_workspace::remove(dirs, record)?)
}

pub(crate) fn workspace_options(
    record: &SessionRecord,
    policy: &Arc<Policy>,
) -> toprope_workspace::Options {
    // Every way to a session's files comes by here, and goes on to run git.
    policy.sandbox().write.iter().chain([&record.project]).for_each(|folder| distrust(folder));
    let reader = policy.clone();
    toprope_workspace::Options {
        hides: Arc::new(move |path, is_dir| {
            let denial = reader.hides(&reader.project().join(path), is_dir)?;
            Some(if denial.layer == Layer::Profile { Hidden::Secret } else { Hidden::Denied })
        }),
        has_read_rules: !policy.read_denials().is_empty(),
        protected: policy.protected().iter().map(|pattern| pattern.as_str().into()).collect(),
        read_only: record.profile == Profile::Observer,
    }
}

/// A name is also part of a git branch's name, and is typed as an argument.
pub(crate) fn checked_name(name: String) -> Result<String, Error> {
    let fits = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
        && !(name.contains("..") || name.ends_with('.') || name.ends_with(".lock"));
    if fits {
        return Ok(name);
    }
    Err(Error::Refused(format!(
        "`{name}` cannot name a session\nhelp: use up to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`, as in a git \
         branch, and start with a letter or digit"
    )))
}

/// The goal's first words, so that a list of sessions can be read, and enough of the id to be unique.
pub fn invent_name(goal: Option<&str>, id: &str) -> String {
    let words =
        goal.unwrap_or_default().split(|character: char| !character.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| (1..=12).contains(&word.len())).take(3).collect();
    let stem = if words.is_empty() { "work".into() } else { words.join("-").to_ascii_lowercase() };
    format!("{stem}-{}", &id[..6])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_safe_as_branches_and_arguments() {
        assert_eq!(
            invent_name(Some("Fix the login; rm -rf /"), "abcdef123456"),
            "fix-the-login-abcdef"
        );
        assert_eq!(checked_name("v1.2_fix".into()).unwrap(), "v1.2_fix");
        for bad in ["", "-x", "../x", "a b", "a..b", "a.lock", "a.", "é", &"x".repeat(65)] {
            assert!(checked_name(bad.into()).is_err(), "{bad}");
        }
    }
}
