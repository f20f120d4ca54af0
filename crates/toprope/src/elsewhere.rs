//! What the commands that need a sandbox say on a system other than Linux.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<std::ffi::OsString>,
}

pub fn explain() -> anyhow::Result<ExitCode> {
    anyhow::bail!(
        "sessions need Linux's namespaces, and toprope runs nothing unconfined\nhelp: run it in a Linux virtual \
         machine; `check`, `hook`, `import` and `export` work here"
    )
}
