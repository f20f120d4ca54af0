//! Servers, readbacks and clients that misbehave.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::http::{calls_of, modern_server, say, tracker_table};
use super::*;
use crate::rig;

#[test]
fn a_broken_server_fails_closed_and_the_session_lives() {
    let rig = rig();
    let shell = |script: &str| format!("command = ['sh', '-c', {script:?}]");
    for (table, words) in [
        ("command = ['no-such-server']".into(), "cannot be started as `no-such-server`"),
        (shell("echo 'no database' >&2; exit 3"), "exited"),
        (shell("exec sleep 600") + "\ntimeout_seconds = 1", "did not answer within 1 s"),
        (
            shell(r#"read line; echo '{"jsonrpc": oops'; cat >/dev/null"#),
            "answered nonsense (not JSON)",
        ),
        (
            shell(r#"read line; echo '{"id": 1, "result": 7}'; cat >/dev/null"#),
            "neither a result nor an error",
        ),
        (shell("read line; cat /dev/zero"), "larger than the limit of 32 MiB"),
        ("url = '${TRACKER_URL}'".into(), "needs the variable `TRACKER_URL`"),
    ] {
        rig.user_policy(&format!("[mcp.broken]\ntools = ['get']\n{table}"));
        let mut client = Client::start(rig.run_command(&["--here"], &["toprope", "mcp", "broken"]));
        assert_fails(&client.call("get", json!({})), words);
        assert_works(&client.request("ping", json!({})));
        client.finish().succeeds().stderr_has(words).stderr_has("help: ");
    }
}

#[test]
fn a_server_that_died_starts_again_and_ends_with_the_session() {
    let rig = rig();
    let pid_file = rig.root().join("pid");
    let script = format!(
        "echo $$ >{}; echo Starting; exec {}",
        pid_file.display(),
        server_program("everything")
    );
    rig.user_policy(&format!(
        "[mcp.all]\ncommand = ['sh', '-c', {script:?}]\ntools = ['echo', 'trigger-long-running-operation']"
    ));
    let mut client = Client::roped(&rig, &[], "all");
    let work = json!({"name": "trigger-long-running-operation", "arguments": {"duration": 600, "steps": 6000}, "_meta": {"progressToken": 1}});
    client.send("tools/call", work);
    client.message(|message| message["method"] == "notifications/progress");
    rig.bare(&format!("kill -KILL {}", rig.read(&pid_file))).succeeds();
    assert_fails(&client.response(), "exited");
    assert_works(&client.call("echo", json!({"message": "again"})));
    client.finish().succeeds();
    assert!(!rig.exists(format!("/proc/{}", rig.read(&pid_file).trim())));
}

#[test]
fn a_readback_that_fails_stops_the_write_or_pauses_after_it() {
    let (rig, reads) = (rig(), AtomicUsize::new(0));
    let server = modern_server(Arc::default(), move |request| {
        let is_read = request["params"]["name"] == "get";
        match is_read.then(|| reads.fetch_add(1, Ordering::Relaxed)) {
            Some(0 | 2) => "<html>".into(),
            Some(1 | 3) => say(request, r#"{"state": "open"}"#),
            _ => say(request, r#"{"state": "done"}"#),
        }
    });
    let bound = "bounds.update = { allow.state = '*', readback = { tool = 'get', expect.state = '$arguments.state' } }";
    rig.user_policy(&(tracker_table(&server) + bound));
    let mut client = Client::roped(&rig, &["--ask", "wait"], "tracker");
    let close = || json!({"state": "done"});
    assert_fails(&client.call("update", close()), "nothing was written");
    assert!(calls_of(&server, "update").is_empty());

    client.start_call("update", close());
    let question = rig.answer(&mut client.process, &["approve"]);
    assert!(question["reason"].as_str().unwrap().contains("could not be read after the write"));
    assert_fails(&client.response(), "A person let it stand");
    assert_works(&client.call("update", close()));
}

#[test]
fn bad_lines_from_the_agent_get_errors() {
    let rig = rig();
    let mut client = Client::roped(&rig, &[], "toprope");
    client.process.send(format!("nonsense\n{}\n[]\n", "[".repeat(100_000)));
    for code in [-32700, -32600] {
        client.message(|message| message["error"]["code"] == code);
    }
    assert_eq!(client.request("tools/call", json!([1]))["error"]["code"], -32602);
    assert_eq!(client.request("tools/run", json!({}))["error"]["code"], -32601);
    assert_eq!(client.tools(), ["step_done"]);
}
