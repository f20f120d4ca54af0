//! Judging the programs that really start.

use std::path::Path;

use toprope_core::{Action, ActionKind, Attempt, Caller, Decision, Effect, Referee};
use toprope_policy::decide_exec;
use toprope_sandbox::{Exec, ExecGate, Process, Ruling};

use crate::Session;

/// Programs that act as whatever they are called by.
const MULTI_CALL: &str = "aqua-proxy busybox ccache coreutils mise proto-shim rustup sccache snap toprope toybox volta-shim";

/// Git's commands that run other git commands as their own steps. An alias cannot have such a name.
const GIT_WITH_STEPS: &str = "am bisect checkout cherry-pick clone commit fetch gc maintenance merge pull push rebase \
    receive-pack remote repack reset restore revert sparse-checkout stash submodule submodule--helper switch upload-pack worktree";

impl ExecGate for Session {
    fn judge(&self, exec: &Exec) -> Ruling {
        let (policy, context) = (self.policy(), self.context(Some(&exec.cwd)));
        let judged = names(exec).into_iter().map(|name| {
            // The folder tells a test or a program of the project's own from a tool of the same name.
            let program = exec.file.with_file_name(name).to_string_lossy().into_owned();
            let mut argv: Vec<_> =
                [program].into_iter().chain(exec.argv.iter().skip(1).cloned()).collect();
            let decision = decide_exec(&policy, &argv, &context);
            argv[0] = name.into();
            (decision, argv)
        });
        match judged.rev().max_by_key(|(decision, _)| (decision.effect, decision.pauses)) {
            Some((decision, argv))
                if decision.effect != Effect::Allow || self.may_divert_a_push(exec) =>
            {
                let (session, exec) = (self.handle(), exec.clone());
                Ruling::Consider(Box::new(move || session.consider(&exec, &argv, &decision)))
            }
            _ => Ruling::Pass,
        }
    }
}

impl Session {
    fn consider(&self, exec: &Exec, argv: &[String], decision: &Decision) -> Result<(), String> {
        if self.may_divert_a_push(exec) {
            self.settle_diverted_push(&Caller::Process(exec.pid))
                .map_err(|refusal| refusal.to_string())?;
        }
        if decision.effect == Effect::Allow || is_step_of_git(exec) || self.is_own_step(&exec.argv)
        {
            return Ok(());
        }
        let line = shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_default();
        let attempt = Attempt {
            cwd: Some(exec.cwd.clone()),
            ..Attempt::new(Action::new(ActionKind::Shell, line), Caller::Process(exec.pid))
        };
        // The real gh, started by its path, never comes to the supervisor as the shim does.
        let settled = match name_of(&exec.file) {
            "git" | "toprope" => self.settle(&attempt, decision),
            _ => self.settle_now(&attempt, decision, None).map(drop),
        };
        settled.map_err(|refusal| refusal.to_string())
    }
}

/// The names to judge a program by: the one that it was asked for by, and the one that a link leads to.
fn names(exec: &Exec) -> Vec<&str> {
    let (asked, real) = (name_of(&exec.path), name_of(&exec.file));
    let called = exec.argv.first().map_or(asked, |first| name_of(first.as_ref()));
    // Git runs `git-push` as `git push`.
    let acts_as_called = called.strip_prefix(real).is_some_and(|rest| rest.starts_with('-'));
    let mut names = match acts_as_called || MULTI_CALL.split(' ').any(|known| known == real) {
        true => vec![called, asked],
        false => vec![asked, real],
    };
    names.retain(|name| !name.is_empty());
    names.dedup();
    names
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
    name_of(&exec.file) == "git" && runs_own_steps(&parent.argv())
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
