//! A session's life: in a terminal, under review, resumed and forked.

use toprope_testkit::{Agent, Run, Step, json};

use super::rig;
use super::table::seen;

pub fn steps_resume_and_fork(which: Agent) {
    let rig = rig();
    let steps = [
        Step::write("first.txt", "1\n"),
        Step::tool("step_done", json!({"summary": "Wrote the first file"})),
        Step::say("Words of the first run."),
    ];
    let agent = rig.agent(which, steps);
    let plan = rig.write("~/plan.md", "- Write the first file\n");
    let mut session = agent.start_roped(&[
        "--name",
        "work",
        "--ask",
        "wait",
        "--gates",
        "--plan",
        plan.to_str().unwrap(),
    ]);
    let review = rig.answer(&mut session, &["approve"]);
    session.finish().succeeds();
    let reviewed = review["kind"] == "step" && agent.result(1).contains("approved");
    seen(which, "A step is reviewed", reviewed, (review, agent.model.reports()));

    let point = rig.toprope(&["checkpoint", "work"]).succeeds().stdout.trim().to_owned();
    let go_on = |name, words| {
        agent.model.add([Step::say(words)]);
        rig.toprope_command(&["resume", name]).run().succeeds().stdout_has(words);
        agent.last_turn().body.to_string()
    };
    let resumed = go_on("work", "Words of the second run.");
    seen(
        which,
        "`resume` takes up the conversation",
        resumed.contains("Words of the first run."),
        agent.last_turn().user,
    );

    rig.toprope(&["fork", "work", &point, "--name", "child"]).succeeds();
    let forked = go_on("child", "Words of the child.");
    seen(
        which,
        "`fork` has the conversation",
        forked.contains("Words of the first run."),
        agent.last_turn().user,
    );
    seen(
        which,
        "`fork` leaves out what came later",
        !forked.contains("Words of the second run."),
        (),
    );
}

pub fn terminal(which: Agent) {
    let rig = rig();
    let _agent = rig.agent(which, [Step::shell("touch asked"), Step::say("Scripted farewell")]);
    // As on a user's machine, the agent is free to look for updates and to report, which must ask nothing.
    for name in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "npm_config_offline",
    ] {
        rig.unset_env(name);
    }
    let _internet = rig.internet();
    rig.git(&["remote", "add", "origin", "https://github.com/example/project.git"]);
    let prompt: &[_] = match which {
        Agent::Claude | Agent::Codex => &["Go"],
        Agent::Opencode | Agent::Opencode2 => &["--prompt", "Go"],
        Agent::Gemini => &["-i", "Go"],
    };
    let tmux =
        rig.tmux(&[&["toprope", "run", "--name", "work", "--", which.program()], prompt].concat());
    let overlay = tmux.wait_for("press a number");
    tmux.press("1");
    println!("{overlay}{}", tmux.wait_for("Scripted farewell"));
    let tree = rig.toprope(&["path", "work"]).succeeds().stdout.trim().to_owned();
    let questions: Vec<_> =
        rig.audit("decision").into_iter().filter(|event| event["effect"] == "ask").collect();
    let holds = overlay.contains("touch asked*")
        && rig.exists(format!("{tree}/asked"))
        && questions.len() == 1;
    seen(which, "In a terminal, with the overlay", holds, questions);
}
