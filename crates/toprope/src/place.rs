//! Where a command was typed.

use std::path::PathBuf;

use anyhow::Context;
use toprope_core::Dirs;
use toprope_harness::Host;
use toprope_policy::project_root;

pub fn current_folder() -> anyhow::Result<PathBuf> {
    std::env::current_dir()
        .context("cannot tell which folder this is\nhelp: change to one that exists")
}

/// The user's home, and the project that the current folder is in, whether or not git knows it.
pub fn current_host() -> anyhow::Result<Host> {
    let cwd = current_folder()?;
    Ok(Host::current(&Dirs::from_env()?.home, project_root(&cwd), &cwd))
}
