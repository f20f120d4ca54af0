//! Why a request got no reply from its server, and how its sender is told.

use std::error::Error;
use std::iter::successors;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::json;
use toprope_core::Refusal;

use crate::body::{self, Body};
use crate::target::Target;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(
        "toprope cannot pass this request on: {0}\nhelp: correct the request and send it again"
    )]
    Malformed(String),
    #[error(
        "toprope got no usable reply from {target}: {cause}\n\
         help: check that it answers outside the session, then try again"
    )]
    Upstream { target: Target, cause: String },
    #[error("toprope could not get {what}: {cause}\nhelp: {help}")]
    Credential { what: String, cause: String, help: &'static str },
    #[error("toprope's proxy has stopped\nhelp: resume the session")]
    Stopped,
}

impl Failure {
    pub fn upstream(target: &Target, error: &(dyn Error + 'static)) -> Self {
        // The HTTP client's outer layers only name the stage that failed.
        let innermost = successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        Self::Upstream { target: target.clone(), cause: innermost.to_string() }
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::Refused(_) => StatusCode::FORBIDDEN,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Upstream { .. } | Self::Credential { .. } | Self::Stopped => {
                StatusCode::BAD_GATEWAY
            }
        }
    }

    pub fn as_text(&self) -> Response<Body> {
        reply(self.status(), "text/plain; charset=utf-8", format!("{self}\n"))
    }

    /// Clients show the status line of a failed CONNECT at most, so the message goes there too.
    pub fn as_connect_reply(&self) -> Response<Body> {
        let mut response = self.as_text();
        let line: String = self.to_string().replace('\n', "; ").chars().take(600).collect();
        if let Ok(phrase) = hyper::ext::ReasonPhrase::try_from(line) {
            response.extensions_mut().insert(phrase);
        }
        response
    }

    /// In the shape that `gh` and other API clients print.
    pub fn as_json(&self) -> Response<Body> {
        reply(self.status(), "application/json", json!({"message": self.to_string()}).to_string())
    }

    /// In a shape that fits each model API. Only on 400 does every agent stop rather than retry.
    pub fn as_model_error(&self) -> Response<Body> {
        let (status, kind, name) = match self {
            Self::Upstream { .. } => (StatusCode::BAD_GATEWAY, "api_error", "UNAVAILABLE"),
            _ => (StatusCode::BAD_REQUEST, "invalid_request_error", "FAILED_PRECONDITION"),
        };
        let error = json!({
            "type": kind, "code": status.as_u16(), "status": name, "message": self.to_string(),
        });
        reply(status, "application/json", json!({"type": "error", "error": error}).to_string())
    }
}

pub fn reply(status: StatusCode, content_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(body::whole(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
