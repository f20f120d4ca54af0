//! Requests to a model: policies, the credential, and the budget.

mod api;
mod meter;
mod web_tools;

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use serde_json::Value;
use toprope_core::egress::{Egress, Login, ModelCredential, ModelEndpoint};
use toprope_core::pattern::wildcard_matches;
use toprope_core::{ActionKind, Effect, Refusal};

pub use api::Usage;

use crate::body::{self, Body};
use crate::connection::Connection;
use crate::failure::{self, Failure};
use crate::judge::Judge;
use crate::request::{self, Head};
use crate::target::Target;
use crate::{Shared, credentials};
use api::Api;
use meter::Meter;

const MAX_MEBIBYTES: usize = 64;

/// Providers that policies and budgets hold for even where the agent brings its own key.
const WELL_KNOWN: [(&str, &str); 9] = [
    ("api.anthropic.com", "anthropic"),
    ("api.openai.com", "openai"),
    ("generativelanguage.googleapis.com", "google"),
    ("cloudcode-pa.googleapis.com", "google"),
    ("openrouter.ai", "openrouter"),
    ("api.deepseek.com", "deepseek"),
    ("api.groq.com", "groq"),
    ("api.mistral.ai", "mistral"),
    ("api.x.ai", "xai"),
];

/// A request that is about to be sent.
#[derive(Debug, Clone)]
pub struct ModelCall {
    pub provider: String,
    pub model: String,
    /// A second model that the first may consult.
    pub advisor: Option<String>,
    /// A login pays for it, so its cost is only an estimate.
    pub subscription: bool,
    /// The model is given tools, so its reply can make the agent act.
    pub offers_tools: bool,
    /// The most that it is likely to use.
    pub estimate: Usage,
}

pub trait Budget: Send + Sync {
    /// Sets the call's cost aside. Blocks while the budget has paused the session.
    fn reserve(&self, call: ModelCall) -> Result<Box<dyn Reservation>, Refusal>;
}

pub trait Reservation: Send {
    /// Called once, however the request ends.
    fn settle(self: Box<Self>, used: Usage);
}

pub fn provider_at<'a>(egress: &'a Egress, target: &Target) -> Option<&'a str> {
    let own = egress.models.iter().find(|model| target.is_at(&model.base));
    own.map(|model| model.provider.as_str()).or_else(|| well_known(target))
}

fn well_known(target: &Target) -> Option<&'static str> {
    WELL_KNOWN.iter().find(|(host, _)| *host == target.host()).map(|(_, provider)| *provider)
}

pub fn logins(egress: &Egress) -> impl Iterator<Item = &Arc<Login>> {
    egress.models.iter().filter_map(|model| match &model.credential {
        Some(ModelCredential::Login(login)) => Some(login),
        _ => None,
    })
}

/// The model API that a request is for.
pub struct Destination {
    provider: String,
    credential: Option<ModelCredential>,
    /// It is the agent's own endpoint, and needs no `network` rule.
    open: bool,
}

pub fn destination(egress: &Egress, head: &Head, headers: &http::HeaderMap) -> Option<Destination> {
    // Endpoints can share a server, and then the placeholder tells them apart.
    let is_addressed = |model: &&ModelEndpoint| {
        model.credential.as_ref().is_some_and(|it| credentials::holds(headers, placeholder(it)))
    };
    let mut serving = egress.models.iter().filter(|model| serves(model, head));
    if let Some(model) = serving.clone().find(is_addressed).or_else(|| serving.next()) {
        let (provider, credential) = (model.provider.clone(), model.credential.clone());
        return Some(Destination { provider, credential, open: true });
    }
    let provider = provider_at(egress, &head.target).filter(|_| Api::of(head).is_some())?;
    Some(Destination { provider: provider.into(), credential: None, open: false })
}

fn serves(model: &ModelEndpoint, head: &Head) -> bool {
    let rest = head.path.strip_prefix(model.base.path().trim_end_matches('/'));
    let listed =
        rest.is_some_and(|rest| model.paths.iter().any(|path| wildcard_matches(path, rest)));
    // A model's own path also serves to delete it, and to make images and videos, which no meter sees.
    let is_other_use = rest.is_some_and(|rest| rest.contains("/models/"))
        && head.method != Method::GET
        && Api::of(head).is_none()
        && !head.path.ends_with(":countTokens");
    // A batch is billed later, where no meter sees it.
    listed
        && !is_other_use
        && head.is_for(&model.base)
        && !head.path.contains("/batches")
        && !head.path.contains(":batch")
}

fn placeholder(credential: &ModelCredential) -> &str {
    match credential {
        ModelCredential::Key { placeholder, .. } => placeholder,
        ModelCredential::Login(login) => &login.placeholders.access,
    }
}

