//! The private tree, checkpoints, the watcher and landing.
#![allow(dead_code, reason = "landing and the watcher are not wired in yet")]

mod bulk;
mod checkout;
mod config;
mod create;
mod error;
mod fill;
mod folder;
mod git;
mod git_dir;
mod index;
mod mounts;
mod pool;
mod repository;
mod scan;
mod scope;
mod stamp;
mod state;
mod store;
mod timeline;
mod tree;
mod workspace;

pub use config::{GitConfig, Setting};
pub use error::{Error, listed};
pub use folder::remove_all;
pub use git::Git;
pub use repository::{GitDir, Head, find_root};
pub use timeline::{Checkpoint, CheckpointKind, timeline};
pub use workspace::{Hidden, Hides, Look, Options, Workspace, path, recover, remove};
