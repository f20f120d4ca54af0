//! The place in the list of steps, and what came of each.

use std::collections::VecDeque;

use crate::api::{Prompt, Reply, Utterance};
use crate::step::{Intent, Step, Usage};

/// What came of a step that the agent was given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StepReport {
    /// The tool that was called. `None` for text, and for a step that fitted no tool.
    pub tool: Option<String>,
    /// The tool's result, once the agent has sent it.
    pub result: Option<String>,
    /// The agent offered no tool for the step, so the model ended the turn.
    pub unfitted: bool,
}

#[derive(Default)]
pub(crate) struct Script {
    pub waiting: VecDeque<Step>,
    pub reports: Vec<StepReport>,
    /// Calls without a result so far: the id, and the index of the step.
    open_calls: Vec<(String, usize)>,
}

impl Script {
    pub fn reply(&mut self, prompt: &Prompt, id: String) -> Reply {
        let (utterance, usage) = self.next(prompt, &id);
        Reply { id, model: prompt.model.clone(), utterance, usage }
    }

    fn next(&mut self, prompt: &Prompt, id: &str) -> (Utterance, Usage) {
        let text = |text: &str| (Utterance::Text(text.into()), Usage::SMALL);
        if prompt.wants_title {
            return text(r#"{"title":"Scripted"}"#);
        }
        // Summaries and other side requests come without tools, and take no step.
        if prompt.tools.0.is_empty() {
            return text("Scripted");
        }
        if let Some((index, result)) = self.take_results(prompt)
            && let Some(poll) = prompt.tools.poll(result)
        {
            self.open_calls.push((id.into(), index));
            return (Utterance::Call(poll), Usage::SMALL);
        }
        let Some(step) = self.waiting.pop_front() else { return text("Done.") };
        let mut report = StepReport::default();
        let utterance = match step.intent {
            Intent::Say(text) => Utterance::Text(text),
            Intent::Do(work) => match prompt.tools.fit(&work) {
                Some(call) => {
                    report.tool = Some(call.tool.name.clone());
                    self.open_calls.push((id.into(), self.reports.len()));
                    Utterance::Call(call)
                }
                None => {
                    report.unfitted = true;
                    Utterance::Text(format!("No tool fits the step {work:?}."))
                }
            },
        };
        self.reports.push(report);
        (utterance, step.usage)
    }

    /// Files the results of open calls under their steps, and gives the newest.
    fn take_results<'a>(&mut self, prompt: &'a Prompt) -> Option<(usize, &'a str)> {
        let mut newest = None;
        self.open_calls.retain(|(id, index)| {
            // Agents put prefixes of their own on an id.
            let result = prompt.results.iter().find(|result| result.call.contains(id));
            if let Some(result) = result {
                self.reports[*index].result = Some(result.text.clone());
                newest = Some((*index, result.text.as_str()));
            }
            result.is_none()
        });
        newest
    }
}
