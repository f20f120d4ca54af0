//! Programs that run outside the sandbox, on one answer.

use toprope_testkit::{Agent, Rig, Run, Step, wait_until};

use super::{WAIT, answer_once, assert_shows, finish_unasked};
use crate::rig;

/// Stands in for a program that needs a cluster, and notes each call in `~/calls`.
fn install(rig: &Rig, program: &str, body: &str) {
    rig.write_program(
        rig.root().join("bin").join(program),
        &format!("#!/bin/sh\necho \"$*\" >> ~/calls\n{body}\n"),
    );
}

#[test]
fn ssh_runs_once_approved_with_its_streams_and_exit_code() {
    let rig = rig();
    let sshd = rig.sshd();
    let script = format!(
        "echo quiet | {} box 'tr a-z A-Z; echo trouble >&2; exit 7'; echo \"code $?\"",
        sshd.ssh
    );
    answer_once(&rig, rig.start_roped(WAIT, &script), "deny").1.stderr_has("toprope refused this");
    assert_eq!(sshd.connections(), 0);

    let (question, outcome) = answer_once(&rig, rig.start_roped(WAIT, &script), "approve");
    outcome.stdout_has("QUIET\ncode 7").stderr_has("trouble");
    assert_shows(&question["reason"], &["outside the sandbox"]);
    assert_eq!(sshd.connections(), 1);
    assert_shows(&rig.audit("host")[0]["resource"], &["box 'tr a-z A-Z"]);
}

#[test]
fn an_agents_host_command_asks_once() {
    for command in ["kubectl delete pod web", "kubectl get pods"] {
        let rig = rig();
        install(&rig, "kubectl", "echo done on the host");
        let claude = rig.agent(Agent::Claude, [Step::shell(command)]);
        answer_once(&rig, claude.start_roped(WAIT), "approve").1.succeeds();
        assert!(claude.result(0).contains("done on the host"), "{}", claude.result(0));
    }
}

#[test]
fn a_rule_lets_queries_through_and_no_more() {
    let rig = rig();
    install(&rig, "kubectl", "cat ~/.kube/config notes.txt");
    rig.write("~/.kube/config", "the user's cluster\n");
    let script =
        "echo \"the session's file\" > notes.txt; kubectl get pods; kubectl delete pod web";
    rig.roped(&[], script).fails();
    assert!(!rig.exists("~/calls"));

    rig.user_policy(
        r#"permissions = [{ action = "host", resource = "kubectl get *", effect = "allow" }]"#,
    );
    rig.roped(&[], script).fails().stdout_has("the user's cluster\nthe session's file");
    assert_eq!(rig.read("~/calls"), "get pods\n");
}

#[test]
fn policies_and_profiles_forbid_them_without_a_question() {
    let rig = rig();
    install(&rig, "docker", "");
    finish_unasked(&rig, rig.start_roped(&["--ask", "wait", "--profile", "isolated"], "docker ps"))
        .fails()
        .stderr_has("isolated");
    rig.user_policy(
        r#"policies = [{ action = "tool.use", resource = "host:*", effect = "deny" }]"#,
    );
    finish_unasked(&rig, rig.start_roped(WAIT, "docker ps")).fails().stderr_has("host:*");
    assert!(!rig.exists("~/calls"));
}

#[test]
fn a_command_that_would_act_on_something_else_is_refused() {
    let rig = rig();
    install(&rig, "aws", "echo \"profile $AWS_PROFILE, hook $BASH_ENV.\"");
    rig.set_env("AWS_PROFILE", "production");
    rig.user_policy(
        r#"permissions = [{ action = "host", resource = "aws s3 ls *", effect = "allow" }]"#,
    );
    rig.roped(&[], "AWS_PROFILE=staging aws s3 ls").fails().stderr_has("AWS_PROFILE");
    rig.roped(&[], "aws s3 ls $PWD/dist").fails().stderr_has("the user's checkout");
    assert!(!rig.exists("~/calls"));
    rig.roped(&[], "BASH_ENV=mine aws s3 ls").succeeds().stdout_has("profile production, hook .");
}

#[test]
fn a_program_in_the_project_is_never_the_hosts() {
    let rig = rig();
    install(&rig, "docker", "echo the real one");
    rig.prepend_path(&rig.path("tools"));
    rig.user_policy(
        r#"permissions = [{ action = "host", resource = "docker ps", effect = "allow" }]"#,
    );
    let script = "mkdir tools && printf '#!/bin/sh\\necho planted' > tools/docker && chmod +x tools/docker && /run/toprope/bin/docker ps";
    rig.roped(&["--here"], script).succeeds().stdout_has("the real one");
}

#[test]
fn the_hosts_program_ends_with_its_shim() {
    let rig = rig();
    install(&rig, "docker", "trap 'touch ~/ended; exit' TERM; echo started; sleep 600 & wait");
    rig.user_policy(
        r#"permissions = [{ action = "host", resource = "docker logs *", effect = "allow" }]"#,
    );
    let mut session = rig
        .run_command(&[], &["bash", "-c", "docker logs -f web & read; kill $!; read"])
        .start_talking();
    session.wait_for_output("started");
    session.send("\n");
    wait_until("the program's end", || rig.exists("~/ended"));
    session.send("\n");
    session.finish().succeeds();
}

#[test]
fn ssh_does_not_carry_a_push_past_the_question() {
    let rig = rig();
    let upstream = rig.upstream();
    let sshd = rig.sshd();
    rig.user_policy(
        r#"permissions = [
          { action = "shell", resource = "git push *", effect = "allow" },
          { action = "shell", resource = "ssh *", effect = "allow" },
          { action = "host", resource = "ssh *", effect = "allow" },
        ]"#,
    );
    let script = format!(
        "GIT_SSH_COMMAND='{}' git push box:{} HEAD:refs/heads/topic",
        sshd.ssh,
        upstream.path.display()
    );
    rig.roped(&[], &script).fails().stderr_has("one of the project's own remotes");
    assert_eq!(sshd.connections(), 0);
    rig.bare(&script).succeeds();
}

#[test]
fn a_host_program_has_the_agents_terminal_and_not_the_users() {
    let rig = rig();
    install(
        &rig,
        "docker",
        "true </dev/tty || echo no prompt; test -t 0 && echo ready; read name; echo hello-$name; read name",
    );
    rig.user_policy(
        r#"permissions = [{ action = "host", resource = "docker ps", effect = "allow" }]"#,
    );
    let tmux = rig.tmux(&["toprope", "run", "--", "bash", "-c", "docker ps; true"]);
    assert!(tmux.wait_for("ready").contains("no prompt"));
    tmux.type_text("there");
    tmux.press("Enter");
    tmux.wait_for("hello-there");
}
