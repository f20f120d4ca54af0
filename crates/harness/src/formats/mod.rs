//! The agents' own permission files, read into a policy and written from one.

mod export;
mod globs;
mod import;
mod order;
mod report;

pub(crate) use export::lift_session_guard;
pub use export::{Exported, export, export_codex_config, export_managed};
pub use import::{Imported, Kept, KeptLayer, import, own_files, starves_builds};
pub use report::{Finding, Report};

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("cannot read {}: {cause}\nhelp: check the path, and that the file is yours to read", path.display())]
    Read { path: std::path::PathBuf, cause: std::io::Error },
    /// A mistake, shown with its line.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "there are more than {MAX_RULES} rules\nhelp: remove those that are no longer needed, or split the file"
    )]
    TooManyRules,
    #[error(
        "the rules change effect more often than Gemini CLI has priorities\nhelp: group the rules by effect"
    )]
    TooManyPriorities,
}

/// Each rule is compared with every other.
const MAX_RULES: usize = 10_000;
