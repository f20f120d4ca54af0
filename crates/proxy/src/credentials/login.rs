//! Relaying an agent's OAuth refresh: new tokens go to the host's store, and placeholders inside.

use std::io;
use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Request, Response};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use toprope_core::egress::{Login, Placeholders, Tokens};
use url::form_urlencoded;

use crate::body::{self, Body};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::request::{self, Head};
use crate::{client, route};

const MAX_MEBIBYTES: usize = 1;

type Fields = Map<String, Value>;

fn store_failure(error: io::Error) -> Failure {
    let (what, help) =
        ("your login".into(), "log in to the agent outside the session, then try again");
    Failure::Credential { what, cause: error.to_string(), help }
}

/// Read at each use, because the host's own agent or another session may have refreshed it.
pub fn access_token(login: &Login) -> Result<SecretString, Failure> {
    Ok(login.store.read().map_err(store_failure)?.access)
}

pub async fn refresh(
    connection: Arc<Connection>,
    login: Arc<Login>,
    head: Head,
    request: Request<Body>,
) -> Result<Response<Body>, Failure> {
    let (parts, sent) = request.into_parts();
    let sent = body::read(sent, MAX_MEBIBYTES).await.map_err(Failure::Malformed)?;
    let fields = read_fields(&parts.headers, &sent);
    if fields.get("refresh_token").is_none_or(|token| *token != *login.placeholders.refresh) {
        return request::exchange(&connection, head, Request::from_parts(parts, body::whole(sent)))
            .await;
    }
    // In a task of its own: once the old token is spent, the new one must be saved even if the agent is gone.
    let relayed = tokio::spawn(relay(connection, login, head, Request::from_parts(parts, fields)));
    relayed.await.map_err(|_| Failure::Stopped)?
}

async fn relay(
    connection: Arc<Connection>,
    login: Arc<Login>,
    head: Head,
    request: Request<Fields>,
) -> Result<Response<Body>, Failure> {
    let shared = &connection.shared;
    let route = connection.route(&head.target, head.tls).await?;
    let _refreshing = shared.refreshing.lock().await;
    let opened = Arc::clone(&login);
    let (_lock, old) = shared.blocking(move |_| open_store(&opened).map_err(store_failure)).await?;
    shared.secrets.add(old.expose_secret());

    let (mut parts, mut fields) = request.into_parts();
    fields.insert("refresh_token".into(), old.expose_secret().into());
    parts.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let sent = write_fields(&parts.headers, &fields);
    let sent = body::replacement(&mut parts.headers, sent);
    let unusable = |cause| Failure::Upstream { target: head.target.clone(), cause };
    let exchange = async {
        let response = client::send(shared, &route, Request::from_parts(parts, sent)).await?;
        let (parts, received) = body::decoded(response).map_err(unusable)?.into_parts();
        Ok::<_, Failure>((parts, body::read(received, MAX_MEBIBYTES).await.map_err(unusable)?))
    };
    let answered = route::within(shared.config.patience, async { Ok(exchange.await) }).await;
    let (mut parts, received) = answered.map_err(|error| unusable(error.to_string()))??;

    let mut reply = received.to_vec();
    if parts.status.is_success() {
        let mut fields = serde_json::from_slice(&received).unwrap_or_default();
        let tokens = take_tokens(&mut fields, &login.placeholders);
        let tokens = tokens.ok_or_else(|| unusable("its answer holds no access token".into()))?;
        for secret in [&tokens.refresh, &tokens.id].into_iter().flatten().chain([&tokens.access]) {
            shared.secrets.add(secret.expose_secret());
        }
        shared.blocking(move |_| login.store.write(&tokens).map_err(store_failure)).await?;
        reply = Value::Object(fields).to_string().into_bytes();
    }
    let reply = body::replacement(&mut parts.headers, reply);
    Ok(shared.secrets.redactor().apply(Response::from_parts(parts, reply)))
}

/// Locks the store and gives its refresh token.
fn open_store(login: &Login) -> io::Result<(Box<dyn Send>, SecretString)> {
    let lock = login.store.lock()?;
    let tokens = login.store.read()?;
    // A store that cannot be written must fail now, while its token is still good.
    login.store.write(&tokens)?;
    Ok((lock, tokens.refresh.ok_or_else(|| io::Error::other("it has no refresh token"))?))
}

/// Takes the tokens out of a reply, and leaves placeholders.
fn take_tokens(fields: &mut Fields, placeholders: &Placeholders) -> Option<Tokens> {
    let mut take = |name: &str, placeholder: Option<&String>| {
        let token = SecretString::from(fields.remove(name)?.as_str()?);
        fields.extend(placeholder.map(|text| (name.into(), text.as_str().into())));
        Some(token)
    };
    let access = take("access_token", Some(&placeholders.access))?;
    let refresh = take("refresh_token", Some(&placeholders.refresh));
    let id = take("id_token", placeholders.id.as_ref());
    let lifetime = fields.get("expires_in").and_then(Value::as_i64).map(SignedDuration::from_secs);
    let expires = lifetime.and_then(|lifetime| Timestamp::now().checked_add(lifetime).ok());
    Some(Tokens { access, refresh, id, expires })
}

fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/json"))
}

fn read_fields(headers: &HeaderMap, bytes: &[u8]) -> Fields {
    if is_json(headers) {
        return serde_json::from_slice(bytes).unwrap_or_default();
    }
    form_urlencoded::parse(bytes).map(|(name, value)| (name.into(), value.into())).collect()
}

fn write_fields(headers: &HeaderMap, fields: &Fields) -> Vec<u8> {
    if is_json(headers) {
        return Value::Object(fields.clone()).to_string().into_bytes();
    }
    let pairs = fields.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().into_bytes()
}
