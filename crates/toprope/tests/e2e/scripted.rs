//! The scripted model drives each real agent without toprope, so other tests can rely on it.

use toprope_testkit::{Agent, Api, MODEL_KEY, Run, Step, Usage};

use crate::rig;

const USAGE: Usage =
    Usage { input: 1000, cache_read: 7000, cache_write: 500, output: 40, reasoning: 333 };

/// `counts` are how the agent's own output shows that it read the cache and reasoning tokens.
fn follows_the_script(agent: Agent, extra: &[&str], api: Api, counts: &[&str]) {
    let rig = rig();
    let steps = [
        Step::shell("echo from-$((6 * 7)) | tee shell.txt").using(USAGE),
        Step::write("note.txt", "one\ntwo\n"),
        Step::read("note.txt"),
        Step::edit("note.txt", "two", "three"),
        Step::say("All finished."),
    ];
    let agent = rig.agent(agent, steps);
    let outcome = agent.bare_command().args(extra).run();

    outcome.succeeds().stdout_has("All finished.");
    assert_eq!(rig.read("shell.txt"), "from-42\n");
    assert_eq!(rig.read("note.txt"), "one\nthree\n");
    assert!(agent.result(0).contains("from-42"));
    assert!(agent.result(2).contains("two"));
    let turn = agent.last_turn();
    assert_eq!((turn.api, turn.credentials), (Some(api), vec![MODEL_KEY.to_owned()]));
    assert!(turn.user.contains("Follow the script.") && turn.system.len() > 100);
    assert_eq!(agent.model.usage().cache_read, USAGE.cache_read);
    let compact: String = outcome.stdout.split_whitespace().collect();
    for count in counts {
        assert!(compact.contains(count), "expected {count}: {outcome}");
    }
}

const CODEX_COUNTS: &[&str] =
    &[r#""cached_input_tokens":7000"#, r#""reasoning_output_tokens":333"#];
const OPENCODE_COUNTS: &[&str] = &[r#""read":7000"#, r#""reasoning":333"#];

#[test]
fn claude() {
    let counts = [r#""cache_read_input_tokens":7000"#, r#""cache_creation_input_tokens":500"#];
    follows_the_script(Agent::Claude, &[], Api::Messages, &counts);
}

#[test]
fn codex_in_code_mode() {
    follows_the_script(Agent::Codex, &[], Api::Responses, CODEX_COUNTS);
}

#[test]
fn codex_with_plain_tools() {
    follows_the_script(Agent::Codex, &["-m", "gpt-5.5"], Api::Responses, CODEX_COUNTS);
}

#[test]
fn opencode() {
    follows_the_script(Agent::Opencode, &[], Api::Chat, OPENCODE_COUNTS);
}

#[test]
fn opencode2() {
    follows_the_script(Agent::Opencode2, &[], Api::Chat, OPENCODE_COUNTS);
}

#[test]
fn gemini() {
    follows_the_script(Agent::Gemini, &[], Api::Gemini, &[r#""cached":7000"#, r#""thoughts":333"#]);
}

#[test]
fn claude_in_a_terminal() {
    let rig = rig();
    let agent = rig.agent(Agent::Claude, [Step::say("Scripted greeting")]);
    agent.onboard();
    rig.tmux(&["claude", "Hello"]).wait_for("Scripted greeting");
    assert!(agent.last_turn().user.contains("Hello"));
}
