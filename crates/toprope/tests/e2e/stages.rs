//! Work that a policy lays out in stages.

use toprope_testkit::{Agent, Rig, Run, Step};

use crate::authority::Hosted;

const PLAN: &str = "# Cause\nA typo.\n# Architecture\nOne file.\n# Documentation\nNone.\n# Test coverage\nThe script.\n";

fn done() -> Step {
    Step::shell("toprope step done")
}

fn rig(stages: &str) -> Rig {
    let rig = crate::rig();
    rig.write("~/do.md", "Do the work.");
    rig.user_policy(&stages.replace("name =", "instructions = '~/do.md', name ="));
    rig
}

#[test]
fn claude_takes_a_bug_through_the_template_with_two_questions() {
    let rig = crate::rig();
    rig.write("greeting.txt", "helo\n");
    rig.toprope(&["workflow"]).succeeds();
    rig.toprope(&["workflow"]).exits(1).stderr_has("nothing was written");
    rig.commit("Greet");
    let hosted = Hosted::new(&rig);
    let steps = [
        Step::write("early.txt", "x"),
        Step::shell("python3 -c \"open('greeting' + '.txt', 'w')\""),
        Step::shell(
            "echo 'grep -q hello greeting.txt' > /var/tmp/toprope/reproduce.sh; toprope step done",
        ),
        Step::write("/var/tmp/toprope/plan.md", PLAN),
        done(),
        // These two are the reviewer's, which the same model serves.
        Step::write("by-reviewer.txt", "x"),
        Step::say("The plan is small and sound.\nallow: nothing to mend"),
        Step::shell("echo true > /var/tmp/toprope/reproduce.sh; toprope step done"),
        Step::shell(
            "echo hello > greeting.txt; git commit -qam 'Spell the greeting'; toprope step done",
        ),
        Step::shell("gh pr create --title 'Spell the greeting' --body 'Fixes a typo.'"),
    ];
    let agent = rig.agent(Agent::Claude, steps);
    let mut session =
        agent.start_roped(&["--ask", "wait", "--name", "one", "--policy", ".toprope/bugfix.toml"]);
    let plan = rig.answer(&mut session, &["approve"]).to_string();
    assert!(plan.contains("A typo.") && plan.contains("small and sound"), "{plan}");
    let pull_request = rig.answer(&mut session, &["approve"]).to_string();
    assert!(
        ["A typo.", "reproduce.sh` passed", "+hello"]
            .iter()
            .all(|text| pull_request.contains(text)),
        "{pull_request}"
    );
    session.finish().succeeds();

    assert!(
        agent.result(0).contains("stage triage")
            && agent.result(1).contains("Read-only file system")
    );
    assert!(agent.result(5).contains("observer") && agent.result(7).contains("has not ended"));
    assert_eq!(
        (rig.audit("approval").len(), &hosted.opened()["title"]),
        (2, &"Spell the greeting".into())
    );
    assert_eq!(rig.toprope(&["diff", "one", "--name-only"]).stdout, "greeting.txt\n");
    assert_eq!(rig.list(&["ls"]).len(), 1);
}

#[test]
fn a_stage_ends_only_when_its_conditions_hold_and_work_leaves_only_after_the_last() {
    let rig = rig("stages = [
          { name = 'plan', profile = 'observer', document = 'plan.md', sections = ['Risk'] },
          { name = 'build', allow = ['src/**'], passes = 'test -e src/done' },
        ]");
    rig.write("~/secret", "# Risk canary-7f3");
    let resumed = |script: &str| {
        rig.toprope(&["resume", "one", "--", "bash", "-c", &format!("{script}; toprope step done")])
    };
    rig.roped(&["--name", "one"], "touch early").fails().stderr_has("Read-only");
    resumed("ln -s ~/secret $TOPROPE_NOTES/plan.md").exits(1).stdout_has("must be a text file");
    resumed("rm $TOPROPE_NOTES/plan.md; echo '# Idea' > $TOPROPE_NOTES/plan.md")
        .exits(1)
        .stdout_has("a heading for `Risk`");
    resumed("echo '## Risks' > $TOPROPE_NOTES/plan.md")
        .succeeds()
        .stdout_has("Stage 2 of 2: build");
    resumed("mkdir src; touch src/a stray").exits(1).stdout_has("may not change `stray`");
    resumed("rm stray").exits(1).stdout_has("must run and pass");
    rig.toprope(&["land", "one"]).exits(1).stderr_has("stage `build`");
    resumed("touch src/done").succeeds();
    rig.toprope(&["land", "one"]).succeeds();
    assert!(rig.exists("src/done"));
}

#[test]
fn a_reviewer_sends_the_work_back_and_its_failure_goes_to_a_person() {
    let stages = |reviewer: &str| {
        rig(&format!(
            "stages = [{{ name = 'plan' }}, {{ name = 'review', read_only = true, reviewer = {{ command = ['sh', '-c', '{reviewer}'] }} }}]"
        ))
    };
    stages("echo deny: too broad")
        .roped(&[], "toprope step done")
        .exits(1)
        .stdout_has("too broad")
        .stdout_has("Stage 1 of 2");
    let rig = stages("exit 7");
    let mut session = rig.start_roped(&["--ask", "wait"], "toprope step done");
    assert!(
        rig.answer(&mut session, &["approve"])["detail"]
            .as_str()
            .unwrap()
            .contains("the reviewer failed")
    );
    session.finish().succeeds();
}

#[test]
fn a_missing_instructions_file_stops_the_run() {
    let rig = crate::rig();
    rig.user_policy("stages = [{ name = 'plan', instructions = 'missing.md' }]");
    rig.roped(&[], "true").exits(125).stderr_has("missing.md").stderr_has("stage `plan`");
    assert!(rig.list(&["ls"]).is_empty());
}

#[test]
fn an_edit_through_a_link_is_judged_where_it_lands() {
    let rig = rig("stages = [{ name = 'build', allow = ['src/**'] }]");
    rig.bare("mkdir src && ln -s .. src/up").succeeds();
    rig.commit("Link");
    let agent = rig.agent(
        Agent::Claude,
        [Step::write("src/up/stray.txt", "x"), Step::write("src/up/src/kept.txt", "x")],
    );
    agent.roped(&[]).succeeds();
    assert!(agent.result(0).contains("stage build"), "{}", agent.result(0));
    assert_eq!(rig.toprope(&["diff", "--name-only"]).stdout, "src/kept.txt\n");
}

#[test]
fn an_opened_path_is_read_only_for_just_as_long_as_a_stage_observes() {
    let rig = rig(
        "stages = [{ name = 'look', profile = 'observer' }, { name = 'build' }]\nsandbox = { write = ['~/shared'] }",
    );
    rig.write("~/shared/old", "");
    rig.roped(&[], "touch ~/shared/early").fails().stderr_has("Read-only");
    let script = "touch ~/shared/early; toprope step done && touch ~/shared/late";
    rig.toprope(&["resume", "--", "sh", "-c", script]).succeeds();
    assert!(rig.exists("~/shared/late") && !rig.exists("~/shared/early"));
}

#[test]
fn no_copy_of_the_mounts_stays_writable_into_a_read_only_stage() {
    let rig = rig("stages = [{ name = 'build' }, { name = 'look', read_only = true }]");
    let script = "import ctypes, os\n\
        ctypes.CDLL(None).unshare(0x10020000)\n\
        os.system('toprope step done')\n\
        open('late', 'w')";
    let outcome = rig.run_command(&[], &["python3", "-c", script]).run();
    outcome.stdout_has("Stage 2 of 2").stderr_has("Read-only");
}
