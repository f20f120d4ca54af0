//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Prompt, Reply, ToolResult, Utterance, each, event, function};

pub fn read(body: &Value) -> Prompt {
    let tools = each(&body["tools"]).map(|tool| function(&tool["function"], "parameters"));
    let results = each(&body["messages"])
        .filter(|message| message["role"] == "tool")
        .map(|message| ToolResult::new(&message["tool_call_id"], &message["content"]))
        .collect();
    Prompt { results, ..Prompt::of(&Value::Null, &body["messages"], tools.collect()) }
}

pub fn whole(Reply { id, model, utterance, usage }: &Reply) -> Value {
    let (message, finish_reason) = match utterance {
        Utterance::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Utterance::Call(call) => {
            let call = json!({
                "index": 0,
                "type": "function",
                "id": format!("call_{id}"),
                "function": { "name": call.tool.name, "arguments": call.input.to_string() },
            });
            (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls")
        }
    };
    json!({
        "object": "chat.completion",
        "id": format!("chatcmpl-{id}"),
        "created": 0,
        "model": model,
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": usage.all_input(),
            "prompt_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "completion_tokens": usage.all_output(),
            "completion_tokens_details": { "reasoning_tokens": usage.reasoning },
            "total_tokens": usage.total(),
        },
    })
}

pub fn stream(mut completion: Value) -> String {
    completion["object"] = "chat.completion.chunk".into();
    let (choice, usage) = (completion["choices"][0].take(), completion["usage"].take());
    let mut chunk = |choices, usage| {
        completion["choices"] = choices;
        completion["usage"] = usage;
        event(&completion)
    };
    let content = json!([{ "index": 0, "delta": choice["message"], "finish_reason": null }]);
    let ending = json!([{ "index": 0, "delta": {}, "finish_reason": choice["finish_reason"] }]);
    let chunks = [chunk(content, Value::Null), chunk(ending, Value::Null), chunk(json!([]), usage)];
    chunks.concat() + "data: [DONE]\n\n"
}
