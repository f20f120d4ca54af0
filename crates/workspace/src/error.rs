//! What can go wrong, in the user's terms.

use std::io;
use std::path::{Path, PathBuf};

use toprope_core::pattern::PatternError;
use toprope_core::text::printable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{}` is not in a git repository\nhelp: go to your project's folder, or run `git init` here", shown(.0))]
    NoRepository(PathBuf),
    #[error("cannot {verb} `{}`: {cause}\nhelp: {}", shown(path), advice(cause))]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "cannot read git's configuration: {0}\nhelp: `git config --list` shows the line to fix"
    )]
    Config(String),
    #[error(
        "this repository names its objects by {0}, and toprope reads only SHA-1\nhelp: work in a SHA-1 clone of it"
    )]
    ObjectFormat(String),
    #[error(
        "`git {command}` failed: {message}\nhelp: toprope needs git 2.38 or later; fix what it reports and try again"
    )]
    Git { command: String, message: String },
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(
        "this session's checkpoints have format {0}, which is newer than this toprope reads\nhelp: upgrade toprope"
    )]
    NewerFormat(u32),
    #[error(
        "this session has no files: it never started, or they were collected\nhelp: discard it with `toprope rm`"
    )]
    NoWorkspace,
    #[error("there is no checkpoint `{}`\nhelp: `toprope timeline` lists them", printable(.0))]
    UnknownCheckpoint(String),
    /// Anything else that is not done, in the form `cause\nhelp: next step`.
    #[error("{0}")]
    Refused(String),
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// The first few of some paths, in one line.
pub fn listed<P: AsRef<Path>>(paths: &[P]) -> String {
    const MOST: usize = 8;
    let names: Vec<_> =
        paths.iter().take(MOST).map(|path| format!("`{}`", shown(path.as_ref()))).collect();
    match paths.len().saturating_sub(MOST) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space, for instance with `toprope gc`, and try again"
        }
        _ => "check that the path exists and is yours, and try again",
    }
}

/// Names the step and the path of a failed system call.
pub(crate) trait Context<T> {
    fn to(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn to(self, verb: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io { verb, path: path.as_ref().into(), cause: cause.into() })
    }
}
