//! What the agent's hooks say of its progress.

use crate::Session;

impl Session {
    /// The first prompt is the goal, unless one was given.
    pub(crate) fn prompt_submitted(&self, prompt: &str) {
        const GOAL_CHARACTERS: usize = 4000;
        if self.snapshot().goal.is_none() && !prompt.trim().is_empty() {
            let goal: String = prompt.trim().chars().take(GOAL_CHARACTERS).collect();
            if let Err(error) = self.update(|record| record.goal = Some(goal.clone())) {
                self.fail(&error);
            }
        }
    }

    pub(crate) fn tool_finished(&self, id: &str, title: &str, failed: bool) {
        self.grants.tool_finished(id);
        self.checkpoint_tool(title);
        self.steps.count_tool_call(failed);
        self.monitor.count_tool_call(failed);
        self.watch_drift();
    }

    /// Gives a message if the agent must go on.
    pub(crate) fn turn_ended(&self) -> Option<String> {
        self.grants.turn_ended();
        self.look_for_drift(true);
        self.close_last_step().inspect_err(|error| self.fail(error)).ok()?
    }
}
