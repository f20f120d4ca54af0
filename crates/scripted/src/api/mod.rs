//! The four wire formats, each read into a [`Prompt`] and written from a [`Reply`].

mod chat;
mod gemini;
mod messages;
mod responses;

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use crate::Usage;
use crate::toolbox::{Call, Tool, Toolbox};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

#[derive(Default)]
pub(crate) struct Prompt {
    pub model: String,
    pub streams: bool,
    pub system: String,
    pub user: String,
    pub tools: Toolbox,
    pub results: Vec<ToolResult>,
    pub wants_title: bool,
}

pub(crate) struct ToolResult {
    pub call: String,
    pub text: String,
}

pub(crate) enum Utterance {
    Text(String),
    Call(Call),
}

pub(crate) struct Reply {
    pub id: String,
    pub model: String,
    pub utterance: Utterance,
    pub usage: Usage,
}

impl Api {
    pub(crate) fn at(path: &str) -> Option<Self> {
        match path.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "completions" => Some(Self::Chat),
            "generateContent" | "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    pub(crate) fn read(self, path: &str, body: &Value) -> Prompt {
        let named = |prompt| Prompt {
            model: prose(&body["model"]),
            streams: body["stream"] == true,
            ..prompt
        };
        match self {
            Self::Messages => named(messages::read(body)),
            Self::Responses => named(responses::read(body)),
            Self::Chat => named(chat::read(body)),
            Self::Gemini => gemini::read(path, body),
        }
    }

    pub(crate) fn write(self, path: &str, prompt: &Prompt, reply: &Reply) -> Response {
        let whole = match self {
            Self::Messages => messages::whole(reply),
            Self::Responses => responses::whole(reply),
            Self::Chat => chat::whole(reply),
            Self::Gemini => gemini::whole(path, reply),
        };
        if !prompt.streams {
            return Json(whole).into_response();
        }
        let stream = match self {
            Self::Messages => messages::stream(whole),
            Self::Responses => responses::stream(whole),
            Self::Chat => chat::stream(whole),
            Self::Gemini => event(&whole),
        };
        ([(CONTENT_TYPE, "text/event-stream")], stream).into_response()
    }

    /// What a client can tell from the reply: Gemini has no count of cache writes.
    pub(crate) fn reported(self, usage: Usage) -> Usage {
        match self {
            Self::Gemini => {
                Usage { input: usage.input + usage.cache_write, cache_write: 0, ..usage }
            }
            _ => usage,
        }
    }
}

/// A server-sent event, named after its `type` if it has one.
fn event(data: &Value) -> String {
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// The text in a string, a block, a message or a list of those.
fn prose(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => joined(parts),
        Value::Object(_) if value["type"] == "tool_result" => String::new(),
        Value::Object(_) => joined([&value["text"], &value["content"], &value["parts"]]),
        _ => String::new(),
    }
}

fn joined<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let texts: Vec<_> = values.into_iter().map(prose).filter(|text| !text.is_empty()).collect();
    texts.join("\n")
}

impl Prompt {
    /// Sorts a conversation's text by who said it.
    fn of(instructions: &Value, messages: &Value, tools: Vec<Tool>) -> Self {
        let from = |role: &'static str| each(messages).filter(move |said| said["role"] == role);
        Self {
            system: joined(
                [instructions].into_iter().chain(from("system")).chain(from("developer")),
            ),
            user: joined(from("user")),
            tools: Toolbox(tools),
            ..Self::default()
        }
    }
}

impl ToolResult {
    fn new(call: &Value, content: &Value) -> Self {
        Self { call: prose(call), text: prose(content) }
    }
}

fn function(declaration: &Value, schema_field: &str) -> Tool {
    let schema = Some(declaration[schema_field].clone());
    Tool { name: prose(&declaration["name"]), namespace: None, schema }
}
