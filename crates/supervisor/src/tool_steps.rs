//! What everyday tools do on their way to a commit, a test or a build, which no profile restricts.

use std::path::Path;

use toprope_core::pattern::wildcard_matches;
use toprope_sandbox::{Exec, Process};

/// How the words that start each tool may end.
const HUSKY: &str = "bin/husky|husky/bin.js";
const LINT_STAGED: &str = "bin/lint-staged|bin/lint-staged.js";
const PRE_COMMIT: &str = "bin/pre-commit|pre_commit";
/// They fill an environment of their own with what the project's settings list, as from a requirements file.
const PYTHON_RUNNERS: &str = "bin/tox|bin/nox|bin/pyproject-build|-m tox|-m nox|-m build";

/// All but the first belong to setting unstaged work aside and bringing it back.
const STEPS: [(&str, &str); 7] = [
    (HUSKY, "git config core.hooksPath *"),
    (LINT_STAGED, "git checkout --force -- *"),
    (LINT_STAGED, "git restore --worktree *"),
    (LINT_STAGED, "git restore --source *"),
    (LINT_STAGED, "git reset --hard HEAD"),
    (LINT_STAGED, "git stash drop *"),
    (PRE_COMMIT, "git checkout -- ."),
];

/// Whether `argv`, which the profile restricts by `rule`, is a step of the tool that starts it.
pub(crate) fn is_step_of_tool(exec: &Exec, argv: &[String], rule: &str, project: &Path) -> bool {
    let parent = Process::find(exec.pid).and_then(|process| process.lineage().get(1).copied());
    let parent = parent.map(Process::argv).unwrap_or_default();
    // pre-commit installs hooks from its cache, and runs them in the project.
    let may_install = starts(&parent, PYTHON_RUNNERS)
        || (starts(&parent, PRE_COMMIT) && !exec.cwd.starts_with(project));
    (may_install && rule.ends_with(": install")) || is_step(&parent, argv)
}

fn is_step(parent: &[String], argv: &[String]) -> bool {
    let is_option = |word: &&str| *word == "-c" || word.starts_with("submodule.recurse=");
    let line =
        Vec::from_iter(argv.iter().map(String::as_str).filter(|word| !is_option(word))).join(" ");
    STEPS.iter().any(|(tool, step)| starts(parent, tool) && wildcard_matches(step, &line))
}

/// An interpreter and one option may come first.
fn starts(argv: &[String], tool: &str) -> bool {
    let mut beginnings = (1..=argv.len().min(3)).map(|words| argv[..words].join(" "));
    beginnings.any(|beginning| tool.split('|').any(|ending| beginning.ends_with(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_one_command_of_one_tool() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let is = |parent, line| is_step(&words(parent), &words(line));
        assert!(is("python -m pre_commit run", "git -c submodule.recurse=0 checkout -- ."));
        assert!(is("node /app/node_modules/husky/bin.js", "git config core.hooksPath .husky/_"));
        assert!(!is("python -mpre_commit run", "git reset --hard HEAD"));
        assert!(!is("sh .husky/pre-commit", "git checkout -- ."));
        assert!(!is("node bin/lint-staged.js", "git -c alias.x=y reset --hard HEAD"));
        assert!(starts(&words("python -m build"), PYTHON_RUNNERS));
        assert!(!starts(&words("npm run build"), PYTHON_RUNNERS));
    }
}
