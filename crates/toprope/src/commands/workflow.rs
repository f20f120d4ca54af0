//! `toprope workflow`: put the template of a staged workflow in the project.

use std::fs::{self, File};
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, bail};

use crate::output;
use crate::place::current_folder;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

const FILES: [(&str, &str); 5] = templates!(
    "bugfix.toml",
    "bugfix/triage.md",
    "bugfix/planning.md",
    "bugfix/review.md",
    "bugfix/implementation.md"
);

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    let folder = toprope_workspace::find_root(&current_folder()?)?.join(".toprope");
    if let Some((name, _)) =
        FILES.iter().find(|(name, _)| folder.join(name).symlink_metadata().is_ok())
    {
        bail!(
            "`.toprope/{name}` exists, and nothing was written\nhelp: move it away to get the template again"
        );
    }
    for (name, text) in FILES {
        let write = || {
            fs::create_dir_all(folder.join("bugfix"))?;
            File::create_new(folder.join(name))?.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write `.toprope/{name}`"))?;
    }
    output::tell(
        "wrote the stages; start with `toprope run --policy .toprope/bugfix.toml --pr -- claude`",
    );
    Ok(ExitCode::SUCCESS)
}
