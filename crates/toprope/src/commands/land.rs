//! `toprope land`: bring a session's work into the checkout.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::bail;
use toprope_core::protocol::Work;
use toprope_core::text::count;
use toprope_sandbox::user_name;
use toprope_supervisor::{Landing, Session};
use toprope_workspace::listed;

use crate::sessions::{Found, Named};
use crate::{output, pager};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    /// Accept changes that your machine would run by itself, such as `.envrc` or an agent's settings
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { session, yes }: Args) -> anyhow::Result<ExitCode> {
    land(&session.find()?, yes).map(|()| ExitCode::SUCCESS)
}

pub fn land(found: &Found, yes: bool) -> anyhow::Result<()> {
    let (name, policy) =
        (&found.record.name, Session::stored_policy(&found.dirs, &found.record.id)?);
    let attempt = |checkpoint, accepts_host_run| {
        found.work::<Landing>(
            "checking and landing",
            Work::Land { checkpoint, accepts_host_run, by: user_name() },
        )
    };
    let tests = policy.tests();
    if !tests.is_empty() {
        output::tell(format_args!(
            "checking the work, and testing it with `{}`",
            tests.join("` and `")
        ));
    }
    let mut landing = attempt(None, yes)?;
    if let Landing::Asks { checkpoint, paths, patch } = landing {
        let what = format!(
            "the work changes {}, which your machine runs or obeys by itself",
            listed(&paths)
        );
        if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
            bail!(
                "{what}\nhelp: read it with `toprope diff {name}`, and accept it with `toprope land {name} --yes`"
            );
        }
        pager::show_patch(patch.as_bytes())?;
        output::tell(what);
        if toprope_terminal::choose("Land it?", &[('y', "yes"), ('n', "no")])? != Some('y') {
            bail!(
                "nothing has landed\nhelp: have the agent take it out, with `toprope resume {name}`"
            );
        }
        landing = attempt(Some(checkpoint), true)?;
    }
    let Landing::Done(landed, passed) = landing else {
        bail!("nothing has landed\nhelp: try again")
    };
    passed.test.iter().chain(&landed.remarks).for_each(output::tell);
    passed
        .findings
        .warnings
        .iter()
        .for_each(|warning| output::tell(format_args!("warning: {warning}")));
    match (landed.commits, landed.files) {
        (0, 0) => output::show(format_args!("nothing new to land on {}", landed.branch))?,
        (commits, files) => output::show(format_args!(
            "landed on {}: {}, {} changed",
            landed.branch,
            count(commits, "commit"),
            count(files, "file")
        ))?,
    }
    passed.findings.installs.iter().for_each(|command| {
        output::tell(format_args!("to install the dependencies, run {command}"))
    });
    Ok(())
}
