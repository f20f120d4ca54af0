//! Putting a secret where its placeholder stands. Only authentication is touched: a server
//! stores or shows the rest of a request.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use secrecy::{ExposeSecret, SecretString};

use super::KnownSecrets;

fn authenticates(name: &HeaderName) -> bool {
    let name = name.as_str();
    let endings = ["authorization", "-auth", "token", "api-key", "apikey", "-key"];
    name != "idempotency-key" && endings.iter().any(|ending| name.ends_with(ending))
}

/// The text in a header, and whether it was encoded for Basic authentication.
fn opened(value: &HeaderValue) -> Option<(String, bool)> {
    let text = value.to_str().ok()?;
    match text.split_once(' ') {
        Some((scheme, pair)) if scheme.eq_ignore_ascii_case("basic") => {
            Some((String::from_utf8(BASE64_STANDARD.decode(pair.trim()).ok()?).ok()?, true))
        }
        _ => Some((text.into(), false)),
    }
}

pub fn holds(headers: &HeaderMap, placeholder: &str) -> bool {
    let values = headers.iter().filter(|(name, _)| authenticates(name));
    values.filter_map(|(_, value)| opened(value)).any(|(text, _)| text.contains(placeholder))
}

pub fn swap(
    headers: &mut HeaderMap,
    placeholder: &str,
    secret: &SecretString,
    known: &KnownSecrets,
) {
    known.add(secret.expose_secret());
    for (_, value) in headers.iter_mut().filter(|(name, _)| authenticates(name)) {
        let Some((text, basic)) = opened(value).filter(|(text, _)| text.contains(placeholder))
        else {
            continue;
        };
        let mut text = text.replace(placeholder, secret.expose_secret());
        if basic {
            text = format!("Basic {}", BASE64_STANDARD.encode(text));
        }
        if let Ok(swapped) = HeaderValue::try_from(text) {
            *value = swapped;
            value.set_sensitive(true);
        }
    }
}

/// Gemini's API also takes its key as `?key=`.
pub fn swap_query(uri: &mut Uri, placeholder: &str, secret: &SecretString) {
    let text = uri.to_string();
    let Some((path, query)) = text.split_once('?') else { return };
    let real = format!("key={}", secret.expose_secret());
    let swap =
        |pair| if str::strip_prefix(pair, "key=") == Some(placeholder) { &real } else { pair };
    if let Ok(swapped) =
        format!("{path}?{}", query.split('&').map(swap).collect::<Vec<_>>().join("&")).parse()
    {
        *uri = swapped;
    }
}
