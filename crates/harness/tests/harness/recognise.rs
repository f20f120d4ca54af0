//! Which agent a command starts, and how it is taken up again.

use toprope_harness::Harness::{Claude, Codex, Gemini, Opencode, Opencode2};
use toprope_harness::{Found, recognise};

use crate::{Machine, words};

#[test]
fn an_agent_is_found_behind_paths_runners_and_scripts() {
    let machine = Machine::new();
    machine.write("project/go.sh", "#!/bin/sh\nexec gemini -p \"$1\"\n");
    for (line, expected) in [
        ("claude -p codex", Found::Program(Claude, 0)),
        ("/opt/bin/codex exec x", Found::Program(Codex, 0)),
        ("env A=1 timeout 5 gemini", Found::Program(Gemini, 4)),
        ("npx -y @opencode/cli@2 run", Found::Program(Opencode2, 2)),
        ("npx opencode-ai", Found::Program(Opencode, 1)),
        ("sh -c 'cd x && claude -p y; codex'", Found::Possible(vec![Claude, Codex])),
        ("bash go.sh", Found::Possible(vec![Gemini])),
        ("grep claude README.md", Found::Possible(Vec::new())),
    ] {
        assert_eq!(recognise(&words(line), &machine.host), expected, "{line}");
    }
}

#[test]
fn a_resume_keeps_the_choices_and_drops_the_prompt() {
    let go_on = "'Continue from where you stopped.'";
    for (harness, began, terminal, expected) in [
        (Claude, "claude --model m 'fix it'", true, "claude --resume ID --model m".into()),
        (Claude, "claude -p 'fix it'", true, format!("claude --resume ID -p {go_on}")),
        (Codex, "codex -m m 'fix it'", true, "codex -m m resume ID".into()),
        (Codex, "codex exec --json x", true, format!("codex exec --json resume ID {go_on}")),
        (Opencode, "opencode", false, format!("opencode run --session ID {go_on}")),
        (Gemini, "gemini --model=m", true, "gemini --resume ID --model=m".into()),
    ] {
        assert_eq!(harness.resume(&words(began), 0, "ID", terminal), words(&expected));
    }
}
