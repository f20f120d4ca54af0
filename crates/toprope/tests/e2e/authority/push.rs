//! Pushes: one question, which shows what then leaves.

use toprope_testkit::{Agent, GIT_PASSWORD, HttpServer, Rig, Run, Step, Upstream};

use super::{WAIT, WORK, answer_once, assert_shows, finish_unasked};
use crate::rig;

const UNTOUCHED: [&str; 1] = ["refs/heads/main Start"];
const WITH_TOPIC: [&str; 2] = ["refs/heads/main Start", "refs/heads/topic Add a greeting"];

/// Lets the agent change its git settings unasked, as it could by editing their file.
const FREE_SETTINGS: &str = r#"permissions = [
  { action = "shell", resource = "git config *", effect = "allow" },
  { action = "shell", resource = "git remote *", effect = "allow" },
]"#;

fn arrives_only_once_approved(rig: &Rig, upstream: &Upstream) {
    let script =
        format!("{WORK} && git push -u origin HEAD:topic && git rev-parse --abbrev-ref @{{u}}");
    let (_, refused) = answer_once(rig, rig.start_roped(WAIT, &script), "deny");
    refused.fails().stderr_has("toprope refused this");
    assert_eq!(upstream.refs(), UNTOUCHED);

    let (question, approved) = answer_once(rig, rig.start_roped(WAIT, &script), "approve");
    approved.succeeds().stdout_has("origin/topic").lacks(GIT_PASSWORD);
    assert_eq!(upstream.refs(), WITH_TOPIC);
    assert_eq!(question["resource"], "git push origin topic");
    let (url, tip) = (
        rig.git(&["remote", "get-url", "origin"]),
        upstream.git(&["rev-parse", "--short=12", "topic"]),
    );
    assert_shows(
        &question["detail"],
        &[
            &url,
            "refs/heads/topic",
            &tip,
            "not forced",
            "1 commit",
            "Add a greeting",
            "greeting.txt | 1 +",
        ],
    );
    assert_shows(&question["diff"], &["+hello"]);
    assert_shows(&rig.audit("push")[0]["detail"], &[&url, &tip]);
}

#[test]
fn a_push_by_path_asks_once() {
    let rig = rig();
    arrives_only_once_approved(&rig, &rig.upstream());
}

#[test]
fn a_push_by_https_asks_once() {
    let rig = rig();
    let (upstream, internet) = (rig.upstream(), rig.internet());
    let _server = upstream.over_https(&internet, "git.example.com");
    arrives_only_once_approved(&rig, &upstream);
}

#[test]
fn a_push_by_ssh_asks_once() {
    let rig = rig();
    let upstream = rig.upstream();
    let _sshd = upstream.over_ssh();
    arrives_only_once_approved(&rig, &upstream);
}

#[test]
fn each_agents_push_asks_once_across_hook_gate_and_push() {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::Opencode, Agent::Opencode2] {
        let rig = rig();
        let upstream = rig.upstream();

        let scripted =
            rig.agent(agent, [Step::shell(format!("{WORK} && git push origin HEAD:topic"))]);
        let (question, outcome) = answer_once(&rig, scripted.start_roped(WAIT), "approve");
        outcome.succeeds();
        assert_shows(&question["detail"], &["Add a greeting"]);
        assert_eq!(upstream.refs(), WITH_TOPIC, "{agent}: {}", scripted.result(0));
    }
}

#[test]
fn a_push_from_the_checkout_itself_asks_once() {
    let rig = rig();
    let upstream = rig.upstream();
    let session = rig.start_roped(&["--here", "--ask", "wait"], &format!("{WORK} && git push"));
    answer_once(&rig, session, "approve").1.succeeds();
    assert_eq!(upstream.refs(), ["refs/heads/main Add a greeting"]);
}

#[test]
fn with_no_one_to_ask_nothing_is_pushed() {
    let rig = rig();
    let upstream = rig.upstream();
    let script = format!("{WORK} && git push origin HEAD:topic");
    rig.roped(&[], &script).fails().stderr_has("toprope refused this");
    rig.roped(&["--profile", "isolated", "--ask", "wait"], &script)
        .fails()
        .stderr_has("isolated: publish");
    assert_eq!(upstream.refs(), UNTOUCHED);
    rig.bare(&script).succeeds();
    assert_eq!(upstream.refs(), WITH_TOPIC);
}

