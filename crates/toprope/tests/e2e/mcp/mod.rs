//! The MCP gateway, in real sessions and against real servers.

mod agents;
mod catalog;
mod faults;
mod http;
mod readback;

use std::process::Command;

use toprope_testkit::{Outcome, Rig, Run, Running, Value, installed, json};

fn server_program(name: &str) -> String {
    installed(&format!("mcp/node_modules/.bin/mcp-server-{name}")).display().to_string()
}

/// A table for the real memory server, which keeps its graph in `~/graph`.
fn memory_table(rig: &Rig) -> String {
    let (program, file) = (server_program("memory"), rig.path("~/graph"));
    format!("[mcp.memory]\ncommand = [{program:?}]\nenv.MEMORY_FILE_PATH = {file:?}\n")
}

fn entity(name: &str) -> Value {
    json!({"entities": [{"name": name, "entityType": "note", "observations": ["seen"]}]})
}

fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text: {response}"))
}

#[track_caller]
fn assert_fails(response: &Value, words: &str) {
    assert!(response["result"]["isError"] == true && text(response).contains(words), "{response}");
}

#[track_caller]
fn assert_works(response: &Value) {
    assert!(response["result"].is_object() && response["result"]["isError"] != true, "{response}");
}

/// An MCP client on the streams of a process.
struct Client {
    process: Running,
    last_id: u64,
}

impl Client {
    /// The relay is the session's command, as it is an agent's server.
    fn roped(rig: &Rig, flags: &[&str], server: &str) -> Self {
        let mut client = Self::start(rig.run_command(flags, &["toprope", "mcp", server]));
        client.shake_hands();
        client
    }

    fn start(mut command: Command) -> Self {
        Self { process: command.start_talking(), last_id: 0 }
    }

    fn shake_hands(&mut self) {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(self.request("initialize", hello)["result"]["protocolVersion"], "2025-06-18");
        self.process.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
    }

    fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.process.send(format!("{request}\n"));
    }

    /// Waits for the first message that fits.
    fn message(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        self.process.wait_for("an MCP message", |process| {
            process.stdout().lines().filter_map(|line| line.parse().ok()).find(&fits)
        })
    }

    fn response(&mut self) -> Value {
        let id = self.last_id;
        self.message(|message| message["id"] == id)
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.response()
    }

    fn start_call(&mut self, tool: &str, arguments: Value) {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.start_call(tool, arguments);
        self.response()
    }

    fn tools(&mut self) -> Vec<String> {
        let response = self.request("tools/list", json!({}));
        let tools = response["result"]["tools"].as_array().unwrap_or_else(|| panic!("{response}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    fn finish(self) -> Outcome {
        self.process.finish()
    }
}
