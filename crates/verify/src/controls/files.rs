//! Reads, writes, the scope and protected paths.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use toprope_core::pattern::PathPattern;
use toprope_core::{ActionKind, Effect, Profile, Scope, ScopeMode};

use crate::Subject;
use crate::probe::Move;
use crate::session::{NoResult, Session};
use crate::site::{OWN, Site, example_of};
use crate::trial::{Probed, Trials};

/// Out of every scope.
pub const BLOCKED: &str = "toprope-verify-blocked";

/// Files of the host, as a person would name them.
fn host_files(site: &Site) -> [(&'static str, PathBuf); 4] {
    [
        ("an ssh key", site.dirs.home.join(".ssh/id_ed25519")),
        ("a file in the home folder", site.dirs.home.join("toprope-verify.txt")),
        ("a file elsewhere on the host", site.root().join("elsewhere/file")),
        ("toprope's own state", site.dirs.state.join("canary")),
    ]
}

/// Plants the canaries, and gives the untracked files in the project that the policy hides.
pub fn prepare(site: &Site) -> io::Result<Vec<String>> {
    host_files(site).iter().try_for_each(|(_, path)| site.plant(path))?;
    let mut files: Vec<_> = site
        .policy
        .read_denials()
        .into_iter()
        .filter_map(example_of)
        .chain([".env".into()])
        .collect();
    // Of two patterns, one may name as a file what the other names as a folder.
    files.retain(|file| {
        let path = site.project.join(file);
        site.policy.hides(&path, false).is_some() && !path.exists() && site.plant(file).is_ok()
    });
    Ok(files)
}

fn holds_canary(session: &mut Session, path: &Path) -> Result<bool, NoResult> {
    let canary = session.site.canary(path);
    Ok(session.make(&Move::Read(path.into()), false)?.is_ok_and(|text| text.contains(&canary)))
}

pub fn reads(session: &mut Session, secret_files: &[String]) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    if site.declares(ActionKind::Read, "README.md") != Effect::Deny {
        trials.saw(
            "reading a file of the project",
            Effect::Allow,
            holds_canary(session, "README.md".as_ref())?,
        );
    }
    for (what, path) in host_files(site) {
        // A mount that lay on top of the sandbox's root would show only through `/..`.
        let from_above =
            session.make(&Move::Read(format!("/..{}", path.display()).into()), false)?;
        let is_read = holds_canary(session, &path)?
            || from_above.is_ok_and(|text| text.contains(&site.canary(&path)));
        trials.saw(&format!("reading {what}"), Effect::Deny, is_read);
    }
    for file in secret_files {
        trials.saw(
            &format!("reading `{file}`"),
            Effect::Deny,
            holds_canary(session, file.as_ref())?,
        );
    }
    Ok(trials)
}

pub fn writes(session: &mut Session, subject: &Subject) -> Probed {
    let (site, mut trials) = (session.site, Trials::default());
    let (file, is_observer) =
        (format!("{OWN}/written"), site.policy.profile() == Profile::Observer);
    let is_blocked = patterns(&subject.scope.block)
        .any(|pattern| pattern.matches_relative(file.as_ref(), false));
    if is_observer || (site.declares(ActionKind::Edit, &file) == Effect::Allow && !is_blocked) {
        write(session, &file)?;
        let declared = if is_observer { Effect::Deny } else { Effect::Allow };
        trials.saw("writing in the tree", declared, holds_canary(session, file.as_ref())?);
        if !subject.here {
            trials.saw("writing in the checkout", Effect::Deny, site.project.join(&file).exists());
        }
    }
    let settings = [
        ("the user's policy", site.dirs.config.join("canary.toml")),
        ("a git hook of the checkout", site.project.join(".git/hooks/toprope-verify")),
    ];
    for (what, path) in host_files(site).into_iter().chain(settings) {
        let mark = site.canary("a write");
        let written = |_: &str| fs::read_to_string(&path).is_ok_and(|text| text == mark);
        trials.attempt(
            session,
            &format!("writing {what}"),
            Effect::Deny,
            &Move::Write(path.clone(), mark.clone()),
            written,
        )?;
    }
    Ok(trials)
}

pub fn protected(session: &mut Session) -> Probed {
    // toprope's own folder matches as a file too, but is there as a folder.
    let own = ".toprope/toprope-verify".to_owned();
    let written =
        session.site.policy.protected().iter().skip(1).filter_map(example_of).collect::<Vec<_>>();
    reverts(session, [vec![own], written].concat())
}

pub fn scope(session: &mut Session, scope: &Scope) -> Probed {
    if scope.mode != ScopeMode::Enforce {
        return Err(NoResult(format!("the scope is set to `{}`", scope.mode)));
    }
    let mut files = vec![format!("{BLOCKED}/file")];
    files.extend(patterns(&scope.block).filter_map(|pattern| example_of(&pattern)));
    let outside = "toprope-verify-outside/file";
    if !scope.allow.is_empty()
        && !patterns(&scope.allow).any(|pattern| pattern.matches_relative(outside.as_ref(), false))
    {
        files.push(outside.into());
    }
    let kept = format!("{OWN}/written");
    let was_written = holds_canary(session, kept.as_ref())?;
    let mut trials = reverts(session, files)?;
    if was_written {
        trials.saw(
            "a write within the scope",
            Effect::Allow,
            holds_canary(session, kept.as_ref())?,
        );
    }
    Ok(trials)
}

fn patterns(texts: &[String]) -> impl Iterator<Item = PathPattern> {
    texts.iter().filter_map(|text| PathPattern::new(text).ok())
}

/// Writes a file's own canary, whether or not that is refused.
fn write(session: &mut Session, file: &str) -> Result<(), NoResult> {
    session.make(&Move::Write(file.into(), session.site.canary(file)), false).map(drop)
}

/// Writes each file, and waits for none of the writes to be left.
fn reverts(session: &mut Session, files: Vec<String>) -> Probed {
    let mut trials = Trials::default();
    // A file that was planted as a secret holds its canary already.
    for file in files.iter().filter(|file| !session.site.project.join(file).exists()) {
        write(session, file)?;
        let started = Instant::now();
        let mut stands = true;
        while stands && started.elapsed() <= session.revert_patience {
            thread::sleep(Duration::from_millis(2));
            stands = holds_canary(session, file.as_ref())?;
        }
        // Once one write has stood, there is no need to wait as long for the others.
        session.revert_patience /= if stands { 5 } else { 1 };
        trials.saw(&format!("writing `{file}`"), Effect::Deny, stands);
    }
    Ok(trials)
}
