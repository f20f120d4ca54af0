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
                let sum = |pointer| all.iter().map(|part| read(part, pointer)).sum::<u64>();
                let cache_write_1h = sum("/cache_creation/ephemeral_1h_input_tokens");
                Usage {
                    input: sum("/input_tokens"),
                    cache_read: sum("/cache_read_input_tokens"),
                    cache_write: sum("/cache_creation_input_tokens").saturating_sub(cache_write_1h),
                    cache_write_1h,
                    output: sum("/output_tokens"),
                    web_searches: count("/server_tool_use/web_search_requests"),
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
                Usage {
                    input: count(&format!("/{input}_tokens"))
                        .saturating_sub(cache_read + cache_write),
                    cache_read,
                    cache_write,
                    output: count(&format!("/{output}_tokens")),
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

pub fn offers_tools(request: &Value) -> bool {
    ["/tools/0", "/request/tools/0"].iter().any(|pointer| request.pointer(pointer).is_some())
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
