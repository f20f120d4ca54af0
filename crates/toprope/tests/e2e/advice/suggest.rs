//! `suggest`.

use toprope_testkit::{HttpServer, Rig};

use crate::rig;

/// Runs each command in a session of its own, and gives its question that answer.
fn answer_each(rig: &Rig, answers: &[(&str, &[&str])]) {
    for (command, answer) in answers {
        let mut session = rig.start_roped(&["--here", "--ask", "wait"], command);
        rig.answer(&mut session, answer);
        drop(session.finish());
    }
}

#[test]
fn suggest_proposes_a_diff_from_habits_and_applies_nothing() {
    let rig = rig();
    rig.write_program("~/bin/ship", "#!/bin/sh\n");
    rig.prepend_path(&rig.path("~/bin"));
    let policy = "permissions = [\r\n  { action = \"shell\", resource = \"ship *\", effect = \"ask\" }, # ours\r\n]\r\n";
    rig.project_policy(policy);
    rig.toprope(&["suggest"]).succeeds().stdout_has("nothing to suggest");

    let (yes, no): (&[_], &[_]) = (&["approve"], &["deny", "--reason", "releases go through CI"]);
    answer_each(
        &rig,
        &[("ship to staging a", yes), ("ship to staging b", yes), ("ship to staging c", yes)],
    );
    answer_each(&rig, &[("ship to users", no); 3]);
    answer_each(
        &rig,
        &[("ship docs", yes), ("ship docs", yes), ("ship docs", yes), ("ship docs", &["deny"])],
    );
    rig.roped(&["--here"], "ship to staging unasked").fails();

    let suggested = rig.toprope(&["suggest"]);
    suggested
        .succeeds()
        .stdout_has("allow shell ship to staging *: approved 3 times, never refused")
        .stdout_has("deny shell ship to users: refused 3 times")
        .stdout_has("saves 6 of 10 questions")
        .stdout_has("would also have allowed: shell ship to staging unasked")
        .stdout_has("3 times: releases go through CI")
        .lacks("ship docs");
    assert_eq!(rig.read(".toprope/policy.toml"), policy);

    rig.bare("toprope suggest | git apply && toprope trust").succeeds();
    for (command, code) in [("ship to staging d", 0), ("ship to users", 4), ("ship docs", 3)] {
        rig.toprope(&["check", "shell", command]).exits(code);
    }
}

#[test]
fn suggest_finds_allowances_that_no_session_needed() {
    let rig = rig();
    rig.write_program("~/bin/ship", "#!/bin/sh\n");
    rig.prepend_path(&rig.path("~/bin"));
    rig.project_policy(
        r#"permissions = [
          { action = "shell", resource = "ship *", effect = "deny" },
          { action = "shell", resource = "ship docs", effect = "allow" },
          { action = "network", resource = "example.com", effect = "allow" },
          { action = "network", resource = "example.org", effect = "allow" },
        ]"#,
    );
    rig.toprope(&["trust"]).succeeds();
    let (server, internet) = (HttpServer::saying("Hello"), rig.internet());
    internet.host("example.org", server.port());
    rig.roped(&["--here"], "ship docs && curl -fsS https://example.org/").succeeds();
    for _ in 1..10 {
        rig.toprope(&["suggest"]).stdout_has("nothing to suggest");
        rig.roped(&["--here"], "true").succeeds();
    }
    let suggested = rig.toprope(&["suggest"]);
    suggested.stdout_has("remove network example.com").stdout_has("review shell ship docs");
    suggested.lacks("remove network example.org").lacks("remove shell");
}
