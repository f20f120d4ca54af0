//! What the model asks for, in words that fit every agent.

use std::iter::Sum;

use serde_json::Value;

/// Tokens by kind. No count includes another, whatever an API's own fields do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Usage {
    /// What a reply reports unless its step says otherwise.
    pub const SMALL: Self = Self::new(100, 10);

    pub const fn new(input: u64, output: u64) -> Self {
        Self { input, output, cache_read: 0, cache_write: 0, reasoning: 0 }
    }

    pub fn all_input(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    pub fn all_output(self) -> u64 {
        self.output + self.reasoning
    }

    pub fn total(self) -> u64 {
        self.all_input() + self.all_output()
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |sum, next| Self {
            input: sum.input + next.input,
            cache_read: sum.cache_read + next.cache_read,
            cache_write: sum.cache_write + next.cache_write,
            output: sum.output + next.output,
            reasoning: sum.reasoning + next.reasoning,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Work {
    Shell(String),
    Write { path: String, content: String },
    Edit { path: String, old: String, new: String },
    Read(String),
    Tool { name: String, input: Value },
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Intent {
    Do(Work),
    Say(String),
}

/// One reply of the model.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub(crate) intent: Intent,
    pub(crate) usage: Usage,
}

impl Step {
    pub fn shell(command: impl Into<String>) -> Self {
        Self::doing(Work::Shell(command.into()))
    }

    /// Creates a file. Some agents replace one only after they have read it.
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::doing(Work::Write { path: path.into(), content: content.into() })
    }

    /// Replaces whole lines. Some agents edit a file only after they have read it.
    pub fn edit(path: impl Into<String>, old: impl Into<String>, new: impl Into<String>) -> Self {
        Self::doing(Work::Edit { path: path.into(), old: old.into(), new: new.into() })
    }

    pub fn read(path: impl Into<String>) -> Self {
        Self::doing(Work::Read(path.into()))
    }

    /// Calls the tool of that name, else one whose name ends with it, as MCP tools' names do.
    /// A free-form tool takes a JSON string.
    pub fn tool(name: impl Into<String>, input: Value) -> Self {
        Self::doing(Work::Tool { name: name.into(), input })
    }

    /// Answers in text, which ends the agent's turn.
    pub fn say(text: impl Into<String>) -> Self {
        Self { intent: Intent::Say(text.into()), usage: Usage::SMALL }
    }

    #[must_use]
    pub fn using(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    fn doing(work: Work) -> Self {
        Self { intent: Intent::Do(work), usage: Usage::SMALL }
    }
}
