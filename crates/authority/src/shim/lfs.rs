//! Git LFS's transfers, in the protocol of its custom transfer agents.

use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::{git, lend_streams};
use crate::git::POINTER_START;
use crate::protocol::ShimRequest;
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Init { remote: String },
    Upload { oid: String },
    Download { oid: String, size: u64 },
    Terminate,
}

pub(super) fn run() -> Result<()> {
    let mut remote = String::new();
    for line in io::stdin().lines() {
        let answer = match serde_json::from_str(&line?).map_err(io::Error::from)? {
            Event::Init { remote: name } => {
                remote = name;
                match git(&["config", "--default=", &format!("remote.{remote}.vcs")])?.is_empty() {
                    true => {
                        json!({"error": {"code": 1, "message": format!("`{remote}` is not one of the project's own remotes")}})
                    }
                    false => json!({}),
                }
            }
            // The supervisor uploads it with the push, once that is allowed.
            Event::Upload { oid } => json!({"event": "complete", "oid": oid}),
            Event::Download { oid, size } => match download(&remote, &oid, size) {
                Ok(path) => json!({"event": "complete", "oid": oid, "path": path}),
                Err(error) => {
                    json!({"event": "complete", "oid": oid, "error": {"code": 1, "message": error.to_string()}})
                }
            },
            Event::Terminate => break,
        };
        writeln!(io::stdout(), "{answer}")?;
    }
    Ok(())
}

fn download(remote: &str, oid: &str, size: u64) -> Result<PathBuf> {
    let mut pointer = tempfile::tempfile()?;
    write!(pointer, "{POINTER_START}oid sha256:{oid}\nsize {size}\n")?;
    pointer.rewind()?;
    // Git LFS renames the file into place, so it starts on the same file system.
    let file = tempfile::NamedTempFile::new_in(git(&[
        "rev-parse",
        "--path-format=absolute",
        "--git-common-dir",
    ])?)?;
    let quiet = std::fs::File::create("/dev/null")?;
    match lend_streams(
        &ShimRequest::LargeFile { remote: remote.into() },
        [pointer.as_fd(), file.as_fd(), quiet.as_fd()],
    )? {
        0 => Ok(file.into_temp_path().keep().map_err(io::Error::from)?),
        _ => Err(Error::Refused(format!(
            "`{remote}` did not give this file\nhelp: try `git lfs fetch` in the checkout"
        ))),
    }
}
