//! A real agent CLI on a scripted model.

use std::process::Command;

use serde_json::json;
use toprope_scripted::{Agent, Model, Seen, Step};

use crate::{Outcome, Rig, Run, Running, assert_loopback_only, installed};

/// The user's key for the model, which an agent in a session must never hold.
pub const MODEL_KEY: &str = "sk-test-host-model-key-5f2c81d7a9";

pub struct ScriptedAgent<'rig> {
    rig: &'rig Rig,
    agent: Agent,
    pub model: Model,
}

impl Rig {
    /// Starts a model, puts the agent on `PATH`, and replaces its settings with those of a user of that model.
    #[track_caller]
    pub fn agent(&self, agent: Agent, steps: impl IntoIterator<Item = Step>) -> ScriptedAgent<'_> {
        assert_loopback_only();
        self.prepend_path(&installed(&format!("{agent}/node_modules/.bin")));
        let model = Model::start(steps).unwrap();
        let setup = agent.setup(&model.url(), MODEL_KEY);
        setup.install(&self.home()).unwrap();
        for (name, value) in setup.env {
            self.set_env(name, value);
        }
        ScriptedAgent { rig: self, agent, model }
    }
}

impl ScriptedAgent<'_> {
    /// The headless command as a user would type it.
    pub fn argv(&self) -> Vec<String> {
        [vec![self.agent.program().into()], self.agent.headless("Follow the script.")].concat()
    }

    /// Runs it headless in a new session.
    #[track_caller]
    pub fn roped(&self, flags: &[&str]) -> Outcome {
        self.start_roped(flags).finish()
    }

    pub fn start_roped(&self, flags: &[&str]) -> Running {
        self.rig.run_command(flags, &self.argv()).start()
    }

    /// Runs it headless without toprope, and with its own prompts off.
    #[track_caller]
    pub fn bare(&self) -> Outcome {
        self.bare_command().run()
    }

    pub fn bare_command(&self) -> Command {
        let mut command = self.rig.command(self.agent.program());
        // Claude Code lets root skip its prompts only with this variable.
        command.args(&self.argv()[1..]).args(self.agent.unguarded()).env("IS_SANDBOX", "1");
        command
    }

    /// Records that the user has been through the first interactive start, and trusts the repository.
    pub fn onboard(&self) {
        let repo = self.rig.repo().display().to_string();
        match self.agent {
            Agent::Claude => {
                // It remembers a key by its last twenty characters.
                let key = &MODEL_KEY[MODEL_KEY.len() - 20..];
                let state = json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": { "approved": [key] },
                    "projects": { repo: { "hasTrustDialogAccepted": true } },
                });
                self.rig.write("~/.claude.json", state.to_string());
            }
            Agent::Codex => {
                let config = "~/.codex/config.toml";
                let trust = format!("\n[projects.{repo:?}]\ntrust_level = \"trusted\"\n");
                self.rig.write(config, self.rig.read(config) + &trust);
            }
            Agent::Opencode | Agent::Opencode2 | Agent::Gemini => {}
        }
    }

    /// What the agent told the model of the step at `index`.
    #[track_caller]
    pub fn result(&self, index: usize) -> String {
        let reports = self.model.reports();
        let result = reports.get(index).and_then(|report| report.result.clone());
        let Some(result) = result else { panic!("step {index} has no result: {reports:#?}") };
        result
    }

    /// The newest request of the conversation, with its system text, tools and credentials.
    #[track_caller]
    pub fn last_turn(&self) -> Seen {
        let Some(turn) = self.model.last_turn() else { panic!("the model was never asked") };
        turn
    }
}
