//! What is shown, what is callable, and where a server runs.

use super::*;
use crate::rig;

#[test]
fn only_catalogued_calls_within_bounds_arrive() {
    let rig = rig();
    rig.user_policy(&format!(
        "{}tools = ['create_entities', 'read_graph']\n\
         bounds.create_entities.allow.entities = {{ name = 'draft-*', entityType = 'note', observations = '*' }}\n",
        memory_table(&rig)
    ));
    let deletion = || json!({"entityNames": ["draft-1"]});
    let mut client = Client::roped(&rig, &[], "memory");
    assert_eq!(client.tools(), ["create_entities", "read_graph"]);
    assert_works(&client.call("create_entities", entity("draft-1")));
    assert_fails(
        &client.call("create_entities", entity("live-1")),
        "`entities.name` may be \"draft-*\"",
    );
    assert_fails(&client.call("delete_entities", deletion()), "not in the server's catalog");
    let unnumbered = json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "delete_entities", "arguments": deletion()}});
    client.process.send(format!("{unnumbered}\n[{unnumbered}]\n"));
    assert_works(&client.call("read_graph", json!({})));
    client.finish().succeeds();
    let graph = rig.read("~/graph");
    assert!(graph.contains("draft-1") && !graph.contains("live-1"), "{graph}");
    let refused = rig.audit("decision").into_iter().filter(|event| event["effect"] == "deny");
    let resources: Vec<_> = refused.map(|event| event["resource"].clone()).collect();
    assert_eq!(resources, ["memory:create_entities", "memory:delete_entities"]);

    let mut bare = rig.command(server_program("memory"));
    bare.env("MEMORY_FILE_PATH", rig.path("~/graph"));
    let mut bare = Client::start(bare);
    bare.shake_hands();
    assert_works(&bare.call("create_entities", entity("live-1")));
    assert_works(&bare.call("delete_entities", deletion()));
    let graph = rig.read("~/graph");
    assert!(!graph.contains("draft-1") && graph.contains("live-1"), "{graph}");
}

#[test]
fn a_question_shows_the_arguments_and_a_no_stops_the_call() {
    let rig = rig();
    let rule = "permissions = [{ action = 'mcp', resource = 'memory:create_*', effect = 'ask' }]";
    rig.user_policy(&format!("{rule}\n{}tools = ['create_entities']", memory_table(&rig)));
    let mut client = Client::roped(&rig, &["--ask", "wait"], "memory");
    client.start_call("create_entities", entity("first"));
    let question = rig.answer(&mut client.process, &["deny"]);
    assert!(question["detail"].as_str().unwrap().contains("\"first\""), "{question}");
    assert_fails(&client.response(), "toprope refused this");
    client.start_call("create_entities", entity("second"));
    rig.answer(&mut client.process, &["approve"]);
    assert_works(&client.response());
    let graph = rig.read("~/graph");
    assert!(graph.contains("second") && !graph.contains("first"), "{graph}");
}

#[test]
fn a_server_that_names_the_project_works_on_the_sessions_tree() {
    let rig = rig();
    let program = server_program("filesystem");
    rig.user_policy(&format!(
        "[mcp.files]\ncommand = [{program:?}, '..']\ntools = ['write_file', 'read_text_file']"
    ));
    let diary = rig.write("~/diary", "private");
    let mut client = Client::roped(&rig, &["--name", "work"], "files");
    assert_works(&client.call("write_file", json!({"path": rig.path("new.txt"), "content": "x"})));
    assert_fails(&client.call("read_text_file", json!({"path": diary})), "ENOENT");
    client.finish().succeeds();
    assert!(!rig.exists("new.txt"));
    let tree = rig.toprope(&["path", "work"]).stdout;
    assert_eq!(rig.read(format!("{}/new.txt", tree.trim_end())), "x");
}

#[test]
fn progress_and_resources_pass_and_secrets_do_not() {
    let rig = rig();
    rig.set_env("TRACKER_TOKEN", "tracker-0123456789");
    rig.user_policy(&format!(
        "[mcp.all]\ncommand = [{:?}]\nenv.API_KEY = '${{TRACKER_TOKEN}}'\n\
         tools = ['get-env', 'trigger-long-running-operation', 'read_resource']",
        server_program("everything")
    ));
    let mut client = Client::roped(&rig, &[], "all");
    let variables: Value = text(&client.call("get-env", json!({}))).parse().unwrap();
    assert_eq!([&variables["API_KEY"], &variables["TRACKER_TOKEN"]], ["[redacted]"; 2]);

    let work = json!({"name": "trigger-long-running-operation", "arguments": {"duration": 0.1, "steps": 2}, "_meta": {"progressToken": "mine"}});
    assert_works(&client.request("tools/call", work));
    client.message(|message| message["params"]["progressToken"] == "mine");

    let uri = client.request("resources/list", json!({}))["result"]["resources"][0]["uri"].take();
    assert_eq!(
        client.request("resources/read", json!({"uri": uri}))["result"]["contents"][0]["uri"],
        uri
    );
    assert_eq!(client.request("prompts/list", json!({}))["error"]["code"], -32601);
    client.finish().succeeds().lacks("tracker-0123456789");
}

#[test]
fn a_barred_or_untrusted_server_is_never_started() {
    let rig = rig();
    let table = |name| {
        format!("[mcp.{name}]\ncommand = ['touch', {:?}]\ntools = ['x']", rig.root().join(name))
    };
    let bar =
        "policies = [{ action = 'integration.use', resource = 'mcp:barred', effect = 'deny' }]";
    rig.user_policy(&format!("{bar}\n{}\n{}", table("barred"), table("permitted")));
    rig.project_policy(&table("untrusted"));
    for name in ["barred", "untrusted"] {
        rig.roped(&[], &format!("toprope mcp {name}")).fails().stderr_has("has no MCP server");
        assert!(!rig.root().join(name).exists());
    }
    Client::roped(&rig, &[], "permitted").finish().succeeds();
    assert!(rig.root().join("permitted").exists());
}
