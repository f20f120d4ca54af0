//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Prompt, Reply, ToolResult, Utterance, each, event, function};

pub fn read(body: &Value) -> Prompt {
    let tools = each(&body["tools"]).map(|tool| function(tool, "input_schema")).collect();
    let results = each(&body["messages"])
        .flat_map(|message| each(&message["content"]))
        .filter(|block| block["type"] == "tool_result")
        .map(|block| ToolResult::new(&block["tool_use_id"], &block["content"]))
        .collect();
    Prompt { results, ..Prompt::of(&body["system"], &body["messages"], tools) }
}

pub fn whole(Reply { id, model, utterance, usage }: &Reply) -> Value {
    let (block, stop_reason) = match utterance {
        Utterance::Text(text) => (json!({ "type": "text", "text": text }), "end_turn"),
        Utterance::Call(call) => {
            let (id, name) = (format!("toolu_{id}"), &call.tool.name);
            (json!({ "type": "tool_use", "id": id, "name": name, "input": call.input }), "tool_use")
        }
    };
    json!({
        "type": "message",
        "id": format!("msg_{id}"),
        "model": model,
        "role": "assistant",
        "content": [block],
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.all_output(),
            "output_tokens_details": { "thinking_tokens": usage.reasoning },
        },
    })
}

/// Moves the late parts of the message into events of their own.
pub fn stream(mut message: Value) -> String {
    let mut block = message["content"][0].take();
    message["content"] = json!([]);
    let delta = match block.get_mut("input") {
        Some(input) => {
            let input = std::mem::replace(input, json!({}));
            json!({ "type": "input_json_delta", "partial_json": input.to_string() })
        }
        None => {
            let text = std::mem::replace(&mut block["text"], json!(""));
            json!({ "type": "text_delta", "text": text })
        }
    };
    let ending = json!({ "stop_reason": message["stop_reason"].take(), "stop_sequence": null });
    let output = json!({
        "output_tokens": std::mem::replace(&mut message["usage"]["output_tokens"], json!(0)),
        "output_tokens_details": message["usage"]["output_tokens_details"].take(),
    });
    let events = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": ending, "usage": output }),
        json!({ "type": "message_stop" }),
    ];
    events.iter().map(event).collect()
}