pub async fn exchange(
    connection: &Arc<Connection>,
    destination: Destination,
    head: Head,
    request: Request<Body>,
) -> Result<Response<Body>, Failure> {
    if head.upgrades {
        // On this status agents fall back to POST, which can be metered.
        let text = "toprope meters model requests, which must be sent by POST\n".into();
        return Ok(failure::reply(StatusCode::UPGRADE_REQUIRED, "text/plain", text));
    }
    let admitting = connection.shared.admitting.acquire().await;
    let (mut parts, sent) = request.into_parts();
    let sent = body::read(sent, MAX_MEBIBYTES).await.map_err(Failure::Malformed)?;
    let shared = &connection.shared;
    if !destination.open {
        let loans = credentials::asked_for(&shared.config.credentials, &head, &parts.headers);
        let (judged, lent) = (head.clone(), credentials::names(&loans));
        connection.judge(move |judge| judge.request(&judged, &lent, None)).await?;
        credentials::lend(shared, &loans, &mut parts.headers).await?;
    }
    let (judged, shared) = (head.clone(), Arc::clone(shared));
    let (request, mut meter) = connection
        .judge(move |judge| {
            let (sent, meter) = admit(judge, &destination, &judged, &mut parts, sent)?;
            lend(&shared, destination.credential.as_ref(), &mut parts)?;
            Ok((Request::from_parts(parts, sent), meter))
        })
        .await?;
    drop(admitting);
    if let Some(meter) = &mut meter {
        meter.start();
    }
    match (request::forward(connection, &head, request).await, meter) {
        (Ok(response), Some(meter)) if response.status().is_success() => {
            Ok(response.map(|reply| body::filtered(reply, meter)))
        }
        (Ok(response), None) if head.method == Method::GET && head.path.ends_with("/models") => {
            hide_denied_models(connection, &head, response).await
        }
        (reply, meter) => {
            meter.into_iter().for_each(Meter::cancel);
            reply
        }
    }
}

/// Applies the policies and the budget. Gives the body to send, and its meter if it costs anything.
fn admit(
    judge: &Judge<'_>,
    destination: &Destination,
    head: &Head,
    parts: &mut Parts,
    sent: Bytes,
) -> Result<(Body, Option<Meter>), Failure> {
    let Destination { provider, credential, .. } = destination;
    judge.unless_denied(ActionKind::ProviderUse, provider)?;
    let Some(api) = Api::of(head) else { return Ok((body::whole(sent), None)) };
    let plain = body::decode(&parts.headers, &sent, MAX_MEBIBYTES).map_err(Failure::Malformed)?;
    let mut json: Value = serde_json::from_slice::<serde_json::Map<_, _>>(&plain)
        .map_err(|error| Failure::Malformed(format!("its body is not a JSON object: {error}")))?
        .into();
    let model = api::model(&head.path, &json);
    for model in [&*model].into_iter().chain(api::advisors(&json)) {
        judge.config.referee.authorize(&judge.attempt(ActionKind::ModelUse, model))?;
    }
    if api::is_deferred(&json) {
        let why = "a background request cannot be metered unless it is streamed".into();
        return Err(Refusal { rule: "budget".into(), why }.into());
    }
    // Mistral streams its usage unasked, and refuses a request that asks.
    let changed = web_tools::restrict(judge, &mut json)?
        | drop_denied_fallbacks(judge, &mut json)
        | (provider != "mistral" && api.ask_for_usage(&mut json));
    let call = ModelCall {
        provider: provider.clone(),
        model: api::billed_as(model, &json),
        advisor: api::advisors(&json).next().map(Into::into),
        subscription: matches!(credential, Some(ModelCredential::Login(_))),
        offers_tools: api::offers_tools(&json),
        estimate: api::estimate(&json, plain.len()),
    };
    let meter = Meter::new(api, call.estimate.input, judge.config.budget.reserve(call)?);
    let sent = if changed {
        body::replacement(&mut parts.headers, json.to_string().into())
    } else {
        body::whole(sent)
    };
    Ok((sent, Some(meter)))
}

/// Anthropic tries these models in turn when the first declines. Says whether the request changed.
fn drop_denied_fallbacks(judge: &Judge<'_>, request: &mut Value) -> bool {
    let Some(Value::Array(fallbacks)) = request.get_mut("fallbacks") else { return false };
    let length = fallbacks.len();
    fallbacks.retain(|fallback| allows(judge, fallback["model"].as_str().unwrap_or_default()));
    let changed = fallbacks.len() < length;
    if changed && fallbacks.is_empty() {
        request["fallbacks"] = Value::Null;
    }
    changed
}

fn allows(judge: &Judge<'_>, model: &str) -> bool {
    judge.config.referee.decide(&judge.attempt(ActionKind::ModelUse, model)).effect == Effect::Allow
}

fn lend(
    shared: &Shared,
    credential: Option<&ModelCredential>,
    parts: &mut Parts,
) -> Result<(), Failure> {
    let Some(credential) = credential else { return Ok(()) };
    let secret = match credential {
        ModelCredential::Key { secret, .. } => secret.clone(),
        ModelCredential::Login(login) => credentials::access_token(login)?,
    };
    shared.config.referee.conceal(secrecy::ExposeSecret::expose_secret(&secret));
    credentials::swap(&mut parts.headers, placeholder(credential), &secret, &shared.secrets);
    credentials::swap_query(&mut parts.uri, placeholder(credential), &secret);
    Ok(())
}

async fn hide_denied_models(
    connection: &Connection,
    head: &Head,
    response: Response<Body>,
) -> Result<Response<Body>, Failure> {
    let (mut parts, list) = response.into_parts();
    let list = body::read(list, MAX_MEBIBYTES).await;
    let list = list.map_err(|cause| Failure::Upstream { target: head.target.clone(), cause })?;
    let Ok(mut json) = serde_json::from_slice::<Value>(&list) else {
        return Ok(Response::from_parts(parts, body::whole(list)));
    };
    let shorten = move |judge: &Judge<'_>| {
        let is_allowed = |model: &Value| {
            let name = ["id", "slug", "name"].iter().find_map(|key| model[key].as_str());
            allows(judge, name.unwrap_or_default().trim_start_matches("models/"))
        };
        for key in ["data", "models"] {
            if let Some(models) = json.get_mut(key).and_then(Value::as_array_mut) {
                models.retain(is_allowed);
            }
        }
        Ok(json.to_string())
    };
    let list = body::replacement(&mut parts.headers, connection.judge(shorten).await?.into());
    Ok(Response::from_parts(parts, list))
}
