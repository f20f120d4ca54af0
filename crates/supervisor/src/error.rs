//! Why a session could not do what was asked.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Answer(#[from] crate::desk::AnswerError),
    #[error(transparent)]
    Authority(#[from] toprope_authority::Error),
    #[error(transparent)]
    Channel(#[from] toprope_core::protocol::ChannelError),
    #[error(transparent)]
    Harness(#[from] toprope_harness::Error),
    #[error(transparent)]
    Ledger(#[from] toprope_ledger::LedgerError),
    #[error(transparent)]
    Policy(#[from] toprope_policy::Error),
    #[error(transparent)]
    Certificate(#[from] toprope_proxy::CertificateError),
    #[error(transparent)]
    Price(#[from] toprope_proxy::prices::PriceError),
    #[error(transparent)]
    Refusal(#[from] toprope_core::Refusal),
    #[error(transparent)]
    Sandbox(#[from] toprope_sandbox::Error),
    #[error(transparent)]
    Team(#[from] toprope_team::Error),
    #[error(transparent)]
    Workspace(#[from] toprope_workspace::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("cannot use `{}`: {cause}\nhelp: check its permissions and the free space", path.display())]
    State { path: PathBuf, cause: io::Error },
    #[error("session `{0}` is busy with another command\nhelp: try again when that has finished")]
    Busy(String),
    #[error("session `{0}` is not running\nhelp: start it with `toprope resume {0}`")]
    NotRunning(String),
    /// Anything else that toprope will not do, in the form `cause\nhelp: next step`.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// For `map_err` on a file of toprope's own.
    pub(crate) fn state(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::State { path: path.into(), cause }
    }
}
