//! One argument, of which the text may give only a part.

use std::fmt;

use crate::{Match, wildcard};

/// Stands for text that is known only when the line runs. No argument can hold it.
pub(crate) const UNKNOWN: char = '\0';

/// What a word's unknown parts can be, from the tamest up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Origin {
    /// File names, numbers or ids: neither options nor code.
    #[default]
    Names,
    Anything,
    Download,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Word {
    pub(crate) text: String,
    pub(crate) origin: Origin,
    /// Whether an unknown part is unquoted, so that this may be any number of words.
    pub(crate) splits: bool,
    /// Whether bash replaces it with the names of the files that it matches.
    pub(crate) glob: bool,
}

impl Word {
    /// The text, if the line gives all of it.
    pub fn known(&self) -> Option<&str> {
        (!self.text.contains(UNKNOWN)).then_some(&self.text)
    }

    pub(crate) fn unknown(origin: Origin) -> Self {
        Self { text: UNKNOWN.into(), origin, ..Self::default() }
    }

    pub(crate) fn anything() -> Self {
        Self::unknown(Origin::Anything)
    }

    /// Other text from the same source.
    pub(crate) fn with_text(&self, text: impl Into<String>) -> Self {
        let text = text.into();
        let open = text.contains(UNKNOWN);
        Self {
            origin: if open { self.origin } else { Origin::default() },
            splits: open && self.splits,
            glob: self.glob && text.contains(['*', '?', '[']),
            text,
        }
    }

    pub(crate) fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.origin = self.origin.max(other.origin);
        self.splits |= other.splits;
        self.glob |= other.glob;
    }

    pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, word) in words.into_iter().enumerate() {
            if index > 0 {
                joined.text.push_str(separator);
            }
            joined.push(word);
        }
        joined
    }

    /// One of the names that a glob stands for.
    pub(crate) fn matched(&self) -> Self {
        if !self.glob {
            return self.clone();
        }
        Self { text: wildcard::blank_out(&self.text), glob: false, ..self.clone() }
    }

    pub(crate) fn base_name(&self) -> &str {
        self.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    /// Whether it could turn out to be an option, or to bring some along.
    pub(crate) fn may_be_option(&self) -> bool {
        let start = self.text.split(UNKNOWN).next().unwrap_or_default();
        self.origin > Origin::Names
            && (start.is_empty() || (start.starts_with('-') && !start.contains('=')))
    }

    pub(crate) fn fits(&self, pattern: &str) -> Match {
        if wildcard::matches(pattern, &self.text) {
            Match::Yes
        } else if (self.glob || self.known().is_none())
            && wildcard::may_match(pattern, &self.matched().text)
        {
            Match::Maybe
        } else {
            Match::No
        }
    }

    /// As bash source, in which unknown parts stay unknown.
    pub(crate) fn as_code(&self) -> Self {
        self.with_text(format!("'{}'", self.text.replace('\'', r"'\''")))
    }

    pub(crate) fn quoted(&self) -> String {
        let is_bare =
            |character: char| character.is_alphanumeric() || "\0_-+=:,./@%^~*?".contains(character);
        if !self.text.is_empty() && self.text.chars().all(is_bare) {
            self.to_string()
        } else {
            self.as_code().to_string()
        }
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.replace(UNKNOWN, "…"))
    }
}
