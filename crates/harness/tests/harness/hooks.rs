//! Each agent's tools become the same actions.

use serde_json::{Value, json};
use toprope_core::protocol::{HookEvent, HookReply, ToolCall};
use toprope_harness::Harness::{self, Claude, Codex, Gemini, Opencode, Opencode2};
use toprope_harness::{Hook, HookError};

const PATCH: &str = "*** Begin Patch\n*** Add File: a\n+*** Add File: text\n*** Update File: b\n\
                     *** Move to: /c\n@@\n-x\n+y\n*** Delete File: d e\n*** End Patch\n";
const PATCHED: &str = "edit /p/a; edit /p/b; edit /c; edit /p/d e";

fn before(harness: Harness, tool: &str, args: &Value) -> Value {
    let servers = ["my", "my_db"];
    match harness {
        Claude | Codex => json!({
            "hook_event_name": "PreToolUse", "cwd": "/p", "tool_name": tool, "tool_input": args, "tool_use_id": "id-1",
        }),
        Gemini => {
            json!({"hook_event_name": "BeforeTool", "cwd": "/p", "tool_name": tool, "tool_input": args})
        }
        Opencode => json!({
            "cwd": "/p", "servers": servers, "input": {"tool": tool, "callID": "id-1"}, "output": {"args": args},
        }),
        Opencode2 => {
            json!({"cwd": "/p", "servers": servers, "tool": tool, "id": "id-1", "input": args})
        }
    }
}

fn parse(harness: Harness, input: &Value) -> Result<Option<Hook>, HookError> {
    harness.parse_hook(input.to_string().as_bytes())
}

fn call(harness: Harness, input: &Value) -> ToolCall {
    match parse(harness, input).unwrap().unwrap().event {
        HookEvent::BeforeTool(call) | HookEvent::AfterTool { call, .. } => call,
        other => panic!("{other:?} is no tool call"),
    }
}

#[track_caller]
fn maps(harness: Harness, cases: &[(&str, Value, &str)]) {
    for (tool, args, expected) in cases {
        let actions = call(harness, &before(harness, tool, args)).actions;
        let actions: Vec<_> = actions.iter().map(ToString::to_string).collect();
        assert_eq!(actions.join("; "), *expected, "{harness} {tool}");
    }
}

#[test]
fn claude_tools() {
    maps(
        Claude,
        &[
            ("Bash", json!({"command": "ls -l"}), "shell ls -l"),
            ("Read", json!({"file_path": "./a"}), "read /p/a"),
            ("Read", json!({"file_path": "~/.ssh/key"}), "read ~/.ssh/key"),
            ("Edit", json!({"file_path": "/q/a"}), "edit /q/a"),
            ("NotebookEdit", json!({"notebook_path": "n.ipynb"}), "edit /p/n.ipynb"),
            ("Glob", json!({"pattern": "**/*.rs"}), "glob /p"),
            ("Glob", json!({"pattern": "/q/keys/*.pem"}), "glob /q/keys"),
            ("Glob", json!({"pattern": "../up/**", "path": "src"}), "glob /p/src/../up"),
            ("Grep", json!({"pattern": "x", "path": "src"}), "grep /p/src"),
            ("WebFetch", json!({"url": "https://a.test/b"}), "webfetch https://a.test/b"),
            ("WebSearch", json!({"query": "ropes"}), "websearch ropes"),
            ("Agent", json!({"subagent_type": "review"}), "subagent review"),
            ("Skill", json!({"skill": "pdf"}), "skill pdf"),
            ("mcp__db__run__query", json!({}), "mcp db:run__query"),
            ("TodoWrite", json!({}), ""),
            ("Teleport", json!({}), "tool Teleport"),
        ],
    );
}

#[test]
fn codex_tools() {
    maps(
        Codex,
        &[
            ("Bash", json!({"command": "ls"}), "shell ls"),
            ("apply_patch", json!({"command": PATCH}), PATCHED),
            ("view_image", json!({"path": "a.png"}), "read /p/a.png"),
            ("collaborationspawn_agent", json!({"agent_type": "review"}), "subagent review"),
            ("mcp__x__spawn_agent", json!({}), "mcp x:spawn_agent"),
            ("update_plan", json!({}), ""),
            ("clocksleep", json!({}), ""),
            ("teleport", json!({}), "tool teleport"),
        ],
    );
}

