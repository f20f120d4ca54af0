//! Reading from a registry without the user's login for as long as that works. Package managers
//! send theirs with every request, and most packages are public.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};

use super::{Credential, Source};
use crate::body::{self, Body};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::request::{self, Head};

/// Gives the reply, unless the request must be sent with its login.
pub async fn try_without_login(
    connection: &Arc<Connection>,
    head: &Head,
    loans: &[&Credential],
    request: &mut Request<Body>,
) -> Result<Option<Response<Body>>, Failure> {
    let is_audit = head.path.contains("/-/npm/v1/security/");
    let is_read = head.method.is_safe() && body::is_empty(request.body());
    let judged = head.clone();
    if !matches!(loans, [Credential { source: Source::Registry(_), .. }])
        || !(is_read || is_audit)
        || connection.judge(move |judge| Ok(judge.lends_unasked(&judged))).await?
    {
        return Ok(None);
    }
    let mut anonymous = Request::new(std::mem::replace(request.body_mut(), body::whole("")));
    *anonymous.method_mut() = request.method().clone();
    *anonymous.uri_mut() = request.uri().clone();
    *anonymous.version_mut() = request.version();
    *anonymous.headers_mut() = request.headers().clone();
    anonymous.headers_mut().remove(AUTHORIZATION);
    let judged = head.clone();
    connection.judge(move |judge| judge.request(&judged, &[], None)).await?;
    let reply = request::forward(connection, head, anonymous).await?;
    let wants_login = match reply.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => true,
        // npm's registries deny that a private scope exists.
        StatusCode::NOT_FOUND => head.path.contains("/@"),
        _ => false,
    };
    Ok((!wants_login || !is_read).then_some(reply))
}
