//! A loopback HTTP server that records what reaches it.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::IntoResponse;
use parking_lot::Mutex;
use serde_json::Value;
use toprope_scripted::Server;

#[derive(Debug, Clone)]
pub struct Received {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct HttpServer {
    server: Server,
    received: Arc<Mutex<Vec<Received>>>,
}

impl HttpServer {
    /// Answers every request with 200 and `body`.
    pub fn saying(body: &'static str) -> Self {
        Self::start(move |_| body)
    }

    /// `answer` may block. It gives text, `(StatusCode, text)` or `(StatusCode, [(header, value)], text)`.
    pub fn start<R: IntoResponse>(answer: impl Fn(&Received) -> R + Send + Sync + 'static) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let (log, answer) = (received.clone(), Arc::new(answer));
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let path = uri.path_and_query().map(ToString::to_string).unwrap_or_default();
            let request = Received { method, path, headers, body };
            log.lock().push(request.clone());
            tokio::task::spawn_blocking(move || answer(&request).into_response()).await.unwrap()
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        Self { server: Server::start(listener, Router::new().fallback(handler)).unwrap(), received }
    }

    pub fn port(&self) -> u16 {
        self.server.address().port()
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn requests(&self) -> Vec<Received> {
        self.received.lock().clone()
    }
}
