//! Why a sandbox could not be made or used.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

/// Errors cross from the sandbox's first process to the supervisor, so causes are text.
#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    #[error(
        "this system refuses user namespaces ({0}), and toprope runs nothing unconfined\nhelp: `toprope doctor` \
         gives the fix, such as an AppArmor profile on Ubuntu or the settings for Docker"
    )]
    Namespaces(String),
    #[error("this kernel {what}, and toprope runs nothing unconfined\nhelp: {help}")]
    Kernel { what: String, help: String },
    #[error("cannot find the program `{0}`\nhelp: install it, or give its path")]
    NoProgram(String),
    #[error(
        "cannot start `{program}`: {cause}\nhelp: check that it is executable and that its interpreter is installed"
    )]
    Start { program: String, cause: String },
    #[error("the sandbox could not {step}: {cause}\nhelp: `toprope doctor` examines this machine")]
    Step { step: String, cause: String },
    #[error("lost contact with the sandbox: {0}\nhelp: `toprope resume` starts the session again")]
    Lost(String),
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Lost(cause.to_string())
    }
}

/// Names the step of the set-up that failed.
pub(crate) trait During<T> {
    fn during(self, step: impl Display) -> Result<T, Error>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, step: impl Display) -> Result<T, Error> {
        self.map_err(|cause| Error::Step { step: step.to_string(), cause: cause.to_string() })
    }
}

/// The result of a call into libc.
pub(crate) fn checked(result: impl Into<i64>) -> io::Result<i64> {
    Some(result.into()).filter(|value| *value >= 0).ok_or_else(io::Error::last_os_error)
}
