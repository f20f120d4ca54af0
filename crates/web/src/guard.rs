//! What every request passes first: the right `Host` and `Origin`, and the limits.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use crate::Problem;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Guard {
    /// Each as `scheme://host[:port]`.
    pub origins: Vec<String>,
    pub max_body_bytes: usize,
    /// Requests past this many at once are refused, not queued.
    pub max_requests: usize,
    pub timeout: Duration,
}

impl Guard {
    pub fn around(self, router: Router) -> Router {
        let slots = Semaphore::new(self.max_requests);
        router
            .layer(DefaultBodyLimit::max(self.max_body_bytes))
            .layer(from_fn_with_state(Arc::new((self, slots)), guard))
    }

    fn admit(&self, request: &Request) -> Result<(), Problem> {
        let value = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        let host = value(header::HOST).or(request.uri().authority().map(|it| it.as_str()));
        let mut hosts = self.origins.iter().filter_map(|origin| Some(origin.split_once("://")?.1));
        if !hosts.any(|own| host.is_some_and(|host| host.eq_ignore_ascii_case(own))) {
            return Err(Problem::forbidden(
                "this is not the server's own address\nhelp: use the one that it printed at its start",
            ));
        }
        if value(header::ORIGIN).is_some_and(|origin| !self.origins.iter().any(|own| own == origin))
        {
            return Err(Problem::forbidden(
                "this request comes from another site\nhelp: use toprope's own pages",
            ));
        }
        let length = value(header::CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
        if length.is_some_and(|length| length > self.max_body_bytes as u64) {
            let message = format!(
                "the request is too large\nhelp: send at most {} KiB",
                self.max_body_bytes >> 10
            );
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(())
    }
}

async fn guard(
    State(state): State<Arc<(Guard, Semaphore)>>,
    request: Request,
    next: Next,
) -> Response {
    let (guard, slots) = &*state;
    let later = |status, cause| Problem::new(status, format!("{cause}\nhelp: try again shortly"));
    let served = async move {
        guard.admit(&request)?;
        let busy = |_| later(StatusCode::TOO_MANY_REQUESTS, "too many requests are in progress");
        let _slot = slots.try_acquire().map_err(busy)?;
        let response = tokio::time::timeout(guard.timeout, next.run(request)).await;
        response.map_err(|_| later(StatusCode::REQUEST_TIMEOUT, "the request took too long"))
    };
    let mut response = served.await.into_response();
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    #[tokio::test]
    async fn a_flood_is_refused_rather_than_queued() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (origins, timeout) = (vec![format!("http://{address}")], Duration::from_secs(600));
        let guard = Guard { origins, max_body_bytes: 0, max_requests: 2, timeout };
        let never = Router::new().fallback(std::future::pending::<()>);
        tokio::spawn(axum::serve(listener, guard.around(never)).into_future());
        let ask = async || {
            let (mut stream, mut status) = (TcpStream::connect(address).await.unwrap(), [0; 12]);
            stream
                .write_all(format!("GET / HTTP/1.1\r\nhost: {address}\r\n\r\n").as_bytes())
                .await
                .unwrap();
            stream.read_exact(&mut status).await.map(|_| status).unwrap()
        };
        let first = futures_util::future::select_all([ask(), ask(), ask()].map(Box::pin)).await.0;
        assert_eq!(&first, b"HTTP/1.1 429");
    }
}