#[test]
fn gemini_tools() {
    maps(
        Gemini,
        &[
            ("run_shell_command", json!({"command": "ls"}), "shell ls"),
            ("replace", json!({"file_path": "a"}), "edit /p/a"),
            ("read_many_files", json!({"include": ["a", ".env"]}), "read /p/a; read /p/.env"),
            ("list_directory", json!({"dir_path": "/q"}), "glob /q"),
            ("grep_search", json!({"pattern": "x"}), "grep /p"),
            (
                "web_fetch",
                json!({"prompt": "compare https://a.test/x and http://b.test"}),
                "webfetch https://a.test/x; webfetch http://b.test",
            ),
            ("invoke_agent", json!({"agent_name": "review"}), "subagent review"),
            ("read_mcp_resource", json!({"uri": "db:file:///a"}), "mcp db:read_resource"),
            ("activate_skill", json!({"name": "pdf"}), "skill pdf"),
            ("teleport", json!({}), "tool teleport"),
        ],
    );
    let mut input = before(Gemini, "mcp_my_db_run", &json!({}));
    input["mcp_context"] = json!({"server_name": "my_db", "tool_name": "run"});
    assert_eq!(call(Gemini, &input).actions[0].to_string(), "mcp my_db:run");
}

#[test]
fn opencode_tools() {
    for (harness, shell, path) in [(Opencode, "bash", "filePath"), (Opencode2, "shell", "path")] {
        maps(
            harness,
            &[
                (shell, json!({"command": "ls"}), "shell ls"),
                ("write", json!({path: "a"}), "edit /p/a"),
                ("apply_patch", json!({"patchText": PATCH}), PATCHED),
                ("lsp", json!({"operation": "hover", path: "a"}), "read /p/a"),
                ("lsp", json!({"operation": "rename", path: "a"}), "edit /p/a"),
                ("glob", json!({"pattern": "/q/*"}), "glob /q"),
                ("task", json!({"subagent_type": "review", "agent": "review"}), "subagent review"),
                ("my_db_run", json!({}), "mcp my_db:run"),
                ("my_note", json!({}), "mcp my:note"),
                ("some_plugin_tool", json!({}), "tool some_plugin_tool"),
            ],
        );
    }
}

#[test]
fn a_shell_call_runs_in_the_folder_that_it_names() {
    for (harness, tool, key) in
        [(Gemini, "run_shell_command", "dir_path"), (Opencode, "bash", "workdir")]
    {
        let input = before(harness, tool, &json!({"command": "ls", key: "sub"}));
        assert_eq!(call(harness, &input).cwd, Some("/p/sub".into()));
    }
}

#[test]
fn an_argument_that_a_tool_ignores_does_not_move_its_path() {
    let stray = json!({"file_path": ".env", "filePath": ".env", "command": "x", "dir_path": "/tmp", "workdir": "/tmp"});
    maps(Claude, &[("Read", stray.clone(), "read /p/.env")]);
    maps(Gemini, &[("read_file", stray.clone(), "read /p/.env")]);
    maps(Opencode, &[("read", stray.clone(), "read /p/.env")]);
    assert_eq!(call(Claude, &before(Claude, "Bash", &stray)).cwd, Some("/p".into()));
    // Each version reads only its own spelling.
    let both = json!({"filePath": "old", "path": "new"});
    maps(Opencode, &[("read", both.clone(), "read /p/old")]);
    maps(Opencode2, &[("read", both, "read /p/new")]);
}

#[test]
fn a_call_without_an_id_is_known_again_after_it_ran() {
    let mut input = before(Gemini, "run_shell_command", &json!({"command": "false"}));
    let id = call(Gemini, &input).id;
    input["hook_event_name"] = "AfterTool".into();
    input["tool_response"] = json!({"llmContent": "Output: (empty)\nExit Code: 1"});
    let event = parse(Gemini, &input).unwrap().unwrap().event;
    assert!(matches!(event, HookEvent::AfterTool { call, failed: true, .. } if call.id == id));
}

#[test]
fn a_call_that_cannot_be_read_is_an_error() {
    for harness in [Claude, Codex, Gemini, Opencode, Opencode2] {
        for input in ["", "{", "[]", "{}", "null", r#"{"hook_event_name":"PreToolUse"}"#] {
            assert!(harness.parse_hook(input.as_bytes()).is_err(), "{harness} {input}");
        }
    }
    assert!(parse(Claude, &before(Claude, "Bash", &json!({"command": ["ls"]}))).is_err());
    assert!(parse(Codex, &before(Codex, "apply_patch", &json!({"command": "x"}))).is_err());
    assert!(parse(Claude, &before(Gemini, "read_file", &json!({}))).is_err());
}

#[test]
fn only_claude_code_is_left_to_ask_by_itself() {
    for harness in [Claude, Codex, Gemini, Opencode, Opencode2] {
        let hook = parse(harness, &before(harness, "teleport", &json!({}))).unwrap().unwrap();
        let asked = harness.render_reply(&hook, HookReply::Ask("why".into())).unwrap();
        assert!(asked.contains(if harness == Claude { r#":"ask""# } else { r#":"deny""# }));
        assert_eq!(harness.render_reply(&hook, HookReply::Silence), None);
    }
}
