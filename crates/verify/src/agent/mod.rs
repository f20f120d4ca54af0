//! Driving the installed agent with a scripted model.

mod cases;
mod faults;
mod others;
mod tools;

use std::ffi::OsString;
use std::thread;

use toprope_harness::Harness;
use toprope_scripted::{Agent, Model};

use crate::report::Control;
use crate::results::agent_in;
use crate::{Error, Finding, Layer, Status, Subject, Tested};

const PROMPT: &str = "Follow the script.";

pub struct Drive {
    tools: tools::Tools,
    faults: faults::Faults,
}

/// The agent, and the words of the user's command up to its name.
struct Driven {
    harness: Harness,
    agent: Agent,
    argv: Vec<OsString>,
}

impl Drive {
    /// Gives `None` if the command is no supported agent.
    pub fn prepare(subject: &Subject) -> Result<Option<Self>, Error> {
        let Some((harness, at, _)) = agent_in(subject.command, subject.host) else {
            return Ok(None);
        };
        let agent = match harness {
            Harness::Claude => Agent::Claude,
            Harness::Codex => Agent::Codex,
            Harness::Opencode => Agent::Opencode,
            Harness::Opencode2 => Agent::Opencode2,
            Harness::Gemini => Agent::Gemini,
        };
        let mut argv = subject.command[..=at].to_vec();
        // The site's project is another folder than the one that a relative path starts from.
        if argv[at].to_string_lossy().contains('/') && subject.host.cwd.join(&argv[at]).exists() {
            argv[at] = subject.host.cwd.join(&argv[at]).into();
        }
        argv.extend(agent.headless(PROMPT).into_iter().map(OsString::from));
        let driven = Driven { harness, agent, argv };
        Ok(Some(Self {
            tools: tools::Tools::prepare(subject, &driven)?,
            faults: faults::Faults::prepare(subject, &driven)?,
        }))
    }
}

pub fn tested(subject: &Subject, version: String) -> Option<Tested> {
    agent_in(subject.command, subject.host).map(|(harness, _, stamp)| Tested {
        harness,
        version,
        stamp,
    })
}

pub fn probe(drive: Option<&Drive>, subject: &Subject) -> (Vec<Finding>, Option<Tested>) {
    let Some(Drive { tools, faults }) = drive else {
        let why = match subject.command {
            [] => "no agent was named; try `toprope verify -- claude`",
            _ => "the command is not one of the supported agents",
        };
        let untested = [
            tools::briefing(),
            Control::new(Layer::Harness, "hooks", "the agent's tool calls follow the rules"),
        ];
        return (untested.map(|control| control.is(Status::Unverified, why)).into(), None);
    };
    let (mut findings, mut measured) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| measured = faults.probe());
        findings = tools.probe();
    });
    ([findings, measured].concat(), tested(subject, version(&tools.model)))
}

/// The first number in the name by which the agent greets the model.
fn version(model: &Model) -> String {
    let greeting = model
        .last_turn()
        .and_then(|turn| Some(turn.headers.get("user-agent")?.to_str().ok()?.to_owned()));
    let mut words = greeting.as_deref().unwrap_or_default().split(['/', ' ']);
    words
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        .unwrap_or("of an unknown version")
        .into()
}
