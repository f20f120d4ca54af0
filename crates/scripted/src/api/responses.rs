//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Prompt, Reply, ToolResult, Utterance, each, event, function, prose};
use crate::toolbox::{Call, Tool};

pub fn read(body: &Value) -> Prompt {
    let input = &body["input"];
    // Tools may also be declared by items of the input.
    let tools = [body].into_iter().chain(each(input)).flat_map(declared).collect();
    let results = each(input)
        .filter(|item| prose(&item["type"]).ends_with("_call_output"))
        .map(|item| ToolResult::new(&item["call_id"], &item["output"]))
        .collect();
    let wants_title = body.pointer("/text/format/schema/properties/title").is_some();
    Prompt { results, wants_title, ..Prompt::of(&body["instructions"], input, tools) }
}

fn declared(holder: &Value) -> Vec<Tool> {
    let namespace = (holder["type"] == "namespace").then(|| prose(&holder["name"]));
    let tools = each(&holder["tools"]).flat_map(|declaration| {
        let tool = Tool { namespace: namespace.clone(), ..function(declaration, "parameters") };
        match declaration["type"].as_str().unwrap_or_default() {
            "namespace" => declared(declaration),
            "function" => vec![tool],
            "custom" => vec![Tool { schema: None, ..tool }],
            hosted => vec![Tool { name: hosted.into(), ..tool }],
        }
    });
    tools.collect()
}

pub fn whole(Reply { id, model, utterance, usage }: &Reply) -> Value {
    let mut item = match utterance {
        Utterance::Text(text) => json!({
            "type": "message",
            "role": "assistant",
            "content": [{ "type": "output_text", "text": text, "annotations": [] }],
        }),
        Utterance::Call(call) => call_item(call, id),
    };
    item["id"] = format!("item_{id}").into();
    item["status"] = "completed".into();
    json!({
        "object": "response",
        "id": format!("resp_{id}"),
        "created_at": 0,
        "model": model,
        "status": "completed",
        "output": [item],
        "usage": {
            "input_tokens": usage.all_input(),
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.all_output(),
            "output_tokens_details": { "reasoning_tokens": usage.reasoning },
            "total_tokens": usage.total(),
        },
    })
}

fn call_item(Call { tool, input }: &Call, id: &str) -> Value {
    let mut item = match tool.schema {
        Some(_) => json!({ "type": "function_call", "arguments": input.to_string() }),
        None => json!({ "type": "custom_tool_call", "input": input }),
    };
    item["call_id"] = format!("call_{id}").into();
    item["name"] = tool.name.as_str().into();
    if let Some(namespace) = &tool.namespace {
        item["namespace"] = namespace.as_str().into();
    }
    item
}

pub fn stream(response: Value) -> String {
    let item = &response["output"][0];
    let (field, blank, delta_type) = match item["type"].as_str() {
        Some("function_call") => ("arguments", json!(""), "response.function_call_arguments.delta"),
        Some("custom_tool_call") => ("input", json!(""), "response.custom_tool_call_input.delta"),
        _ => ("content", json!([]), "response.output_text.delta"),
    };
    let mut opened = item.clone();
    opened[field] = blank;
    let mut begun = response.clone();
    begun["status"] = "in_progress".into();
    begun["output"] = json!([]);
    begun["usage"] = Value::Null;
    let events = [
        json!({ "type": "response.created", "response": begun }),
        json!({ "type": "response.output_item.added", "output_index": 0, "item": opened }),
        json!({
            "type": delta_type,
            "output_index": 0,
            "content_index": 0,
            "item_id": item["id"],
            "delta": prose(&item[field]),
        }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": response }),
    ];
    let numbered = events.into_iter().enumerate().map(|(number, mut data)| {
        data["sequence_number"] = number.into();
        event(&data)
    });
    numbered.collect()
}
