//! What a request is answered with when it is not a page.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use toprope_core::text::printable_lines;

/// A refusal or a failure, as plain text of the form `cause\nhelp: next step`.
#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn missing(what: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            format!("there is no such {what}\nhelp: go back and reload the page"),
        )
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Problem {
    fn from(error: E) -> Self {
        Self::new(StatusCode::CONFLICT, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, printable_lines(&self.message)).into_response()
    }
}

/// The answer to a form: the page shows the notice, and refreshes itself or goes on to `to`.
#[derive(Debug, Serialize)]
pub struct Done {
    notice: String,
    to: Option<String>,
}

impl Done {
    pub fn saying(notice: impl Display) -> Self {
        Self { notice: printable_lines(&notice.to_string()), to: None }
    }

    #[must_use]
    pub fn then(self, to: impl Into<String>) -> Self {
        Self { to: Some(to.into()), ..self }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}
