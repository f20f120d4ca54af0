//! Gemini, with a key or through the endpoint of a Google login, which wraps both directions.

use serde_json::{Value, json};

use super::{Prompt, Reply, ToolResult, Utterance, each, function};

pub fn read(path: &str, body: &Value) -> Prompt {
    let request = if is_wrapped(path) { &body["request"] } else { body };
    let tools = each(&request["tools"]).flat_map(|group| each(&group["functionDeclarations"])).map(
        |tool| match tool.get("parameters") {
            Some(_) => function(tool, "parameters"),
            None => function(tool, "parametersJsonSchema"),
        },
    );
    let results = each(&request["contents"])
        .flat_map(|content| each(&content["parts"]))
        .filter_map(|part| part.get("functionResponse"))
        .map(|result| {
            let response = &result["response"];
            ToolResult::new(&result["id"], response.get("error").unwrap_or(&response["output"]))
        });
    let in_path = || path.rsplit(['/', ':']).nth(1);
    Prompt {
        model: body["model"].as_str().or_else(in_path).unwrap_or_default().into(),
        streams: path.ends_with(":streamGenerateContent"),
        results: results.collect(),
        ..Prompt::of(&request["systemInstruction"], &request["contents"], tools.collect())
    }
}

pub fn whole(path: &str, Reply { id, model, utterance, usage }: &Reply) -> Value {
    let part = match utterance {
        Utterance::Text(text) => json!({ "text": text }),
        Utterance::Call(call) => {
            json!({ "functionCall": { "id": id, "name": call.tool.name, "args": call.input } })
        }
    };
    let response = json!({
        "responseId": id,
        "modelVersion": model,
        "candidates": [
            { "index": 0, "finishReason": "STOP", "content": { "role": "model", "parts": [part] } },
        ],
        "usageMetadata": {
            "promptTokenCount": usage.all_input(),
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.output,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.total(),
        },
    });
    if is_wrapped(path) { json!({ "response": response }) } else { response }
}

fn is_wrapped(path: &str) -> bool {
    path.contains("/v1internal:")
}
