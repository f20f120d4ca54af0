//! What a sandbox shows at a path.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Each `target` is an absolute path inside the sandbox, and is made if it is missing; every other
/// path is the host's. A mount goes on after those above it, and the later of two at one path wins.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    /// A file or folder of the host.
    Bind { source: PathBuf, target: PathBuf, writable: bool },
    /// A copy-on-write folder, whose changes go to `upper`. The first of `lower` is on top. `upper`
    /// and `work` are made if they are missing, and share a file system.
    Overlay { lower: Vec<PathBuf>, upper: PathBuf, work: PathBuf, target: PathBuf },
    /// Hides a file or folder, if there is one.
    Mask { target: PathBuf },
    /// A read-only file that the host does not have.
    File { target: PathBuf, content: Vec<u8> },
}

impl Mount {
    pub fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self::Bind { source: source.into(), target: target.into(), writable: false }
    }

    pub fn writable(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self::Bind { source: source.into(), target: target.into(), writable: true }
    }

    pub fn mask(target: impl Into<PathBuf>) -> Self {
        Self::Mask { target: target.into() }
    }

    pub fn file(target: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        Self::File { target: target.into(), content: content.into() }
    }

    pub fn target(&self) -> &Path {
        match self {
            Self::Bind { target, .. }
            | Self::Overlay { target, .. }
            | Self::Mask { target }
            | Self::File { target, .. } => target,
        }
    }
}
