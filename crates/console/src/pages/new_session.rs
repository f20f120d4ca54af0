//! The New Session dialog, which becomes a `toprope run`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::Form;
use axum::extract::State;
use maud::{Markup, html};
use strum::VariantNames;
use toprope_core::{Profile, SessionRecord};
use toprope_harness::{Host, first_on_path};
use toprope_web::parts::options;
use toprope_web::{Done, Problem};

use super::scope;
use crate::terminal::Terminal;
use crate::{App, Shared, blocking};

/// Each agent, and the option before its first prompt.
const AGENTS: [(&str, Option<&str>); 4] = [
    ("claude", None),
    ("codex", None),
    ("opencode", Some("--prompt")),
    ("gemini", Some("--prompt-interactive")),
];

#[derive(serde::Deserialize)]
#[serde(transparent)]
pub struct Fields(HashMap<String, String>);

impl Fields {
    /// `None` if it was left empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

pub fn dialog(app: &App, projects: &[PathBuf]) -> Markup {
    let home = &app.setting.dirs.home;
    let usual = first_on_path(&Host::current(home, home, home));
    html! {
        dialog #new-session aria-labelledby="new-title" {
            form.stack method="post" action="sessions" autocomplete="off" {
                h2 #new-title { "New session" }
                label { "Goal" textarea name="goal" rows="2" placeholder="What should the agent do?" autofocus {} }
                div.fields {
                    label { "Project" input name="project" list="projects" value=[projects.first().map(|it| app.short(it))] required; }
                    label { "Agent or command" input name="command" list="agents" value=[usual] placeholder="a shell"; }
                }
                div.fields {
                    label { "Profile" select name="profile" { option value="" { "as the policy says" } (options(Profile::VARIANTS, "")) } }
                    label { "Budget in US dollars" input name="budget" type="number" min="0" step="any" placeholder="as the policy says"; }
                    label { "Name" input name="name" placeholder="from the goal"; }
                }
                label { "Plan" textarea name="plan" rows="3" placeholder="- One step a line, as a Markdown list" {} }
                label.check { input type="checkbox" name="gates"; "Review each step before the agent goes on" }
                (scope::section())
                output {}
                div.actions { button type="button" data-closes { "Cancel" } button.primary { "Start session" } }
                datalist #projects { @for project in projects { option value=(app.short(project)) {} } }
                datalist #agents { @for (agent, _) in AGENTS { option value=(agent) {} } }
            }
        }
    }
}

pub async fn start(State(app): Shared, Form(fields): Form<Fields>) -> Result<Done, Problem> {
    blocking(move || {
        let project = app.project(fields.get("project").unwrap_or_default())?;
        let invented = || {
            toprope_supervisor::invent_name(fields.get("goal"), &toprope_core::random_hex::<3>())
        };
        let name = fields.get("name").map_or_else(invented, Into::into);
        if app.ledger.find_session(&project, &name)?.is_some() {
            return Err(toprope_ledger::LedgerError::NameTaken(name).into());
        }
        let mut args = vec!["run".into(), "--keep".into(), format!("--name={name}")];
        let valued = ["goal", "profile", "budget"].into_iter();
        args.extend(valued.filter_map(|flag| Some(format!("--{flag}={}", fields.get(flag)?))));
        args.extend(fields.get("gates").map(|_| "--gates".into()));
        args.extend(scope::flags(&fields));
        let mut plan = tempfile::NamedTempFile::new()?;
        if let Some(steps) = fields.get("plan") {
            plan.write_all(steps.as_bytes())?;
            args.push(format!("--plan={}", plan.path().display()));
        }
        args.push("--".into());
        args.extend(command(&fields, &project)?);
        let record = app.launch(&project, &name, &args)?;
        Ok(Done::saying(format!("Started {name}")).then(format!("sessions/{}", record.id)))
    })
    .await
}

/// An agent that is named alone gets the goal as its first prompt.
fn command(fields: &Fields, project: &Path) -> Result<Vec<String>, Problem> {
    let line = fields.get("command").unwrap_or_default();
    let mut words = shlex::split(line)
        .ok_or_else(|| Problem::invalid("the command has an open quote\nhelp: close it"))?;
    if let Some(program) = words.first()
        && which::which_in(program, std::env::var_os("PATH"), project).is_err()
    {
        return Err(Problem::invalid(format!(
            "there is no program `{program}`\nhelp: install it, or start `toprope ui` with it on PATH"
        )));
    }
    if let Some(((_, option), goal)) =
        AGENTS.iter().find(|(agent, _)| *agent == line).zip(fields.get("goal"))
    {
        // The label keeps a goal from being taken for an option or a subcommand.
        words.extend(option.map(Into::into).into_iter().chain([format!("Goal: {goal}")]));
    }
    Ok(words)
}

impl App {
    /// Runs `toprope ARGS` in a new terminal, and waits until the named session has started or cannot.
    pub(super) fn launch(
        &self,
        project: &Path,
        name: &str,
        args: &[String],
    ) -> Result<SessionRecord, Problem> {
        let (began, terminal) = (jiff::Timestamp::now(), Terminal::start(self, project, args)?);
        loop {
            let has_ended = terminal.has_ended();
            if let Some(record) = self.ledger.find_session(project, name)? {
                let started = toprope_ledger::Filter {
                    session_id: Some(record.id.clone()),
                    kind: Some(toprope_core::EventKind::Start),
                    since: Some(began),
                    ..Default::default()
                };
                if !self.ledger.last_events(&started, 1)?.is_empty() {
                    self.terminals.0.lock().insert(record.id.clone(), terminal);
                    return Ok(record);
                }
            }
            if has_ended {
                return Err(Problem::invalid(
                    terminal.text().trim().trim_start_matches("toprope: "),
                ));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
