//! One argument, of which the text may give only a part.

use std::fmt;

/// Stands for text that is known only when the line runs. No argument can hold it.
pub(crate) const UNKNOWN: char = '\0';

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Word {
    pub(crate) text: String,
}

impl Word {
    /// The text, if the line gives all of it.
    pub fn known(&self) -> Option<&str> {
        (!self.text.contains(UNKNOWN)).then_some(&self.text)
    }

    pub(crate) fn quoted(&self) -> String {
        self.known()
            .and_then(|text| shlex::try_quote(text).ok())
            .map_or_else(|| self.to_string(), Into::into)
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self { text: text.into() }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.replace(UNKNOWN, "…"))
    }
}
