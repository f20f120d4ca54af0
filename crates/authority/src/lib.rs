//! What a session borrows from the host: git remotes, signatures, pull requests and host programs.
//!
//! The [`shim`]s run inside the sandbox and only pass requests on. The rest runs on the host, and
//! carries out what the supervisor has already allowed.

mod error;
pub mod forge;
pub mod git;
pub mod host;
pub mod protocol;
pub mod shim;

pub use error::{Error, Result};
