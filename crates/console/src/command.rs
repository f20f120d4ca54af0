//! Running toprope's own commands, as a person would in the project's folder.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use axum::http::StatusCode;
use toprope_web::Problem;

use crate::App;

/// More than a page shows of a diff.
const MAX_OUTPUT_BYTES: u64 = 8 << 20;

pub struct Output {
    pub stdout: String,
    /// toprope's own words.
    pub said: String,
}

impl App {
    pub fn command(&self, project: &Path) -> Command {
        let mut command = Command::new(&self.setting.program);
        command.current_dir(project).env("PWD", project);
        command
    }

    /// A command with more output than the limit finds its pipe closed, and ends quietly.
    pub fn run(&self, project: &Path, args: &[&str]) -> Result<Output, Problem> {
        let errors = tempfile::NamedTempFile::new()?;
        let mut command = self.command(project);
        command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors.reopen()?);
        let mut child = command.spawn().map_err(|cause| cannot_start(project, &cause))?;
        let stdout = child.stdout.take().map(text).transpose();
        let status = child.wait()?;
        let said = text(errors)?
            .lines()
            .map(|line| line.trim_start_matches("toprope: "))
            .collect::<Vec<_>>()
            .join("\n");
        let stdout = stdout?.unwrap_or_default();
        if status.success() {
            Ok(Output { stdout, said })
        } else {
            Err(Problem::new(StatusCode::CONFLICT, said))
        }
    }
}

pub fn cannot_start(project: &Path, cause: &std::io::Error) -> Problem {
    Problem::invalid(format!(
        "cannot start toprope in {}: {cause}\nhelp: check that the folder exists",
        project.display()
    ))
}

fn text(stream: impl Read) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    stream.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
