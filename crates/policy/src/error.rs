//! What can be wrong with a policy, in the words of the person who wrote it.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toprope_core::Profile;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}\nhelp: check the path, and that the file is yours to read", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot save {}: {cause}\nhelp: check that its folder is writable and the disk is not full", path.display())]
    Save { path: PathBuf, cause: io::Error },
    /// A [`Mistake`], shown with its line.
    #[error("{0}")]
    Invalid(String),
    #[error("the profile `{profile}` is denied by {rule}\nhelp: choose another with --profile")]
    ProfileDenied { profile: Profile, rule: String },
    #[error("no policy has a table `[agents.{name}]`\nhelp: did you mean `{nearest}`?")]
    MisspeltAgent { name: String, nearest: String },
    #[error("`{0}` is not a budget\nhelp: give an amount in US dollars, such as 5 or 0.50")]
    Budget(f64),
    #[error(
        "the organisation's baseline {0}\nhelp: fetch it again with `toprope team sync`, or ask the team server's admin"
    )]
    Baseline(&'static str),
}

/// A fault at one place of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub span: Range<usize>,
    pub cause: String,
    pub help: String,
}

impl Mistake {
    pub fn new(span: Range<usize>, cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, cause: cause.into(), help: help.into() }
    }

    /// From a message of the form `cause\nhelp: next step`.
    pub(crate) fn from_message(span: Range<usize>, message: &str) -> Self {
        let (cause, help) = message
            .split_once("\nhelp: ")
            .unwrap_or((message, "correct this line; `toprope schema` describes every key"));
        Self::new(span, cause, help)
    }

    pub(crate) fn unknown(span: Range<usize>, what: &str, word: &str, known: &[&str]) -> Self {
        let help = match nearest(word, known.iter().copied(), 0.7) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("use one of `{}`", known.join("`, `")),
        };
        Self::new(span, format!("unknown {what} `{word}`"), help)
    }

    pub fn from_toml(error: &toml::de::Error) -> Self {
        let (span, message) = (error.span().unwrap_or(0..0), error.message());
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        match quoted.split_first() {
            // In TOML a key belongs to the table above it, however many blank lines lie between.
            Some((word, _)) if message.starts_with("unknown field") && is_top_level(word) => {
                Self::new(
                    span,
                    format!("unknown key `{word}`"),
                    "move it above the first `[table]` of the file",
                )
            }
            Some((word, known)) if message.starts_with("unknown field") => {
                Self::unknown(span, "key", word, known)
            }
            Some((word, known)) if message.starts_with("unknown variant") => {
                Self::unknown(span, "value", word, known)
            }
            Some((key, _)) if message.starts_with("missing field") => {
                Self::new(span, format!("the key `{key}` is missing"), format!("add `{key} = …`"))
            }
            _ => {
                let plain = [
                    ("f64", "a number"),
                    ("u16", "a port number"),
                    ("sequence", "list"),
                    ("type: map", "type: table"),
                ];
                let message = plain
                    .iter()
                    .fold(message.to_owned(), |message, (from, to)| message.replace(from, to));
                Self::from_message(span, &message)
            }
        }
    }

    /// The cause, the line with the place marked, and the help.
    pub fn render(&self, name: &str, text: &str) -> String {
        let span =
            text.floor_char_boundary(self.span.start)..text.ceil_char_boundary(self.span.end);
        let snippet =
            Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(span));
        let report = [Level::ERROR.no_name().primary_title(&self.cause).element(snippet)];
        format!("{}\nhelp: {}", Renderer::plain().render(&report), self.help)
    }
}

fn is_top_level(key: &str) -> bool {
    crate::file::PolicyFile::schema()["properties"].get(key).is_some()
}

/// The known word most like `word`, if it is at least this alike, from 0 to 1.
pub(crate) fn nearest<'a>(
    word: &str,
    known: impl Iterator<Item = &'a str>,
    alike: f64,
) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let scored =
        known.map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored
        .filter(|(score, _)| *score >= alike)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}
