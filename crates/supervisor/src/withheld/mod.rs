//! Naming what the sandbox withheld from a command, and the line that opens it.
//!
//! Watching every `open` would slow all work. So the command's own complaints are read, and each
//! is checked against the host: only what is there, and is not inside, is named. Only the user is
//! told, since the agent could otherwise find out which files the host has.

mod complaints;
mod guesses;
mod paths;
mod refusals;
mod services;
mod variables;

use std::collections::BTreeSet;
use std::path::Path;

use parking_lot::Mutex;
use toprope_core::protocol::ToolCall;
use toprope_core::{Action, ActionKind};
use toprope_sandbox::Sandbox;

use self::complaints::Complaints;
use crate::Session;

const MOST_FINDINGS: usize = 8;

/// A command that has ended.
pub(crate) struct Ended<'a> {
    pub command: &'a str,
    pub cwd: &'a Path,
    /// The end of what it wrote.
    pub output: &'a str,
    pub failed: bool,
}

struct Finding {
    what: String,
    help: String,
}

/// The help that was given, which is not given again.
#[derive(Default)]
pub(crate) struct Told(Mutex<BTreeSet<String>>);

struct Inquiry<'a> {
    session: &'a Session,
    sandbox: &'a Sandbox,
    ended: &'a Ended<'a>,
    complaints: Complaints,
}

impl Session {
    /// Puts into the summary what was withheld from a command.
    pub(crate) fn remark_on_withheld(&self, ended: &Ended) {
        self.news_of(ended).into_iter().for_each(|news| self.remark(news));
    }

    /// An agent works on after a failure, so a user who is there is told at once.
    pub(crate) fn tell_of_withheld(&self, call: &ToolCall, output: &str, failed: bool) {
        let Some(action) = call.actions.first() else { return };
        let output = match failed && action.kind.takes_path() {
            true => &complaint_about(action),
            false => output,
        };
        // A pipe into `tail` hides the exit code, and Codex reports none.
        let failed = failed || complaints::reports_system_error(output);
        let cwd = call.cwd.as_deref().unwrap_or(&self.opened.cwd);
        for news in self.news_of(&Ended { command: &action.resource, cwd, output, failed }) {
            if self.terminal.get().is_some() { self.tell_user(&news) } else { self.remark(news) }
        }
    }

    fn news_of(&self, ended: &Ended) -> Vec<String> {
        let Some(sandbox) = self.running_sandbox() else { return Vec::new() };
        let complaints = Complaints::find(ended.output, ended.failed);
        let inquiry = Inquiry { session: self, sandbox, ended, complaints };
        let mut found = inquiry.paths();
        if ended.failed {
            found.extend(inquiry.services().into_iter().chain(inquiry.variables()));
            if found.is_empty() {
                found = inquiry.guesses();
            }
        }
        let mut told = self.told.0.lock();
        let news = found
            .into_iter()
            .filter(|it| told.len() < MOST_FINDINGS && told.insert(it.help.clone()));
        news.map(|Finding { what, help }| format!("{what}\nhelp: {help}")).collect()
    }

    /// The help for something that `toprope allow` opens too.
    fn opened_by_either(&self, line: &str, kind: ActionKind, resource: &str) -> String {
        let (home, rest) = resource.strip_prefix("~/").map_or(("", resource), |rest| ("~/", rest));
        let rest = shlex::try_quote(rest).unwrap_or_default();
        format!("{}, as does `toprope allow {} {kind} {home}{rest}`", opened_by(line), self.name())
    }
}

/// Stands in for the output of an action that failed or was refused.
fn complaint_about(action: &Action) -> String {
    let verb = if action.kind == ActionKind::Edit { "write" } else { "use" };
    format!("cannot {verb}: {}", action.resource)
}

fn opened_by(line: &str) -> String {
    format!("the policy line `{line}` opens it")
}

/// JSON's strings and lists are TOML's too.
fn sandbox_line(key: &str, values: &[String]) -> String {
    format!("[sandbox] {key} = {}", serde_json::json!(values))
}

fn permissions_line(actions: &[Action]) -> String {
    let rule = |Action { kind, resource }: &Action| {
        let resource = serde_json::json!(resource);
        format!(r#"{{ action = "{kind}", resource = {resource}, effect = "allow" }}"#)
    };
    format!("permissions = [{}]", actions.iter().map(rule).collect::<Vec<_>>().join(", "))
}
