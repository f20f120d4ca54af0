//! What is said and asked when a run has ended.

use std::io::{self, IsTerminal};

use toprope_core::Dirs;
use toprope_core::text::count;
use toprope_supervisor::{Ending, Outcome, Session};
use toprope_terminal::{choose, patiently};
use toprope_workspace::listed;

use crate::commands::land;
use crate::sessions::Found;
use crate::{output, pager};

pub fn conclude(session: &Session, outcome: &Outcome) -> anyhow::Result<()> {
    let name = session.name();
    outcome.remarks.iter().for_each(output::tell);
    let cost = session.cost()?;
    if cost.tokens > 0 {
        let estimate = if cost.estimated { ", at list prices; a subscription paid" } else { "" };
        output::tell(format_args!("cost so far: {cost} for {} tokens{estimate}", cost.tokens));
    }
    if let Ending::Halted(why) | Ending::Failed(why) = &outcome.ending {
        output::tell(why);
        output::tell(format_args!("the work is kept; go on with `toprope resume {name}`"));
    }
    Ok(())
}

/// Says what the session changed and, on a terminal, asks what to do with it. Call once the session is closed.
pub fn settle_work(session: &Session, terminal: bool) -> anyhow::Result<()> {
    let (found, changes) = (
        Found { dirs: Dirs::from_env()?, record: session.snapshot() },
        patiently("comparing", || session.changed_files())?,
    );
    let name = session.name();
    let changed = match changes.iter().map(|change| &change.path).collect::<Vec<_>>() {
        paths if paths.is_empty() => format!("session `{name}` has work in git"),
        paths => {
            format!("session `{name}` changed {}: {}", count(paths.len(), "file"), listed(&paths))
        }
    };
    if found.record.here && found.record.unlanded {
        output::tell(format_args!(
            "some of what the agent did in git has not reached your repository yet\nhelp: let any git command of yours end, then run `toprope resume {name} -- true`"
        ));
    } else if found.record.here && !changes.is_empty() {
        output::tell(format_args!("{changed}; `toprope rollback {name} 0` undoes it"));
    } else if found.record.unlanded {
        output::tell(changed);
        if !(terminal
            && io::stdin().is_terminal()
            && io::stdout().is_terminal()
            && choose_fate(session, &found)?)
        {
            output::tell(format_args!(
                "see the work with `toprope diff {name}`, and keep it with `toprope land {name}`"
            ));
        }
    }
    Ok(patiently("removing old sessions", || toprope_supervisor::collect_if_due(&found.dirs))?)
}

/// Says whether the work was landed or discarded.
fn choose_fate(session: &Session, found: &Found) -> anyhow::Result<bool> {
    let choices = [('l', "land"), ('d', "see the diff"), ('k', "keep"), ('x', "discard")];
    loop {
        match choose("What now?", &choices)? {
            Some('l') => match land::land(found, false) {
                Ok(()) => return Ok(true),
                Err(error) => output::tell(format_args!("{error:#}")),
            },
            Some('d') => {
                let workspace = toprope_supervisor::view(&found.dirs, &found.record)?;
                let changes = session.changed_files()?;
                pager::show_patch(&patiently("comparing", || workspace.patch(&changes))?)?;
            }
            Some('x')
                if choose("Discard it for good?", &[('y', "yes"), ('n', "no")])? == Some('y') =>
            {
                return found.remove(true).map(|()| true);
            }
            Some('x') => {}
            _ => return Ok(false),
        }
    }
}
