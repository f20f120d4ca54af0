//! A scripted OpenID Connect provider, and a visitor who keeps cookies.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::blocking::{Client, RequestBuilder};
use ring::digest::{SHA256, digest};

use crate::{HttpServer, Received, StatusCode, Value, json};

/// Signs in whoever [`Self::next`] last described. It checks the client's secret and PKCE.
pub struct Provider {
    server: HttpServer,
    claims: Arc<Mutex<Value>>,
}

impl Provider {
    pub const CLIENT_ID: &str = "toprope";
    pub const CLIENT_SECRET: &str = "client-secret";

    pub fn start() -> Self {
        let claims = Arc::new(Mutex::new(json!({})));
        let (next, codes) = (claims.clone(), Mutex::new(HashMap::new()));
        let server = HttpServer::start(move |request| {
            let (status, location, body) = answer(request, &next.lock(), &mut codes.lock());
            (status, [("location", location)], body.to_string())
        });
        Self { server, claims }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// These claims go over those of a correct ID token.
    pub fn next(&self, claims: Value) {
        *self.claims.lock() = claims;
    }
}

fn answer(
    request: &Received,
    next: &Value,
    codes: &mut HashMap<String, Value>,
) -> (StatusCode, String, Value) {
    let issuer = format!("http://{}", request.header("host").unwrap());
    let body = String::from_utf8_lossy(&request.body);
    let url = Url::parse(&format!(
        "{issuer}{}{}{body}",
        request.path,
        if body.is_empty() { "" } else { "?" }
    ))
    .unwrap();
    let given: HashMap<_, _> = url.query_pairs().collect();
    let ok = |body| (StatusCode::OK, String::new(), body);
    match url.path() {
        "/authorize" => {
            let mut claims = json!({
                "iss": issuer, "sub": "1", "aud": given["client_id"], "exp": 4_000_000_000_u64,
                "nonce": given["nonce"], "email_verified": true,
            });
            claims.as_object_mut().unwrap().extend(next.as_object().unwrap().clone());
            // The challenge serves as the code, so only the right verifier finds it again.
            let code = &given["code_challenge"];
            codes.insert(code.to_string(), claims);
            let back = Url::parse_with_params(
                &given["redirect_uri"],
                [("code", code), ("state", &given["state"])],
            );
            (StatusCode::SEE_OTHER, back.unwrap().into(), json!({}))
        }
        "/token" => {
            let client =
                STANDARD.encode(format!("{}:{}", Provider::CLIENT_ID, Provider::CLIENT_SECRET));
            let challenge =
                URL_SAFE_NO_PAD.encode(digest(&SHA256, given["code_verifier"].as_bytes()));
            let is_right = request.header("authorization") == Some(&format!("Basic {client}"))
                && given["code"] == challenge;
            match codes.remove(&challenge).filter(|_| is_right) {
                Some(claims) => ok(
                    json!({"id_token": format!("e30.{}.", URL_SAFE_NO_PAD.encode(claims.to_string()))}),
                ),
                None => (StatusCode::BAD_REQUEST, String::new(), json!({"error": "invalid_grant"})),
            }
        }
        _ => ok(json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
        })),
    }
}

/// A browser without a screen. Each request gives a status and a body.
pub struct Visitor {
    pub client: Client,
    cookies: Mutex<HashMap<String, String>>,
}

impl Default for Visitor {
    fn default() -> Self {
        #[expect(deprecated, reason = "it is the provider that toprope uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(std::time::Duration::from_secs(180));
        let client = builder.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { client, cookies: Mutex::default() }
    }
}

impl Visitor {
    pub fn get(&self, url: &str) -> (u16, String) {
        self.send(self.client.get(url))
    }

    pub fn post(&self, url: &str, form: &[(&str, &str)]) -> (u16, String) {
        self.send(self.client.post(url).form(form))
    }

    /// Follows redirects.
    pub fn send(&self, request: RequestBuilder) -> (u16, String) {
        let cookies: Vec<_> =
            self.cookies.lock().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let response = request.header("cookie", cookies.join("; ")).send().unwrap();
        for line in response.headers().get_all("set-cookie") {
            let (name, value) =
                line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.lock().insert(name.into(), value.into());
        }
        if response.status().is_redirection() {
            let location = response.headers()["location"].to_str().unwrap();
            return self.get(response.url().join(location).unwrap().as_str());
        }
        (response.status().as_u16(), response.text().unwrap())
    }
}
