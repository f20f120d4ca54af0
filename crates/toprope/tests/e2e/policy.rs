//! `check` and `trust`.

use toprope_testkit::Run;

use crate::rig;

const OPENS_A_HOST: &str = "permissions = [\n{ action = \"network\", resource = \"example.com\", effect = \"allow\" },\n]\n";

#[test]
fn check_gives_the_effect_the_rule_and_its_line() {
    let rig = rig();
    rig.project_policy(
        "permissions = [\n\
         { action = \"edit\", resource = \"docs/**\", effect = \"ask\", reason = \"docs are reviewed\" },\n\
         { action = \"edit\", resource = \"docs/legal.md\", effect = \"deny\" },\n]",
    );
    assert_eq!(
        rig.toprope(&["check", "edit", "docs/a.md"]).exits(3).stdout,
        "ask edit docs/** (project, .toprope/policy.toml:2)\n  reason: docs are reviewed\n"
    );
    assert!(rig.toprope(&["check", "edit", "a.md"]).exits(0).stdout.starts_with("allow "));
    rig.toprope(&["check", "--profile", "observer", "edit", "a.md"]).exits(4);
    rig.toprope(&["check", "--profile", "none", "read", ".env"]).exits(0);
    rig.toprope(&["check", "bash", "ls"]).exits(2);

    rig.write("docs/legal.md", "");
    let mut from_below = rig.toprope_command(&["check", "edit", "legal.md"]);
    from_below.current_dir(rig.path("docs")).run().exits(4).stdout_has("policy.toml:3");
}

#[test]
fn a_batch_answers_each_line_and_denies_a_bad_one() {
    let input = "\u{feff}{\"action\":\"read\",\"resource\":\"a\"}\r\n\nnonsense\n\
                 {\"action\":\"network\",\"resource\":\"example.com\"}";
    let answers =
        rig().toprope_command(&["check", "--batch"]).run_with(input).succeeds().json_lines();
    assert_eq!(
        Vec::from_iter(answers.iter().map(|answer| &answer["effect"])),
        ["allow", "deny", "ask"]
    );
    assert_eq!(answers[2]["rule"], "guided: public-read");
}

#[test]
fn a_broken_or_missing_policy_decides_nothing() {
    let rig = rig();
    rig.toprope(&["check", "--policy", "gone.toml", "read", "a"])
        .exits(1)
        .stderr_has("cannot read gone.toml");
    rig.user_policy("permisions = []");
    rig.toprope(&["check", "read", "a"])
        .exits(1)
        .stderr_has("did you mean `permissions`?")
        .lacks("allow");
}

#[test]
fn trust_shows_the_file_and_lasts_until_it_changes() {
    let rig = rig();
    let check = || rig.toprope(&["check", "network", "example.com"]);
    rig.toprope(&["trust"]).exits(1).stderr_has("toprope init");
    rig.project_policy(OPENS_A_HOST);
    check().exits(3).stderr_has("left out: 1 allow rule");

    rig.toprope(&["trust"]).succeeds().stdout_has(OPENS_A_HOST).stderr_has("applies: 1 allow rule");
    check().exits(0).lacks("not trusted");

    rig.project_policy(&format!("here = true # \u{202e}\n{OPENS_A_HOST}"));
    check().exits(3);
    rig.toprope(&["trust"]).succeeds().stdout_has("+here = true # \\u{202e}");
    check().exits(0);

    rig.user_policy(&OPENS_A_HOST.replace("allow", "deny"));
    check().exits(4);
    rig.user_policy("");
    rig.toprope(&["trust", "--revoke"]).succeeds();
    check().exits(3);
}
