//! A machine's side of the team server, and of audit collectors and webhooks.

mod budget;
mod client;
mod http;
mod report;
mod upload;
pub mod wire;

use std::io;
use std::path::{Path, PathBuf};

pub use budget::{Granted, OFFLINE_SHARE, Shared, project_key};
pub use client::Team;
pub use http::{checked_url, client_builder, tls_provider};
pub use report::{announce, export_otlp};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach {host}: {cause}\nhelp: check the address and the network, and try again")]
    Unreachable { host: String, cause: String },
    /// In the server's words, or ours.
    #[error("{0}")]
    Refused(String),
    #[error("cannot use {}: {cause}\nhelp: check its permissions and the free space", path.display())]
    State { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Policy(#[from] toprope_policy::Error),
    #[error(transparent)]
    Ledger(#[from] toprope_ledger::LedgerError),
}

impl Error {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        |cause| Self::State { path, cause }
    }
}

/// Keeps other toprope processes out of `folder`, which it makes, until the file is dropped.
fn lock(folder: &Path) -> Result<std::fs::File, Error> {
    let open = || {
        std::fs::create_dir_all(folder)?;
        let file = std::fs::File::create(folder.join("lock"))?;
        file.lock().map(|()| file)
    };
    open().map_err(Error::at(folder))
}

/// A file name for any text.
fn file_name(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].into()
}
