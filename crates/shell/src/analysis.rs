//! What the judge is given, and what it reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::Arguments;
use crate::{Catalog, Word};

/// Where a line is run. All three paths are absolute.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub cwd: &'a Path,
    /// The project's root.
    pub root: &'a Path,
    pub home: &'a Path,
    pub catalog: &'a Catalog,
}

/// All that a line would do, on any of its branches.
#[derive(Debug, Clone, Default)]
pub struct Analysis {
    pub commands: Vec<Command>,
    /// Set when some of the line could not be analysed, so that `commands` may be incomplete.
    pub fault: Option<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the line is not valid bash: {0}\nhelp: correct it, or split it into simpler commands")]
    Syntax(String),
    #[error("the line has more than {limit} {of}\nhelp: split it into simpler commands")]
    Limit { limit: usize, of: &'static str },
}

/// One command that would run.
#[derive(Debug, Clone, Default)]
pub struct Command {
    /// The part of the line that it comes from.
    pub source: String,
    /// Its words after expansion, the program first. Empty for a redirect that belongs to no program.
    pub words: Vec<Word>,
    /// The program's usual name, without a folder. `None` if there is none, or the text does not give it.
    pub program: Option<String>,
    /// Whether the catalog knows the program. If not, `effects` may be empty.
    pub catalogued: bool,
    /// Whether its words say all that it does: no variable, option or folder swaps in other code.
    pub plain: bool,
    /// Whether it is only scaffolding for other commands of the analysis, as `timeout`, `sh -c` and `cd` are.
    /// Restricting rules still apply to it, but it needs no allowing rule of its own.
    pub transparent: bool,
    /// Whether it needs authority that only the host has, as `ssh` and `kubectl` do.
    pub needs_host: bool,
    /// Why the text does not tell what runs here, as in `$TOOL push` or `base64 -d | sh`.
    pub unknown: Option<String>,
    pub effects: Vec<Consequence>,
    /// Its path arguments and redirects.
    pub paths: Vec<PathUse>,
    pub(crate) spelling: Spelling,
}

/// What patterns are matched against, besides a command's words.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spelling {
    pub arguments: Arguments,
    /// The assignments before the program.
    pub assignments: Vec<Word>,
    /// The words that keep the command from being plain.
    pub oddities: Vec<String>,
    /// The runner that starts it with its own last words, as `uv run pytest` starts `pytest`.
    pub runner: Option<Arc<Command>>,
    /// The pipeline that it is a part of.
    pub pipeline: Arc<str>,
    pub home: Arc<str>,
}

impl Command {
    /// Stands for commands that the text does not give, and says why.
    pub fn unknown(why: String) -> Self {
        Self { unknown: Some(why), ..Self::default() }
    }

    /// Whether a pattern with this subject could match it.
    pub fn involves(&self, subject: &str) -> bool {
        self.program.is_none()
            || self.spelling.arguments.program == subject
            || self.spelling.runner.as_ref().is_some_and(|runner| runner.involves(subject))
    }

    /// The words as one line, quoted where needed.
    pub fn text(&self) -> String {
        self.words.iter().map(Word::quoted).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn cause(&mut self, impact: Impact, reason: impl Into<String>) {
        if self.effects.iter().all(|effect| effect.impact != impact) {
            self.effects.push(Consequence { impact, reason: reason.into() });
        }
    }

    pub(crate) fn cause_usual(&mut self, impact: Impact) {
        self.cause(impact, impact.usual_reason());
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.effects.iter().any(|effect| effect.impact > Impact::Local)
    }
}

toprope_core::words! {
    /// The kind of thing that a command causes.
    #[derive(schemars::JsonSchema)]
    pub enum Impact {
        /// Changes nothing.
        Read,
        /// Changes only what git can undo or a build can make again.
        Local,
        Destroy,
        Install,
        Publish,
        Remote,
        Infrastructure,
        Privilege,
        Secret,
    }
}

impl Impact {
    pub(crate) fn usual_reason(self) -> &'static str {
        match self {
            Self::Read => "changes nothing",
            Self::Local => "changes only what can be made again",
            Self::Destroy => "destroys what git cannot bring back",
            Self::Install => "installs software that no lockfile pins",
            Self::Publish => "publishes work",
            Self::Remote => "acts on another machine or service",
            Self::Infrastructure => "changes infrastructure or a database",
            Self::Privilege => "needs or grants more privilege",
            Self::Secret => "reads or changes secrets",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Consequence {
    pub impact: Impact,
    /// Completes "this command …", as in `publishes commits`.
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    /// Only names and metadata are read.
    List,
    Read,
    Write,
    Remove,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PathUse {
    /// Absolute, with `.` and `..` resolved by the text alone. Links are not followed.
    pub path: PathBuf,
    pub access: Access,
    /// Whether all that lies below the path is used too.
    pub recursive: bool,
    /// Whether `path` holds wildcards. A part that the text does not give is written `*`.
    pub glob: bool,
}
