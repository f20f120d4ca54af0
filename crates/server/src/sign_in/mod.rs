//! People: signing in with OpenID Connect, and what their role lets them do.

mod provider;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use toprope_core::random_hex;
use toprope_web::{Done, Problem};

pub use provider::Oidc;

use crate::{App, Shared, fingerprint};

const SIGNED_IN: &str = "toprope";
const SIGNING_IN: &str = "toprope_attempt";
const SIGNED_IN_SECONDS: i32 = 8 * 3600;
const SIGNING_IN_SECONDS: i32 = 600;

toprope_core::words! {
    /// Each may do what those before it may.
    pub enum Role {
        Viewer,
        Approver,
        Admin,
    }
}

/// Who has which role, as email addresses and groups.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    pub viewers: Vec<String>,
    pub approvers: Vec<String>,
    pub admins: Vec<String>,
}

impl Roles {
    /// A name with an `@` is an address. Anyone may be able to make a group, so none can pass for one.
    fn highest(&self, email: &str, groups: &[String]) -> Option<Role> {
        let is_theirs = |name: &String| {
            if name.contains('@') {
                name.eq_ignore_ascii_case(email)
            } else {
                groups.contains(name)
            }
        };
        let lists = [
            (Role::Admin, &self.admins),
            (Role::Approver, &self.approvers),
            (Role::Viewer, &self.viewers),
        ];
        lists.into_iter().find(|(_, names)| names.iter().any(is_theirs)).map(|(role, _)| role)
    }
}

pub struct Person {
    pub email: String,
    pub role: Role,
}

impl Person {
    pub fn require(&self, role: Role) -> Result<(), Problem> {
        let message = || {
            format!("this needs the {role} role, and yours is {}\nhelp: ask an admin", self.role)
        };
        if self.role >= role { Ok(()) } else { Err(Problem::forbidden(message())) }
    }
}

impl FromRequestParts<Arc<App>> for Person {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let hash = cookie(&request.headers, SIGNED_IN).map(fingerprint);
        let sql = "SELECT email, role FROM sign_ins WHERE hash = $1 AND expires > now()";
        let rows = app.store.query(sql, &[&hash]).await.map_err(|fault| fault.0.into_response())?;
        match rows.first().and_then(|row| Some((row.get(0), row.get::<_, &str>(1).parse().ok()?))) {
            Some((email, role)) => Ok(Self { email, role }),
            None if request.method == Method::GET => Err(Redirect::to("/sign-in").into_response()),
            None => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "you are not signed in\nhelp: reload the page",
            )
            .into_response()),
        }
    }
}

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/sign-in", get(begin))
        .route("/signed-in", get(finish))
        .route("/sign-out", post(sign_out))
        .route("/signed-out", get(async || "You are signed out.\n"))
}

/// The attempt is one secret in a cookie, so nothing is stored for someone who is not signed in.
async fn begin(State(app): Shared) -> Result<Response, Problem> {
    let secret = random_hex::<32>();
    let url = oidc(&app)?.authorization_url(&app.origin, &secret).await?;
    Ok((set_cookie(&app, SIGNING_IN, &secret, SIGNING_IN_SECONDS), Redirect::to(url.as_str()))
        .into_response())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callback {
    code: String,
    state: String,
    error: Option<String>,
}

async fn finish(
    State(app): Shared,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Result<Response, Problem> {
    let secret = cookie(&headers, SIGNING_IN)
        .filter(|secret| provider::derived("state", secret) == callback.state);
    let secret = secret
        .ok_or_else(|| provider::refused("it did not start in this browser, or took too long"))?;
    if let Some(error) = callback.error {
        return Err(provider::refused(format!("the provider said `{error}`")));
    }
    let oidc = oidc(&app)?;
    let (email, groups) = oidc.identify(&app.origin, secret, &callback.code).await?;
    let role = oidc.roles.highest(&email, &groups);
    let role = role.ok_or_else(|| {
        Problem::forbidden(format!("{email} has no role here\nhelp: ask an admin for one"))
    })?;
    let token = random_hex::<32>();
    let sql = "WITH expired AS (DELETE FROM sign_ins WHERE expires < now())
               INSERT INTO sign_ins VALUES ($1, $2, $3, now() + $4::integer * interval '1 second')";
    app.store
        .query(sql, &[&fingerprint(&token), &email, &role.to_string(), &SIGNED_IN_SECONDS])
        .await?;
    Ok((set_cookie(&app, SIGNED_IN, &token, SIGNED_IN_SECONDS), Redirect::to("/")).into_response())
}

async fn sign_out(State(app): Shared, headers: HeaderMap) -> Result<Done, Problem> {
    app.store
        .query(
            "DELETE FROM sign_ins WHERE hash = $1",
            &[&cookie(&headers, SIGNED_IN).map(fingerprint)],
        )
        .await?;
    Ok(Done::saying("").then("signed-out"))
}

fn oidc(app: &App) -> Result<&Oidc, Problem> {
    let message = "this server has no sign-in, so it has no pages\nhelp: start it with `--oidc-issuer` and `--oidc-client-id`";
    app.oidc.as_ref().ok_or_else(|| Problem::forbidden(message))
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

fn set_cookie(
    app: &App,
    name: &str,
    value: &str,
    seconds: i32,
) -> [(header::HeaderName, String); 1] {
    let secure = if app.origin.starts_with("https:") { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}
