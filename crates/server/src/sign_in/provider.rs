//! OpenID Connect's code flow, with PKCE.
//!
//! The ID token comes straight from the provider's token endpoint, over TLS. That stands in for its
//! signature, as OpenID Connect Core 1.0 allows in section 3.1.3.7.

use std::fmt::Display;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use toprope_team::checked_url;
use toprope_web::Problem;
use url::Url;
use url::form_urlencoded::byte_serialize;

use super::Roles;

pub struct Oidc {
    issuer: Url,
    client_id: String,
    client_secret: Option<String>,
    scopes: String,
    groups_claim: String,
    pub(super) roles: Roles,
    client: reqwest::Client,
    discovered: OnceCell<Discovery>,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
}

impl Oidc {
    pub fn new(
        issuer: &str,
        (client_id, client_secret): (String, Option<String>),
        scopes: String,
        groups_claim: String,
        roles: Roles,
    ) -> Result<Self, Problem> {
        let (issuer, client) = (checked_url(issuer)?, toprope_team::client_builder().build()?);
        Ok(Self {
            issuer,
            client_id,
            client_secret,
            scopes,
            groups_claim,
            roles,
            client,
            discovered: OnceCell::new(),
        })
    }

    pub(super) async fn authorization_url(
        &self,
        origin: &str,
        secret: &str,
    ) -> Result<Url, Problem> {
        let challenge =
            URL_SAFE_NO_PAD.encode(digest(&SHA256, derived("verifier", secret).as_bytes()));
        let mut url = self.discover().await?.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.client_id),
            ("redirect_uri", &redirect_uri(origin)),
            ("scope", &self.scopes),
            ("state", &derived("state", secret)),
            ("nonce", &derived("nonce", secret)),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    /// The person's email address and groups.
    pub(super) async fn identify(
        &self,
        origin: &str,
        secret: &str,
        code: &str,
    ) -> Result<(String, Vec<String>), Problem> {
        let provider = self.discover().await?;
        let mut request = self.client.post(checked_url(&provider.token_endpoint)?).form(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("client_id", &self.client_id),
            ("redirect_uri", &redirect_uri(origin)),
            ("code_verifier", &derived("verifier", secret)),
        ]);
        if let Some(secret) = &self.client_secret {
            let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(&self.client_id), Some(encoded(secret)));
        }
        let Tokens { id_token } = fetch(request).await?;
        let payload =
            id_token.split('.').nth(1).and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok());
        let claims: Value =
            payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let is_ours = |party: &Value| *party == *self.client_id;
        let checks = [
            (claims["iss"] == *provider.issuer, "has another issuer"),
            (
                list(&claims["aud"]).contains(&self.client_id)
                    && claims.get("azp").is_none_or(is_ours),
                "is for another client",
            ),
            (
                claims["exp"].as_f64().is_some_and(|end| end > Timestamp::now().as_second() as f64),
                "has expired",
            ),
            (claims["nonce"] == derived("nonce", secret), "is for another attempt"),
            (
                claims["email_verified"] == true
                    || claims["email_verified"] == "true"
                    || claims["xms_edov"] == true,
                "does not say that its email address is verified",
            ),
        ];
        if let Some((_, fault)) = checks.iter().find(|(holds, _)| !holds) {
            return Err(refused(format!("the ID token {fault}")));
        }
        let email =
            claims["email"].as_str().ok_or_else(|| refused("the ID token has no email address"))?;
        Ok((email.to_ascii_lowercase(), list(&claims[&self.groups_claim])))
    }

    async fn discover(&self) -> Result<&Discovery, Problem> {
        let issuer = self.issuer.as_str().trim_end_matches('/');
        let discover = async || {
            let found: Discovery =
                fetch(self.client.get(format!("{issuer}/.well-known/openid-configuration")))
                    .await?;
            if found.issuer.trim_end_matches('/') != issuer {
                return Err(refused(format!("the provider calls itself `{}`", found.issuer)));
            }
            Ok(found)
        };
        self.discovered.get_or_try_init(discover).await
    }
}

/// A value for one purpose, from which the attempt's secret cannot be found.
pub(super) fn derived(purpose: &str, secret: &str) -> String {
    crate::fingerprint(&format!("{purpose} {secret}"))
}

pub(super) fn refused(why: impl Display) -> Problem {
    Problem::forbidden(format!(
        "cannot sign you in: {why}\nhelp: open the server's first page to try again"
    ))
}

fn redirect_uri(origin: &str) -> String {
    format!("{origin}/signed-in")
}

/// A claim that is one text or several.
fn list(claim: &Value) -> Vec<String> {
    let values = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    values.iter().filter_map(Value::as_str).map(Into::into).collect()
}

async fn fetch<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T, Problem> {
    let fetched = async { request.send().await?.error_for_status()?.json().await };
    fetched.await.map_err(|error: reqwest::Error| {
        let message = format!("the sign-in provider failed: {error}\nhelp: check its address, and the client's id and secret");
        Problem::new(StatusCode::BAD_GATEWAY, message)
    })
}
