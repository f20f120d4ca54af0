//! Counting a reply's tokens as it streams by, unchanged and undelayed.

use std::io;
use std::mem;

use bytes::Bytes;
use serde_json::{Map, Value};

use super::api::{Api, BYTES_PER_TOKEN};
use super::{Reservation, Usage};
use crate::body::Filter;

/// The longest event or plain reply that is read. A longer one is estimated.
const MAX_EVENT_BYTES: usize = 32 << 20;
/// Where the APIs put what the model wrote.
const TEXT_KEYS: [&str; 7] =
    ["text", "delta", "content", "thinking", "reasoning_content", "partial_json", "arguments"];

/// Charges its reservation when dropped, so that a broken or abandoned stream is paid for too.
pub struct Meter {
    api: Api,
    reservation: Option<Box<dyn Reservation>>,
    estimated_input: u64,
    started: bool,
    /// Whether the reply is one JSON value and not a stream of events, once its first byte is in.
    plain: Option<bool>,
    unread: Vec<u8>,
    /// Reports are running totals, so each field's latest value stands.
    report: Map<String, Value>,
    complete: bool,
    text_bytes: usize,
}

impl Meter {
    pub fn new(api: Api, estimated_input: u64, reservation: Box<dyn Reservation>) -> Self {
        Self {
            api,
            reservation: Some(reservation),
            estimated_input,
            started: false,
            plain: None,
            unread: Vec::new(),
            report: Map::new(),
            complete: false,
            text_bytes: 0,
        }
    }

    /// From now on the provider may bill the request.
    pub fn start(&mut self) {
        self.started = true;
    }

    /// The provider did no work.
    pub fn cancel(mut self) {
        self.started = false;
    }

    fn read_unread(&mut self) {
        let unread = mem::take(&mut self.unread);
        let json = if self.plain == Some(true) {
            Some(&unread[..])
        } else {
            unread.strip_prefix(b"data:")
        };
        match json.map(serde_json::from_slice) {
            Some(Ok(Value::Array(events))) => {
                events.iter().for_each(|event| self.read_event(event))
            }
            Some(Ok(event)) => self.read_event(&event),
            Some(Err(_)) => self.text_bytes += unread.len(),
            None => {}
        }
    }

    fn read_event(&mut self, event: &Value) {
        self.text_bytes += text_bytes(event);
        if let Some((Value::Object(report), last)) = self.api.report(event) {
            self.report.extend(report.clone().into_iter().filter(|(_, value)| !value.is_null()));
            self.complete |= last;
        }
    }

    fn used(&mut self) -> Usage {
        self.read_unread();
        let mut used = self.api.usage(&mem::take(&mut self.report).into());
        if !self.complete && self.started {
            used.output = used.output.max((self.text_bytes as u64).div_ceil(BYTES_PER_TOKEN));
            if used.prompt() == 0 {
                used.input = self.estimated_input;
            }
        }
        used
    }
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| match value {
                Value::String(text) if TEXT_KEYS.contains(&key.as_str()) => text.len(),
                other => text_bytes(other),
            })
            .sum(),
        _ => 0,
    }
}

impl Filter for Meter {
    fn pass(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        self.plain = self.plain.or_else(|| Some(b"{[".contains(chunk.trim_ascii_start().first()?)));
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.unread.extend_from_slice(piece);
            if self.plain == Some(false) && piece.ends_with(b"\n")
                || self.unread.len() > MAX_EVENT_BYTES
            {
                self.read_unread();
            }
        }
        Ok(chunk)
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let used = self.used();
        if let Some(reservation) = self.reservation.take() {
            reservation.settle(used);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Sender, channel};

    use serde_json::json;

    use super::*;

    impl Reservation for Sender<Usage> {
        fn settle(self: Box<Self>, used: Usage) {
            self.send(used).unwrap();
        }
    }

    /// Meters a reply at several chunk sizes, which must agree.
    fn metered(api: Api, reply: &str) -> [u64; 6] {
        let all = [1, 7, reply.len()].map(|size| {
            let (sender, receiver) = channel();
            let mut meter = Meter::new(api, 1000, Box::new(sender));
            meter.start();
            for chunk in reply.as_bytes().chunks(size) {
                assert_eq!(meter.pass(chunk.to_vec().into()).unwrap(), chunk);
            }
            drop(meter);
            receiver.recv().unwrap()
        });
        assert_eq!(all, [all[0]; 3]);
        let Usage { input, cache_read, cache_write, cache_write_1h, output, web_searches, .. } =
            all[0];
        [input, cache_read, cache_write, cache_write_1h, output, web_searches]
    }

    fn stream(events: &[Value]) -> String {
        events.iter().map(|event| format!("event: x\r\ndata: {event}\r\n\r\n")).collect()
    }

    #[test]
    fn anthropic_totals_are_overwritten_and_iterations_summed() {
        let start = json!({"type": "message_start", "message": {"usage": {
            "input_tokens": 10, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 30,
            "cache_creation": {"ephemeral_1h_input_tokens": 12}, "output_tokens": 1}}});
        let delta = json!({"type": "message_delta", "usage": {
            "input_tokens": null, "output_tokens": 40, "server_tool_use": {"web_search_requests": 2}}});
        assert_eq!(metered(Api::Messages, &stream(&[start, delta])), [10, 20, 18, 12, 40, 2]);
        let part = json!({"input_tokens": 5, "output_tokens": 7});
        let plain =
            json!({"usage": {"input_tokens": 5, "output_tokens": 7, "iterations": [part, part]}});
        assert_eq!(metered(Api::Messages, &format!("\n{plain:#}")), [10, 0, 0, 0, 14, 0]);
    }

    #[test]
    fn openai_counts_hold_their_cached_tokens() {
        let created = json!({"type": "response.created", "response": {"usage": null}});
        let done = json!({"type": "response.completed", "response": {"usage": {
            "input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10},
            "output_tokens": 50, "output_tokens_details": {"reasoning_tokens": 45}}}});
        assert_eq!(metered(Api::Responses, &stream(&[created, done])), [30, 60, 10, 0, 50, 0]);
        let last = json!({"choices": [], "usage": {
            "prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens": 3}});
        assert_eq!(
            metered(Api::Completions, &(stream(&[last]) + "data: [DONE]\n\n")),
            [5, 4, 0, 0, 3, 0]
        );
    }

    #[test]
    fn gemini_thoughts_and_tool_prompts_are_added() {
        let event = json!({"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 30,
            "toolUsePromptTokenCount": 5, "candidatesTokenCount": 8, "thoughtsTokenCount": 90}});
        for reply in [stream(&[json!({"response": event})]), json!([{}, event]).to_string()] {
            assert_eq!(metered(Api::Gemini, &reply), [75, 30, 0, 0, 98, 0]);
        }
    }

    #[test]
    fn a_broken_stream_is_never_free() {
        let delta = json!({"type": "response.output_text.delta", "delta": "x".repeat(400)});
        assert_eq!(metered(Api::Responses, &stream(&[delta])), [1000, 0, 0, 0, 100, 0]);
        assert_eq!(metered(Api::Messages, "nonsense"), [1000, 0, 0, 0, 0, 0]);
    }
}
