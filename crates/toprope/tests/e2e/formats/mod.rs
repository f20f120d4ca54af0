//! `import` and `export`, against the real agents' own decisions.

mod export;
mod import;
mod in_sessions;

use toprope_testkit::{Agent, Rig, Run, Step};

/// What toprope's written rules say of `ACTION RESOURCE`.
fn effect(rig: &Rig, policy: &str, action: &str) -> String {
    let (kind, resource) = action.split_once(' ').unwrap();
    let checked =
        rig.toprope(&["check", "--policy", policy, "--profile", "none", "--json", kind, resource]);
    checked.json_lines()[0]["effect"].as_str().unwrap().into()
}

/// Has the real agent, with `rules` as its own file and no one to ask, try each action, and gives those that worked.
/// An action is `shell mkdir …`, `read FILE` or `edit FILE`.
fn what_works<'a>(rig: &Rig, agent: Agent, rules: &str, actions: &[&'a str]) -> Vec<&'a str> {
    let steps = actions.iter().map(|action| match action.split_once(' ').unwrap() {
        ("shell", command) => Step::shell(command),
        ("edit", path) => Step::write(path, "edited"),
        (_, path) => Step::read(rig.write(path, "marker-of-the-content\n").to_str().unwrap()),
    });
    let scripted = rig.agent(agent, steps.chain([Step::say("Done.")]).collect::<Vec<_>>());
    let (place, flags): (_, &[_]) = match agent {
        Agent::Claude => ("~/rules.json", &["--settings", "../rules.json"]),
        Agent::Opencode => ("opencode.json", &[]),
        Agent::Opencode2 => ("opencode.json", &["--standalone"]),
        Agent::Gemini => ("~/.gemini/policies/rules.toml", &["--skip-trust"]),
        Agent::Codex => panic!("Codex has a command that checks rules"),
    };
    rig.write(place, rules);
    let outcome = rig.command(agent.program()).args(&scripted.argv()[1..]).args(flags).run();
    let reports = scripted.model.reports();
    assert!(reports.len() + 1 >= actions.len(), "the agent stopped early: {outcome}");
    let worked = |(index, action): &(usize, &&str)| match action.split_once(' ').unwrap() {
        ("read", _) => reports
            .get(*index)
            .and_then(|report| report.result.as_ref())
            .is_some_and(|result| result.contains("marker-of-the-content")),
        (_, resource) => rig.exists(resource.rsplit(' ').next().unwrap()),
    };
    actions.iter().enumerate().filter(worked).map(|(_, action)| *action).collect()
}

/// Each case is `EFFECT ACTION RESOURCE`: toprope must give that effect, and the agent do exactly what is allowed.
#[track_caller]
fn decide_alike(rig: &Rig, agent: Agent, rules: &str, policy: &str, cases: &[&str]) {
    let cases: Vec<_> = cases.iter().map(|case| case.split_once(' ').unwrap()).collect();
    let actions: Vec<_> = cases.iter().map(|(_, action)| *action).collect();
    let allowed: Vec<_> =
        cases.iter().filter(|(effect, _)| *effect == "allow").map(|(_, action)| *action).collect();
    for (expected, action) in &cases {
        assert_eq!(effect(rig, policy, action), *expected, "{action} under\n{}", rig.read(policy));
    }
    assert_eq!(what_works(rig, agent, rules, &actions), allowed, "{rules}");
}

#[track_caller]
fn codex_decides_alike(rig: &Rig, rules: &str, policy: &str, cases: &[&str]) {
    rig.agent(Agent::Codex, []);
    for case in cases {
        let (expected, command) = case.split_once(' ').unwrap();
        let mut check = rig.command("codex");
        check.args(["execpolicy", "check", "--rules", rules, "--"]).args(command.split(' '));
        let theirs = match check.run().succeeds().json_lines()[0]["decision"].as_str() {
            Some("forbidden") => "deny",
            Some("prompt") => "ask",
            _ => "allow",
        };
        assert_eq!(
            [theirs, &effect(rig, policy, &format!("shell {command}"))],
            [expected; 2],
            "{command}"
        );
    }
}