#[test]
fn a_forced_push_shows_what_it_drops() {
    let rig = rig();
    let upstream = rig.upstream();
    upstream.advance("main", "Someone else's work");
    let script = format!(
        "{WORK}; git push origin HEAD:main || git push --force-with-lease origin HEAD:main || git push origin +HEAD:main"
    );
    let (question, outcome) = answer_once(&rig, rig.start_roped(WAIT, &script), "approve");
    outcome.succeeds().stderr_has("stale info");
    assert_eq!(question["resource"], "git push --force origin main");
    assert_shows(&question["detail"], &["FORCED", "drops 1 commit", "Someone else's work"]);
    assert_eq!(upstream.refs(), ["refs/heads/main Add a greeting"]);
}

#[test]
fn only_what_was_shown_is_pushed() {
    let rig = rig();
    let upstream = rig.upstream();
    let script = format!(
        "{WORK}; git push origin HEAD:topic & read; git commit -q --amend -m Swapped; echo amended; wait $!"
    );
    let mut session = rig.run_command(WAIT, &["bash", "-c", &script]).start_talking();
    rig.question(&mut session);
    session.send("\n");
    session.wait_for_output("amended");
    answer_once(&rig, session, "approve").1.succeeds();
    assert_eq!(upstream.refs(), WITH_TOPIC);
}

#[test]
fn a_ref_that_moves_during_the_question_is_left_alone() {
    let rig = rig();
    let upstream = rig.upstream();
    let mut session =
        rig.start_roped(WAIT, &format!("{WORK} && git push --force origin HEAD:main"));
    rig.question(&mut session);
    upstream.advance("main", "Someone else's work");
    answer_once(&rig, session, "approve").1.fails().stderr_has("stale info");
    assert_eq!(upstream.refs(), ["refs/heads/main Someone else's work"]);
}

#[test]
fn rules_judge_the_ref_that_really_changes() {
    let rig = rig();
    let upstream = rig.upstream();
    rig.user_policy(
        r#"permissions = [
          { action = "shell", resource = "git push *", effect = "allow" },
          { action = "shell", resource = "git push origin main", effect = "deny" },
        ]"#,
    );
    let script = format!(
        "{WORK} && git push origin HEAD:topic && git config remote.origin.push HEAD:refs/heads/main && git push"
    );
    finish_unasked(&rig, rig.start_roped(WAIT, &script)).fails().stderr_has("git push origin main");
    assert_eq!(upstream.refs(), WITH_TOPIC);
}

#[test]
fn an_answer_for_the_session_does_not_cover_force() {
    let rig = rig();
    let upstream = rig.upstream();
    let push = "git push -q origin HEAD:topic";
    let script = format!(
        "{WORK} && {push} && git commit -q --allow-empty -m More && {push} && git commit -q --allow-empty --amend -m Less && {push} -f"
    );
    let mut session = rig.start_roped(WAIT, &script);
    rig.answer(&mut session, &["approve", "--session"]);
    assert_eq!(answer_once(&rig, session, "deny").0["resource"], "git push --force origin topic");
    assert_eq!(upstream.refs()[1], "refs/heads/topic More");
}

#[test]
fn tags_and_deletions_go_the_same_way() {
    let rig = rig();
    let upstream = rig.upstream();
    upstream.git(&["branch", "old", "main"]);
    let session =
        rig.start_roped(WAIT, "git tag -a v1 -m Release && git push --atomic origin v1 :old");
    let (question, outcome) = answer_once(&rig, session, "approve");
    outcome.succeeds();
    assert_shows(&question["detail"], &["refs/tags/v1", "DELETED"]);
    assert_eq!(upstream.refs(), ["refs/heads/main Start", "refs/tags/v1 Release"]);
}

#[test]
fn the_remotes_own_refusal_reaches_the_agent() {
    let rig = rig();
    let upstream = rig.upstream();
    rig.write_program(
        upstream.path.join("hooks/pre-receive"),
        "#!/bin/sh\necho frozen for the release\nexit 1\n",
    );
    let session = rig.start_roped(WAIT, &format!("{WORK} && git push origin HEAD:topic"));
    answer_once(&rig, session, "approve")
        .1
        .fails()
        .stderr_has("remote: frozen for the release")
        .stderr_has("hook declined");
    assert_eq!(upstream.refs(), UNTOUCHED);
}

#[test]
fn the_agents_git_settings_run_nothing_on_the_host() {
    let rig = rig();
    let upstream = rig.upstream();
    let _sshd = upstream.over_ssh();
    rig.user_policy(FREE_SETTINGS);
    let mark = rig.root().join("ran");
    let touch = format!("touch {}", mark.display());
    let script = format!(
        "{WORK} && git config core.sshCommand '{touch};' && git config remote.origin.receivepack '{touch};' && mkdir -p .git/hooks && \
         printf '#!/bin/sh\\n{touch} || echo hook ran inside' > .git/hooks/pre-push && chmod +x .git/hooks/pre-push && git push origin HEAD:topic"
    );
    answer_once(&rig, rig.start_roped(WAIT, &script), "approve")
        .1
        .succeeds()
        .stdout_has("hook ran inside");
    assert_eq!(upstream.refs(), WITH_TOPIC);
    assert!(!mark.exists());
}

