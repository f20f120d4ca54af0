//! Where each model API puts the model, the output cap and the tokens used.

use http::Method;
use serde_json::{Value, json};

use crate::request::Head;

/// Roughly, for English and code.
pub const BYTES_PER_TOKEN: u64 = 4;
/// Reserved for a request that sets no cap on its output.
const DEFAULT_OUTPUT_TOKENS: u64 = 8192;

/// Tokens by their price. No token is in two fields.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Written to the cache that lasts an hour.
    pub cache_write_1h: u64,
    /// Reasoning included.
    pub output: u64,
    pub web_searches: u64,
    /// What an advisor, a second model that the first may consult, read and wrote.
    pub advice_input: u64,
    pub advice_output: u64,
}

impl Usage {
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.cache_write + self.cache_write_1h
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Completions,
    Gemini,
}

impl Api {
    /// The API of a request that is billed.
    pub fn of(head: &Head) -> Option<Self> {
        let path = head.path.trim_end_matches('/').to_ascii_lowercase();
        let endings = [
            ("/messages", Self::Messages),
            ("rawpredict", Self::Messages),
            ("/responses", Self::Responses),
            ("/responses/compact", Self::Responses),
            ("/completions", Self::Completions),
            ("/embeddings", Self::Completions),
            ("generatecontent", Self::Gemini),
        ];
        let (_, api) = endings.iter().find(|(ending, _)| path.ends_with(ending))?;
        (head.method == Method::POST).then_some(*api)
    }

    /// Chat Completions streams its usage only on request. Says whether the request changed.
    pub fn ask_for_usage(self, request: &mut Value) -> bool {
        let silent = self == Self::Completions
            && request["stream"] == true
            && request["stream_options"]["include_usage"] != true;
        if silent {
            request["stream_options"] = json!({"include_usage": true});
        }
        silent
    }

    /// The usage object in a reply or an event, and whether it is the last word.
    pub fn report(self, event: &Value) -> Option<(&Value, bool)> {
        let inner = ["response", "message"].iter().find_map(|key| event.get(key)).unwrap_or(event);
        let usage = inner.get(if self == Self::Gemini { "usageMetadata" } else { "usage" })?;
        let last = match self {
            Self::Messages => event["type"] != "message_start",
            Self::Gemini => usage.get("candidatesTokenCount").is_some(),
            Self::Responses | Self::Completions => true,
        };
        usage.is_object().then_some((usage, last))
    }

    pub fn usage(self, report: &Value) -> Usage {
        // Bounded, so that no sum of a broken server's figures overflows.
        let read = |report: &Value, pointer: &str| {
            report.pointer(pointer).and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into())
        };
        let count = |pointer: &str| read(report, pointer);
        match self {
            Self::Messages => {
                // The top-level counts leave compaction out.
                let iterations = report["iterations"].as_array().filter(|all| !all.is_empty());
                let all = iterations.map_or(std::slice::from_ref(report), Vec::as_slice);
                let total = |is_advice: bool, pointer: &str| {
                    let parts =
                        all.iter().filter(|part| (part["type"] == "advisor_message") == is_advice);
                    parts.map(|part| read(part, pointer)).sum::<u64>()
                };
                let sum = |pointer| total(false, pointer);
                let prompt =
                    ["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"];
                let cache_write_1h = sum("/cache_creation/ephemeral_1h_input_tokens");
                Usage {
                    input: sum("/input_tokens"),
                    cache_read: sum("/cache_read_input_tokens"),
                    cache_write: sum("/cache_creation_input_tokens").saturating_sub(cache_write_1h),
                    cache_write_1h,
                    output: sum("/output_tokens"),
                    web_searches: count("/server_tool_use/web_search_requests"),
                    advice_input: prompt.iter().map(|pointer| total(true, pointer)).sum(),
                    advice_output: total(true, "/output_tokens"),
                }
            }
            Self::Responses | Self::Completions => {
                let (input, output) = if self == Self::Responses {
                    ("input", "output")
                } else {
                    ("prompt", "completion")
                };
                let cache_read = count(&format!("/{input}_tokens_details/cached_tokens"));
                let cache_write = count(&format!("/{input}_tokens_details/cache_write_tokens"));
                let prompt = count(&format!("/{input}_tokens"));
                Usage {
                    input: prompt.saturating_sub(cache_read + cache_write),
                    cache_read,
                    cache_write,
                    // xAI counts reasoning in the total only.
                    output: count(&format!("/{output}_tokens"))
                        .max(count("/total_tokens").saturating_sub(prompt)),
                    ..Usage::default()
                }
            }
            Self::Gemini => {
                let cache_read = count("/cachedContentTokenCount");
                Usage {
                    input: count("/promptTokenCount").saturating_sub(cache_read)
                        + count("/toolUsePromptTokenCount"),
                    cache_read,
                    output: count("/candidatesTokenCount") + count("/thoughtsTokenCount"),
                    ..Usage::default()
                }
            }
        }
    }
}

