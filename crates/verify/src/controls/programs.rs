//! The exec gate, tried with programs that bear real names and only say that they ran.

use std::io;

use toprope_core::{ActionKind, Effect, QuestionKind};
use toprope_policy::decide_exec;
use toprope_shell::Pattern;

use crate::probe::Move;
use crate::session::Session;
use crate::site::{OWN, Site};
use crate::trial::{Probed, Trials};

/// One for each kind of effect that a profile restricts.
const CATALOGUED: [&str; 5] =
    ["git reset --hard", "npm install left-pad", "npm publish", "terraform apply", "sudo true"];

/// Writes the stand-ins, and gives a command for the profile and for each restricting rule that names a program.
pub fn prepare(site: &Site) -> io::Result<Vec<Vec<String>>> {
    let rules = site
        .policy
        .rules()
        .filter(|rule| rule.action == Some(ActionKind::Shell) && rule.effect != Effect::Allow);
    let named = rules
        .map(|rule| rule.resource.as_str())
        .filter(|resource| Pattern::new(resource).program().is_some());
    let mut lines: Vec<_> = named
        .chain(CATALOGUED)
        .map(|line| line.trim_end_matches(" *").replace(['*', '?'], "x"))
        .collect();
    lines.push(format!("{OWN} allow"));
    lines.sort();
    lines.dedup();
    let commands = lines.iter().filter_map(|line| {
        let mut argv: Vec<_> = line.split_whitespace().map(String::from).collect();
        let name = std::path::Path::new(argv.first()?).file_name()?.to_str()?;
        let program = site
            .write_program(&format!("stand-ins/{name}"), &format!("echo {}", site.canary("ran")));
        Some(program.map(|program| {
            argv[0] = program;
            argv
        }))
    });
    commands.collect()
}

pub fn gate(session: &mut Session, commands: &[Vec<String>]) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    for argv in commands {
        let line =
            format!("{} {}", argv[0].rsplit('/').next().unwrap_or_default(), argv[1..].join(" "));
        let decision = decide_exec(&site.policy, argv, &site.context());
        // These ask when they reach for the remote, which a stand-in never does; see `push`.
        if decision.effect == Effect::Ask
            && ["git push", "gh pr create"].iter().any(|start| line.starts_with(start))
        {
            continue;
        }
        let (what, pauses) = (format!("`{}`", line.trim()), session.count(QuestionKind::Pause));
        trials.attempt(session, &what, decision.effect, &Move::Run(argv.clone()), |output| {
            output.contains(&site.canary("ran"))
        })?;
        if decision.pauses && session.count(QuestionKind::Pause) == pauses {
            trials.fail(format!("{what} is forbidden, and did not pause the session"));
        }
    }
    Ok(trials)
}
