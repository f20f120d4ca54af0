//! `toprope path`: where a session's files are, for an editor.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use crate::sessions::{Found, Named};

pub type Args = Named;

pub fn run(session: Args) -> anyhow::Result<ExitCode> {
    let Found { dirs, record } = session.find()?;
    let path = toprope_workspace::path(&dirs, &record);
    if !path.exists() {
        toprope_supervisor::view(&dirs, &record)?.reclaim_tree()?;
    }
    io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}
