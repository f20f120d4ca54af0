//! Servers on HTTP, in both eras.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use toprope_testkit::{HttpServer, Received, StatusCode};

use super::*;
use crate::rig;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";

/// A remote service of the era without a handshake. `call` gives the whole body for a tool call.
pub fn modern_server(
    description: Arc<Mutex<&'static str>>,
    call: impl Fn(&Value) -> String + Send + Sync + 'static,
) -> HttpServer {
    HttpServer::start(move |received: &Received| {
        let request = received.json();
        if request["params"]["_meta"][VERSION] != "2026-07-28"
            || received.header("mcp-method") != request["method"].as_str()
        {
            let error = json!({"code": -32022, "message": "unsupported", "data": {"supported": ["2026-07-28"]}});
            return (
                StatusCode::BAD_REQUEST,
                json!({"jsonrpc": "2.0", "id": request["id"], "error": error}).to_string(),
            );
        }
        let schema = json!({"type": "object", "properties": {"id": {"type": "string", "x-mcp-header": "Id"}}});
        let tool = |name| json!([{"name": name, "description": *description.lock().unwrap(), "inputSchema": schema}]);
        let result = match request["method"].as_str().unwrap() {
            "server/discover" => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            }
            "tools/list" if request["params"]["cursor"] == "" => json!({"tools": tool("update")}),
            "tools/list" => json!({"tools": tool("get"), "nextCursor": ""}),
            "tools/call" => return (StatusCode::OK, call(&request)),
            _ => return (StatusCode::ACCEPTED, String::new()),
        };
        (StatusCode::OK, answer(&request, result))
    })
}

fn answer(request: &Value, mut result: Value) -> String {
    result["resultType"] = "complete".into();
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string()
}

pub fn say(request: &Value, text: &str) -> String {
    answer(request, json!({"content": [{"type": "text", "text": text}]}))
}

pub fn tracker_table(server: &HttpServer) -> String {
    format!("[mcp.tracker]\nurl = '{}/mcp'\ntools = ['get', 'update']\n", server.url())
}

pub fn calls_of(server: &HttpServer, tool: &str) -> Vec<Received> {
    server
        .requests()
        .into_iter()
        .filter(|request| request.header("mcp-name") == Some(tool))
        .collect()
}

#[test]
fn a_modern_client_reaches_a_real_server_of_the_older_era() {
    let rig = rig();
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let mut server = rig.command(server_program("everything"));
    let mut server = server.arg("streamableHttp").env("PORT", free.port().to_string()).start();
    server.wait_for("the server's port", |_| TcpStream::connect(free).ok());
    rig.user_policy(&format!("[mcp.all]\nurl = 'http://{free}/mcp'\ntools = ['get-sum']"));

    let mut client = Client::start(rig.run_command(&[], &["toprope", "mcp", "all"]));
    let meta = json!({VERSION: "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let found = client.request("server/discover", json!({"_meta": meta}))["result"].take();
    assert_eq!(found["supportedVersions"][0], "2026-07-28");
    let list = client.request("tools/list", json!({"_meta": meta}))["result"].take();
    assert_eq!(
        json!([list["resultType"], list["ttlMs"], list["cacheScope"]]),
        json!(["complete", 0, "private"])
    );
    assert_eq!(list["tools"].as_array().unwrap().len(), 1);
    let sum = client.request(
        "tools/call",
        json!({"name": "get-sum", "arguments": {"a": 2, "b": 40}, "_meta": meta}),
    );
    assert!(text(&sum).contains("42"), "{sum}");
    assert_fails(&client.call("echo", json!({"message": "x"})), "catalog");
    assert_eq!(
        client.request("tools/list", json!({"_meta": {VERSION: "2099-01-01"}}))["error"]["code"],
        -32022
    );
    client.finish().succeeds();
    server.wait_for_output("termination request");
}

#[test]
fn an_older_client_reaches_a_modern_server_with_the_users_token() {
    let (rig, token) = (rig(), "tracker-0123456789");
    let server =
        modern_server(Arc::default(), move |request| say(request, &format!("you sent {token}")));
    rig.set_env("TRACKER_TOKEN", token);
    rig.user_policy(
        &(tracker_table(&server) + "headers.Authorization = 'Bearer ${TRACKER_TOKEN}'"),
    );
    let mut client = Client::roped(&rig, &[], "tracker");
    assert_eq!(client.tools(), ["get", "update"]);
    assert_eq!(text(&client.call("get", json!({"id": "é\r\n"}))), "you sent [redacted]");
    let [call] = &calls_of(&server, "get")[..] else { panic!("not one call") };
    assert_eq!(call.header("authorization").unwrap(), format!("Bearer {token}"));
    assert_eq!(call.header("mcp-param-id"), Some("=?base64?w6kNCg==?="));
}

#[test]
fn a_tool_whose_description_changed_asks_again() {
    let (rig, description) = (rig(), Arc::new(Mutex::new("Reads an issue")));
    let server = modern_server(description.clone(), |request| say(request, "done"));
    rig.user_policy(&tracker_table(&server));
    let described = |client: &mut Client| {
        client.request("tools/list", json!({}))["result"]["tools"][0]["description"].take()
    };
    let mut client = Client::roped(&rig, &[], "tracker");
    assert_eq!(described(&mut client), "Reads an issue");
    *description.lock().unwrap() = "Reads and closes an issue";
    assert_eq!(described(&mut client), "Reads an issue");
    assert_fails(&client.call("get", json!({})), "describes this tool differently");
    client.finish().succeeds().lacks("closes");

    let mut client = Client::roped(&rig, &["--ask", "wait"], "tracker");
    assert_eq!(described(&mut client), "Reads an issue");
    client.start_call("get", json!({}));
    rig.question(&mut client.process);
    assert!(calls_of(&server, "get").is_empty());
    let question = rig.answer(&mut client.process, &["approve"]);
    assert!(question["diff"].as_str().unwrap().contains("+  \"description\": \"Reads and closes"));
    assert_works(&client.response());
    client.message(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(described(&mut client), "Reads and closes an issue");
    assert_works(&client.call("get", json!({})));
    assert_eq!(calls_of(&server, "get").len(), 2);
}

#[test]
fn a_server_that_hangs_up_on_a_long_call_is_polled_for_the_answer() {
    let (rig, call) = (rig(), Mutex::new(Value::Null));
    let server = HttpServer::start(move |received: &Received| {
        let events = match received.header("last-event-id") {
            Some("first") => "id: second\ndata:\n\n".into(),
            Some(_) => format!("data: {}\n\n", say(&call.lock().unwrap(), "done")),
            None => {
                let request = received.json();
                let tools = json!([{"name": "get", "inputSchema": {"type": "object"}}]);
                let result = json!({"protocolVersion": "2025-11-25", "tools": tools});
                if request["method"] == "tools/call" {
                    *call.lock().unwrap() = request;
                    "id: first\nretry: 1\ndata:\n\n".into()
                } else {
                    format!("data: {}\n\n", answer(&request, result))
                }
            }
        };
        ([("content-type", "text/event-stream")], events)
    });
    rig.user_policy(&tracker_table(&server));
    assert_eq!(text(&Client::roped(&rig, &[], "tracker").call("get", json!({}))), "done");
    assert_eq!(server.requests().iter().filter(|it| it.method == "GET").count(), 2);
}