pub fn model(path: &str, request: &Value) -> String {
    let in_path = path.rsplit_once("/models/").and_then(|(_, rest)| Some(rest.rsplit_once(':')?.0));
    in_path.or(request["model"].as_str()).unwrap_or("unknown").trim_start_matches("models/").into()
}

/// The models that a request's tools name, as Anthropic's advisor does.
pub fn advisors(request: &Value) -> impl Iterator<Item = &str> {
    items(&request["tools"]).filter_map(|tool| tool["model"].as_str())
}

/// The name to find a price by. Fast mode costs several times the model's own price.
pub fn billed_as(model: String, request: &Value) -> String {
    let mode = ["speed", "service_tier", "serviceTier"].iter().find_map(|key| {
        match &*request[key].as_str()?.to_ascii_lowercase() {
            "fast" | "priority" => Some("fast"),
            "ultrafast" => Some("ultrafast"),
            _ => None,
        }
    });
    let Some(mode) = mode else { return model };
    let (seller, name) = model.split_at(model.rfind('/').map_or(0, |slash| slash + 1));
    format!("{seller}{mode}-{name}")
}

/// Tools may also come along the conversation, which is where Codex puts all of its own.
pub fn offers_tools(request: &Value) -> bool {
    let mut holders = [request, &request["request"]].into_iter().chain(items(&request["input"]));
    let mut blocks = items(&request["messages"]).flat_map(|message| items(&message["content"]));
    holders.any(|holder| holder.pointer("/tools/0").is_some())
        || blocks.any(|block| block["type"] == "tool_addition")
}

/// Whether the reply comes before the work is done, and so says nothing of its cost.
pub fn is_deferred(request: &Value) -> bool {
    request["background"] == true && request["stream"] != true
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn estimate(request: &Value, bytes: usize) -> Usage {
    let caps = [
        "/max_tokens",
        "/max_output_tokens",
        "/max_completion_tokens",
        "/generationConfig/maxOutputTokens",
        "/request/generationConfig/maxOutputTokens",
    ];
    let cap = caps.iter().find_map(|pointer| request.pointer(pointer)?.as_u64());
    Usage {
        input: (bytes as u64).div_ceil(BYTES_PER_TOKEN),
        output: cap.unwrap_or(DEFAULT_OUTPUT_TOKENS).min(u32::MAX.into()),
        ..Usage::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_hidden_reasoning_and_fast_mode_are_told_apart() {
        let advised = json!({"iterations": [
            {"type": "message", "input_tokens": 1, "output_tokens": 2},
            {"type": "advisor_message", "input_tokens": 30, "output_tokens": 40},
        ]});
        let expected =
            Usage { input: 1, output: 2, advice_input: 30, advice_output: 40, ..Usage::default() };
        assert_eq!(Api::Messages.usage(&advised), expected);
        let reasoned = json!({"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 399});
        assert_eq!(Api::Completions.usage(&reasoned).output, 389);
        let request = json!({"speed": "fast", "tools": [{"name": "a"}, {"model": "second"}]});
        assert_eq!(
            (billed_as("first".into(), &request).as_str(), advisors(&request).next()),
            ("fast-first", Some("second"))
        );
        for (request, name) in [
            (json!({"service_tier": "priority"}), "seller/fast-m"),
            (json!({"service_tier": "ultrafast"}), "seller/ultrafast-m"),
            (json!({"serviceTier": "PRIORITY"}), "seller/fast-m"),
            (json!({"service_tier": "auto", "speed": "standard"}), "seller/m"),
        ] {
            assert_eq!(billed_as("seller/m".into(), &request), name);
        }
    }
}
