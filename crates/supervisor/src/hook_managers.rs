//! What managers of git hooks do at each commit or install, which no profile restricts.

use toprope_core::pattern::wildcard_matches;
use toprope_sandbox::Process;

/// How a word that starts the manager ends.
const HUSKY: &str = "bin/husky husky/bin.js";
const LINT_STAGED: &str = "bin/lint-staged bin/lint-staged.js";
const PRE_COMMIT: &str = "bin/pre-commit pre_commit";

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

/// Whether process `pid` is about to run a step of the manager that started it. `installs_aside`
/// says that it installs from a folder outside the project, as pre-commit does with the hooks that it pins.
pub(crate) fn is_step_of_hook_manager(pid: i32, argv: &[String], installs_aside: bool) -> bool {
    let parent = Process::find(pid).and_then(|process| process.lineage().get(1).copied());
    let parent = parent.map(Process::argv).unwrap_or_default();
    is_step(&parent, argv) || (installs_aside && starts(&parent, PRE_COMMIT))
}

fn is_step(parent: &[String], argv: &[String]) -> bool {
    let is_option = |word: &&str| *word == "-c" || word.starts_with("submodule.recurse=");
    let line =
        Vec::from_iter(argv.iter().map(String::as_str).filter(|word| !is_option(word))).join(" ");
    STEPS.iter().any(|(manager, step)| starts(parent, manager) && wildcard_matches(step, &line))
}

fn starts(argv: &[String], manager: &str) -> bool {
    argv.iter().take(3).any(|word| manager.split(' ').any(|ending| word.ends_with(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_one_command_of_one_manager() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let is = |parent, line| is_step(&words(parent), &words(line));
        assert!(is("python -m pre_commit run", "git -c submodule.recurse=0 checkout -- ."));
        assert!(is("node /app/node_modules/husky/bin.js", "git config core.hooksPath .husky/_"));
        assert!(!is("python -mpre_commit run", "git reset --hard HEAD"));
        assert!(!is("sh .husky/pre-commit", "git checkout -- ."));
        assert!(!is("node bin/lint-staged.js", "git -c alias.x=y reset --hard HEAD"));
    }
}
