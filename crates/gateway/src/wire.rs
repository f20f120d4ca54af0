//! JSON-RPC as MCP uses it.

use std::io::{self, BufRead, Read};

use serde_json::{Value, json};

/// The revision that has no handshake.
pub const MODERN: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub const MAX_MESSAGE_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Option<Value>,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(-32601, format!("toprope does not serve `{method}`"))
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(-32603, message.to_string())
    }
}

/// A tool's result that holds one text.
pub fn text_result(text: impl Into<String>, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}], "isError": is_error})
}

/// The texts of a tool's result, joined.
pub fn result_text(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

pub fn response(id: &Value, outcome: Result<Value, RpcError>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(RpcError { code, message, data }) => {
            let mut error = json!({"code": code, "message": message});
            if let Some(data) = data {
                error["data"] = data;
            }
            json!({"jsonrpc": "2.0", "id": id, "error": error})
        }
    }
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn identity() -> Value {
    json!({"name": "toprope", "version": env!("CARGO_PKG_VERSION")})
}

pub fn line_of(message: &Value) -> Vec<u8> {
    (message.to_string() + "\n").into_bytes()
}

/// The next line, or `None` at the end.
pub fn read_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.take(MAX_MESSAGE_BYTES + 1).read_until(b'\n', &mut line)?;
    if line.len() as u64 > MAX_MESSAGE_BYTES {
        return Err(too_large());
    }
    Ok((!line.is_empty()).then_some(line))
}

pub fn too_large() -> io::Error {
    io::Error::other("a message is larger than the limit of 32 MiB")
}

/// The start of a text, for a message that quotes it.
pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}… ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}

/// Two JSON values as a unified diff.
pub fn diff(name: &str, old: &Value, new: &Value) -> String {
    let (old, new) = (format!("{old:#}\n"), format!("{new:#}\n"));
    let mut config = similar::TextDiff::configure();
    let lines = config.timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    lines.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string()
}