#[test]
fn a_remote_that_the_agent_moved_gets_nothing() {
    let rig = rig();
    let (upstream, other) = (rig.upstream(), HttpServer::saying(""));
    rig.user_policy(FREE_SETTINGS);
    let script = format!(
        "{WORK} && git remote set-url origin {}/x.git && git push origin HEAD:topic",
        other.url()
    );
    finish_unasked(&rig, rig.start_roped(WAIT, &script))
        .fails()
        .stderr_has("is not where the user's remote");
    assert!(other.requests().is_empty());
    assert_eq!(upstream.refs(), UNTOUCHED);
}

#[test]
fn a_push_to_any_other_place_still_asks() {
    let rig = rig();
    let (_upstream, other) = (rig.upstream(), HttpServer::saying(""));
    rig.user_policy(&format!(
        r#"permissions = [{{ action = "network", resource = "127.0.0.1:{}", effect = "allow" }}]"#,
        other.port()
    ));
    let script = format!(
        "{WORK} && git remote add fork {}/x.git && git config remote.pushDefault fork && git push",
        other.url()
    );
    let (question, outcome) = answer_once(&rig, rig.start_roped(WAIT, &script), "deny");
    outcome.fails();
    assert_shows(&question["resource"], &["git push"]);
    assert!(other.requests().is_empty());
}

#[test]
fn a_push_needs_the_test_to_pass() {
    let rig = rig();
    let upstream = rig.upstream();
    rig.user_policy("test = \"grep goodbye greeting.txt\"");
    let script = format!("{WORK} && echo goodbye > greeting.txt && git push origin HEAD:topic");
    finish_unasked(&rig, rig.start_roped(WAIT, &script)).fails().stderr_has("grep goodbye");
    assert_eq!(upstream.refs(), UNTOUCHED);
}

#[test]
fn large_files_come_and_go_with_their_commits() {
    let rig = rig();
    rig.bare("git lfs install --local && git lfs track '*.bin'").succeeds();
    rig.commit("Keep large files apart");
    let upstream = rig.upstream();
    let clone = format!(
        "git clone -q -c filter.lfs.process='git-lfs filter-process' file://{}",
        upstream.path.display()
    );
    rig.git(&["remote", "set-url", "origin", &format!("file://{}", upstream.path.display())]);
    let script = format!(
        "{clone} ../other && cd ../other && git lfs install --local && echo theirs > theirs.bin && git add . && git commit -qm Theirs && git push -q"
    );
    rig.bare(&script).succeeds();

    let script = "git pull -q origin main && cat theirs.bin && echo ours > ours.bin && git add . && git commit -qm Ours && git push origin HEAD:main";
    let stored = || {
        rig.bare(&format!("find {}/lfs/objects -type f | wc -l", upstream.path.display())).stdout
    };
    answer_once(&rig, rig.start_roped(WAIT, script), "deny").1.stdout_has("theirs\n");
    assert_eq!(stored(), "1\n");
    answer_once(&rig, rig.start_roped(WAIT, script), "approve").1.succeeds();
    rig.bare(&format!("{clone} ../third && cat ../third/ours.bin")).succeeds().stdout_has("ours\n");
}

#[test]
fn a_commit_out_of_scope_does_not_leave() {
    let rig = rig();
    let upstream = rig.upstream();
    // The file is never in the tree, so only the door can see it.
    let script = "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),infra/main.tf && git commit -qm Sneak && \
                  git rm -q --cached infra/main.tf && git commit -qm Hide && git push origin HEAD:topic";
    finish_unasked(&rig, rig.start_roped(&["--ask", "wait", "--block", "infra/**"], script))
        .fails()
        .stderr_has("infra/main.tf");
    assert_eq!(upstream.refs(), UNTOUCHED);
}

#[test]
fn the_overlay_shows_the_commits() {
    let rig = rig();
    let _upstream = rig.upstream();
    let tmux = rig.tmux(&["toprope", "run", "--", "bash", "-c", &format!("{WORK} && git push")]);
    let screen = tmux.wait_until("the question", |screen| {
        screen.contains("sends 1 commit") && screen.contains("+hello")
    });

    assert!(
        screen.contains("git push origin toprope/") && screen.contains("not forced"),
        "{screen}"
    );
}
