//! A rule's command pattern.

use crate::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on words that the text does not give.
    Maybe,
    Yes,
}

/// `*` is any text and `?` one character; a trailing ` *` also matches no arguments. It costs nothing to make.
#[derive(Debug, Clone, Copy)]
pub struct Pattern<'a>(&'a str);

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    /// The program that it names, without a folder. `*` and `*deploy*` name none.
    pub fn program(self) -> Option<&'a str> {
        let first = self.0.split(' ').next()?.rsplit('/').next()?;
        (!first.is_empty() && !first.contains(['*', '?'])).then_some(first)
    }

    /// For a restricting rule: whether the command is this one under any spelling.
    pub fn catches(self, command: &Command) -> Match {
        match (self.covers(command), &command.unknown) {
            (true, _) => Match::Yes,
            (false, Some(_)) => Match::Maybe,
            (false, None) => Match::No,
        }
    }

    /// For an allowing rule: whether the command is surely this one, and no more.
    pub fn covers(self, command: &Command) -> bool {
        let text = command.text();
        match self.0.strip_suffix('*') {
            Some(start) => (text + " ").starts_with(start),
            None => text == self.0,
        }
    }
}
