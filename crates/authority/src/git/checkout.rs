//! Reading from the user's own repository.

use std::io::Write;
use std::path::Path;
use std::process::Output;
use std::time::Duration;

use toprope_core::files::read_text;

use super::settings::clear_git_variables;
use crate::host::{Host, capture, text};
use crate::{Error, Result};

/// Runs a git command that only reads.
pub(super) fn read(
    host: &Host,
    project: &Path,
    arguments: &[&str],
    help: &'static str,
) -> Result<Vec<u8>> {
    let mut command = host.command("git")?;
    clear_git_variables(&mut command, &["GIT_CONFIG_"]);
    command.env("GIT_DIR", project.join(".git")).args(arguments);
    let what = format!("`git {}`", arguments.join(" "));
    match capture(&mut command, &[], &what, Duration::from_secs(60))? {
        Output { status, stdout, .. } if status.success() => Ok(stdout),
        Output { stderr, .. } => Err(Error::Failed { what, output: text(&stderr), help }),
    }
}

/// The text of a file in a commit, or `None` if the commit has no such file.
pub fn file_at(host: &Host, project: &Path, revision: &str, path: &str) -> Result<Option<String>> {
    let help = "name a commit that this checkout has; a shallow one may need `git fetch origin BRANCH` first";
    let entry = text(&read(
        host,
        project,
        &["ls-tree", "--full-tree", "--end-of-options", revision, path],
        help,
    )?);
    let Some(blob) = entry.split_whitespace().nth(2) else { return Ok(None) };
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(&read(host, project, &["cat-file", "blob", blob], help)?)?;
    let unreadable = |cause| {
        Error::Refused(format!(
            "cannot read `{revision}:{path}`: {cause}\nhelp: correct it on that branch"
        ))
    };
    read_text(file.path()).map(Some).map_err(unreadable)
}
