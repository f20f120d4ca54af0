//! The test gate: the policy's test commands, run in a sandbox on a copy of exactly what is to leave.

use toprope_core::{Effect, Event, EventKind, Mount};
use toprope_workspace::Checkpoint;

use crate::aside::Ran;
use crate::{Error, Session};

#[derive(Debug, Clone)]
pub(crate) struct TestResult {
    pub passed: bool,
    /// One line, such as "`cargo test` passed".
    pub summary: String,
    /// The end of a failed command's output.
    pub output: String,
}

/// What last passed, which need not be tested again.
pub(super) struct Tested {
    at: Checkpoint,
    commit: Option<String>,
    result: TestResult,
}

impl Session {
    /// Tests a checkpoint's files or, given a clean commit, that commit's. Nothing if the policy names no test.
    pub(crate) fn run_tests(
        &self,
        at: &Checkpoint,
        commit: Option<&str>,
    ) -> Result<Option<TestResult>, Error> {
        let (policy, mut tested) = (self.policy(), self.work.tested.lock());
        let commands = policy.tests();
        if commands.is_empty() {
            return Ok(None);
        }
        if let Some(known) = tested
            .as_ref()
            .filter(|known| known.at.has_same_work(at) && known.commit.as_deref() == commit)
        {
            return Ok(Some(known.result.clone()));
        }
        for command in &commands {
            let ran = self.run_on_copy(at, commit, command, Vec::new())?;
            let (effect, outcome) = if ran.code == 0 {
                (Effect::Allow, "passed".into())
            } else {
                (Effect::Deny, format!("failed with exit code {}", ran.code))
            };
            let detail = format!(
                "{outcome} on {}",
                commit.map_or_else(
                    || format!("checkpoint {}", at.id),
                    |commit| format!("commit {commit}")
                )
            );
            self.try_record(&Event {
                resource: (*command).into(),
                ..Event::new(EventKind::Test, detail).ruled(effect, "test")
            })?;
            if ran.code != 0 {
                return Ok(Some(TestResult {
                    passed: false,
                    summary: format!("`{command}` {outcome}"),
                    output: ran.output,
                }));
            }
        }
        let result = TestResult {
            passed: true,
            summary: format!("`{}` passed", commands.join("` and `")),
            output: String::new(),
        };
        *tested =
            Some(Tested { at: at.clone(), commit: commit.map(Into::into), result: result.clone() });
        Ok(Some(result))
    }

    /// Runs a shell line on a copy of a checkpoint's files, or of a commit's, with `more` mounted too.
    pub(crate) fn run_on_copy(
        &self,
        at: &Checkpoint,
        commit: Option<&str>,
        line: &str,
        more: Vec<Mount>,
    ) -> Result<Ran, Error> {
        let trial = {
            let (_frozen, _tree) = (self.freeze()?, self.work.tree.lock());
            self.workspace.trial(at)?
        };
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        let removals = trial
            .disturbed
            .iter()
            .map(|path| format!("rm -f -- {}", quoted(&path.to_string_lossy())));
        let checkout = commit.map(|commit| self.checkout_line(commit));
        let script: Vec<_> = removals.chain(checkout).chain([line.to_owned()]).collect();
        self.run_aside(&script.join("\n"), [trial.mounts.clone(), more].concat())
    }

    /// Whether toprope itself starts this argv, to set a test up. No rule is meant for it.
    pub(crate) fn is_own_step(&self, argv: &[String]) -> bool {
        self.work.own_steps.lock().contains(&argv.join(" "))
    }

    /// The shell line that makes a trial's files those of a commit.
    fn checkout_line(&self, commit: &str) -> String {
        // The mark keeps the agent, which goes on meanwhile, from spelling the same steps.
        let mark = toprope_core::random_hex::<8>();
        let git =
            format!("git --no-replace-objects -c core.hooksPath=/dev/null -c toprope.trial={mark}");
        let steps = vec![format!("{git} reset -q --hard {commit}"), format!("{git} clean -fdq")];
        let line = format!("{} || exit", steps.join(" && "));
        *self.work.own_steps.lock() = steps;
        line
    }
}
