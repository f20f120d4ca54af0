//! Running a program outside the sandbox, for its shim.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use toprope_authority::host::{carries_a_push, relay};
use toprope_core::protocol::Channel;
use toprope_core::{Action, ActionKind, Attempt, Caller, Effect, Event, EventKind, Referee};

use super::line_of;
use crate::{Error, Session};

impl Session {
    pub(super) fn run_on_host(
        &self,
        argv: &[String],
        cwd: PathBuf,
        variables: &BTreeMap<String, String>,
        caller: Caller,
        shim: &Channel,
    ) -> Result<i32, Error> {
        let policy = self.policy();
        let is_lent = |(program, _): &(&String, _)| {
            policy.catalog().host_programs().contains(&program.as_str())
        };
        let Some((program, arguments)) = argv.split_first().filter(is_lent) else {
            return Err(Error::Refused(
                "that is not a host command\nhelp: run it inside the sandbox".into(),
            ));
        };
        let mut command = self.lender().command(program)?;
        let (empty, folder) = (tempfile::tempdir_in(self.dir.path())?, self.folder_on_host(&cwd));
        command
            .args(arguments)
            .current_dir(folder.as_deref().unwrap_or(empty.path()))
            .env_remove("PWD");

        let action = Action::new(ActionKind::Host, line_of(argv)?);
        let detail = format!(
            "in {}",
            folder.as_ref().map_or("an empty folder".into(), |folder| folder.display().to_string())
        );
        let cwd = if folder.is_some() { cwd } else { empty.path().into() };
        let attempt = Attempt { cwd: Some(cwd), detail, ..Attempt::new(action, caller) };
        let decision = self.decide(&attempt);
        if decision.effect != Effect::Deny {
            self.require_same_meaning(argv, variables)?;
        }
        self.settle(&attempt, &decision)?;
        let event =
            Event::new(EventKind::Host, format!("ran outside the sandbox, {}", attempt.detail));
        self.try_record(&event.about(&attempt.action).ruled(Effect::Allow, decision.cite()))?;
        shim.reply(Ok::<(), Error>(()))?;
        Ok(relay(command, shim)?)
    }

    /// The same folder of the session's files, unless a link leads out of them.
    fn folder_on_host(&self, cwd: &Path) -> Option<PathBuf> {
        let tree = self.workspace.path().canonicalize().ok()?;
        let folder = tree.join(cwd.strip_prefix(&self.opened.project).ok()?).canonicalize().ok()?;
        folder.starts_with(tree).then_some(folder)
    }

    /// Refuses a command that would do something else on the host than it says inside.
    fn require_same_meaning(
        &self,
        argv: &[String],
        variables: &BTreeMap<String, String>,
    ) -> Result<(), Error> {
        let is_agents = |(name, value): &(&String, &String)| {
            let given = self.lending.variables.get().and_then(|given| given.get(OsStr::new(name)));
            ![given.cloned(), std::env::var_os(name)].contains(&Some(value.into()))
        };
        let project = self.opened.project.to_string_lossy();
        let names_project = |word: &String| {
            let ends_there = |rest: &str| {
                !rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next))
            };
            word.split(&*project).skip(1).any(ends_there)
        };
        Err(Error::Refused(if let Some((name, _)) = variables.iter().find(is_agents) {
            format!(
                "a host command gets the user's variables, and would not see `{name}`\nhelp: unset it, and use the program's own option"
            )
        } else if !self.opened.here && argv.iter().any(names_project) {
            format!(
                "on the host, `{project}` is the user's checkout and not this session's copy\nhelp: use a relative path"
            )
        } else if carries_a_push(argv) {
            "ssh would carry a push that no one has seen\nhelp: push to one of the project's own remotes, by its name".into()
        } else {
            return Ok(());
        }))
    }
}
