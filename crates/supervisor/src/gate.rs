//! Judging the programs that really start.

use std::path::Path;
use std::sync::Arc;

use toprope_core::{
    Action, ActionKind, Attempt, Caller, Decision, Effect, Event, EventKind, Layer, Profile,
    Referee, Refusal,
};
use toprope_policy::{Context, decide_exec};
use toprope_sandbox::{Exec, ExecGate, Process, Program, Ruling};

use crate::Session;
use crate::tool_steps::is_step_of_tool;

/// Programs that act as whatever they are called by.
const MULTI_CALL: &str = "aqua-proxy busybox ccache coreutils mise proto-shim rustup sccache snap toprope toybox volta-shim";

/// Git's commands that run other git commands as their own steps. An alias cannot have such a name.
const GIT_WITH_STEPS: &str = "am bisect checkout cherry-pick clone commit fetch gc maintenance merge pull push rebase \
    receive-pack remote repack reset restore revert sparse-checkout stash submodule submodule--helper switch upload-pack worktree";

/// A program that the policy does not simply allow.
type Restricted = (Attempt, Decision);

impl ExecGate for Session {
    fn overlooks(&self, program: &Program) -> bool {
        let (asked, real) = (name_of(&program.path), name_of(&program.file));
        let policy = self.policy();
        let overlooks =
            |name| policy.overlooks(&program.file.with_file_name(name).to_string_lossy());
        !is_multi_call(real) && overlooks(real) && (asked == real || overlooks(asked))
    }

    fn judge(&self, exec: &Exec) -> Ruling {
        let (restricted, diverts) = (self.restriction(exec), self.may_divert_a_push(exec));
        if restricted.is_none() && !diverts {
            return Ruling::Pass;
        }
        // The real gh, started by its path, never comes to the supervisor as the shim does.
        let comes_again = matches!(name_of(&exec.program.file), "git" | "toprope");
        let (session, caller) = (self.handle(), Caller::Process(exec.pid));
        consider(move || {
            if diverts {
                session.settle_diverted_push(&caller)?;
            }
            match restricted {
                Some((attempt, decision)) if comes_again => session.settle(&attempt, &decision),
                Some((attempt, decision)) => {
                    session.settle_now(&attempt, &decision, None).map(drop)
                }
                None => Ok(()),
            }
        })
    }
}

/// The gate of a second sandbox. It asks no one, since the session may be frozen or have ended.
pub(crate) struct GateAside(pub Arc<Session>);

impl ExecGate for GateAside {
    fn overlooks(&self, program: &Program) -> bool {
        self.0.overlooks(program)
    }

    fn judge(&self, exec: &Exec) -> Ruling {
        let Self(session) = self;
        let is_refused = |(_, decision): &Restricted| {
            !session.is_own_step(&exec.argv) && !session.has_grant(decision)
        };
        let Some((attempt, decision)) = session.restriction(exec).filter(is_refused) else {
            return Ruling::Pass;
        };
        let event = Event::new(EventKind::Decision, &decision.reason).about(&attempt.action);
        session.record(event.ruled(Effect::Deny, decision.cite()));
        consider(move || {
            Err(Refusal {
                rule: decision.cite(),
                why: format!("{}, and a test cannot ask", decision.reason),
            })
        })
    }
}

fn consider(settle: impl FnOnce() -> Result<(), Refusal> + Send + 'static) -> Ruling {
    Ruling::Consider(Box::new(|| settle().map_err(|refusal| refusal.to_string())))
}

impl Session {
    fn restriction(&self, exec: &Exec) -> Option<Restricted> {
        let (policy, context) = (self.policy(), self.context(Some(&exec.cwd)));
        let judged = names(exec).into_iter().map(|name| {
            // The folder tells a test or a program of the project's own from a tool of the same name.
            let program = exec.program.file.with_file_name(name).to_string_lossy().into_owned();
            let mut argv: Vec<_> =
                [program].into_iter().chain(exec.argv.iter().skip(1).cloned()).collect();
            let mut decision = decide_exec(&policy, &argv, &context);
            if decision.effect == Effect::Ask {
                // Version managers are shell scripts, which tidy up with `rm`.
                let scratch = [context.scratch, &self.own_caches()].concat();
                decision = decide_exec(&policy, &argv, &Context { scratch: &scratch, ..context });
            }
            argv[0] = name.into();
            (decision, argv)
        });
        let strictest = judged.rev().max_by_key(|(decision, _)| (decision.effect, decision.pauses));
        let (decision, argv) = strictest
            .filter(|(decision, _)| decision.effect != Effect::Allow && !is_step_of_git(exec))?;
        if decision.layer == Layer::Profile
            && policy.profile() != Profile::Observer
            && is_step_of_tool(exec, &argv, &decision.rule, &self.opened.project)
        {
            return None;
        }
        let line = shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_default();
        let attempt = Attempt::new(Action::new(ActionKind::Shell, line), Caller::Process(exec.pid));
        Some((Attempt { cwd: Some(exec.cwd.clone()), ..attempt }, decision))
    }
}

/// The names to judge a program by: the one that it was asked for by, and the one that a link leads to.
fn names(exec: &Exec) -> Vec<&str> {
    let (asked, real) = (name_of(&exec.program.path), name_of(&exec.program.file));
    let called = exec.argv.first().map_or(asked, |first| name_of(first.as_ref()));
    // Git runs `git-push` as `git push`.
    let acts_as_called = called.strip_prefix(real).is_some_and(|rest| rest.starts_with('-'));
    let mut names = match acts_as_called || is_multi_call(real) {
        true => vec![called, asked],
        false => vec![asked, real],
    };
    names.retain(|name| !name.is_empty());
    names.dedup();
    names
}

fn is_multi_call(name: &str) -> bool {
    MULTI_CALL.split(' ').any(|known| known == name)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Between its fork and its exec, a process still has its parent's program and arguments.
fn is_step_of_git(exec: &Exec) -> bool {
    let Some(parent) = Process::find(exec.pid)
        .filter(|parent| parent.program().is_some_and(|file| name_of(&file) == "git"))
    else {
        return false;
    };
    name_of(&exec.program.file) == "git" && runs_own_steps(&parent.argv())
}

fn runs_own_steps(argv: &[String]) -> bool {
    GIT_WITH_STEPS.split_whitespace().any(|known| Some(known) == git_command(argv))
        && !argv.iter().any(|word| word == "foreach")
}

/// The command that an argv gives git, past its global options.
pub(crate) fn git_command(argv: &[impl AsRef<str>]) -> Option<&str> {
    let mut words = argv.iter().map(AsRef::as_ref);
    let program = name_of(words.next()?.as_ref());
    if program != "git" {
        return program.strip_prefix("git-");
    }
    loop {
        match words.next()? {
            "-c" | "-C" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env"
            | "--attr-source" => _ = words.next(),
            word if !word.starts_with('-') => return Some(word),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gits_own_commands_have_steps() {
        let has_steps =
            |line: &str| runs_own_steps(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert!(has_steps("git -C sub -c a=b stash"));
        assert!(has_steps("/usr/lib/git-core/git-receive-pack ."));
        assert!(!has_steps("git my-alias stash"));
        assert!(!has_steps("git -C stash my-alias"));
        assert!(!has_steps("git submodule--helper foreach git push"));
    }
}
