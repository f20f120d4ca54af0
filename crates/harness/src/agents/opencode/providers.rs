//! OpenCode's providers: the built-in ones that have a key or login, and those that its configuration names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use toprope_core::egress::ModelCredential;
use toprope_core::files::read_text;
use toprope_core::{ActionKind, Effect};
use url::Url;

use super::store;
use crate::error::AtPath;
use crate::hook::text;
use crate::launch::{Folder, PROVIDERS, Plan};
use crate::settings::{entries, extend, set, strings};
use crate::{Error, Harness, Host};

/// V1's spelling and V2's, of the table of providers and of a provider's options.
const SPELLINGS: [(&str, &str); 2] = [("provider", "options"), ("providers", "settings")];

const WEBSOCKET_USERS: [&str; 3] = ["azure", "openai", "xai"];

pub struct Layers<'a> {
    pub user: &'a mut Value,
    pub project: &'a Value,
    pub managed: &'a mut Value,
}

/// A provider in OpenCode's cached catalog.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Listed {
    api: Option<String>,
    env: Vec<String>,
}

pub fn connect(
    plan: &mut Plan,
    harness: Harness,
    layers: Layers,
    data: &Folder,
    cache: &Folder,
) -> Result<(), Error> {
    let catalog = catalog(plan, cache);
    let stored_keys = store::connect(plan, harness, data)?;
    let mut ids: BTreeSet<String> = stored_keys.keys().cloned().collect();
    ids.extend(plan.launch.egress.models.iter().map(|open| open.provider.clone()));
    ids.extend(
        catalog
            .iter()
            .filter(|(_, listed)| listed.env.iter().any(|name| plan.host.var(name).is_some()))
            .map(|(id, _)| id.clone()),
    );
    ids.extend(configured(layers.user).chain(configured(layers.managed)));
    for id in &ids {
        let listed = catalog.get(id);
        let key = match configured_key(plan, layers.user, id)? {
            None => stored_keys.get(id).cloned().or_else(|| {
                plan.lend_env(
                    &listed
                        .iter()
                        .flat_map(|listed| &listed.env)
                        .map(String::as_str)
                        .collect::<Vec<_>>(),
                )
            }),
            key => key,
        };
        let named = base_url(layers.managed, id)
            .or_else(|| base_url(layers.user, id))
            .map(|base| expand(&base, &plan.host));
        for (table, options) in SPELLINGS {
            if let Some(base) =
                named.as_deref().filter(|_| layers.user[table][id][options]["baseURL"].is_string())
            {
                set(layers.user, &[table, id, options, "baseURL"], base);
            }
        }
        let from_env = PROVIDERS
            .iter()
            .find(|known| known.id == id)
            .and_then(|known| plan.base_from_env(known));
        if let Some(base) = named.or(from_env).or_else(|| listed?.api.clone()) {
            plan.open_model(id, &base, key)?;
        }
    }
    // V2 would try a WebSocket several times, which the proxy refuses because it cannot meter it.
    for id in ids
        .iter()
        .filter(|id| harness == Harness::Opencode2 && WEBSOCKET_USERS.contains(&id.as_str()))
    {
        set(layers.managed, &["providers", id, "settings", "transport"], "http");
    }
    // The free models, which need no key.
    plan.open_paths("opencode", "https://opencode.ai", ["/zen/*", "/inference/*"], None)?;
    ids.insert("opencode".into());
    for id in configured(layers.project) {
        open_from_project(plan, layers.project, &id)?;
        ids.insert(id);
    }
    hide_denied(plan, harness, &ids, layers);
    Ok(())
}

fn catalog(plan: &Plan, cache: &Folder) -> BTreeMap<String, Listed> {
    let cached = fs::read(cache.original.join("models.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut catalog: BTreeMap<String, Listed> = cached.unwrap_or_default();
    // Some providers are listed with tokens that open much else, such as GitHub's. Only a model key is lent unasked.
    catalog.values_mut().for_each(|listed| listed.env.retain(|name| name.ends_with("_API_KEY")));
    catalog.retain(|_, listed| {
        listed.api.as_ref().is_some_and(|api| Url::parse(api).is_ok() && !api.contains('$'))
    });
    for known in &PROVIDERS {
        let env = known
            .keys
            .iter()
            .filter(|name| name.ends_with("_API_KEY") && plan.host.var(name).is_some())
            .map(ToString::to_string);
        catalog
            .insert(known.id.into(), Listed { api: Some(known.base.into()), env: env.collect() });
    }
    catalog
}

fn configured(config: &Value) -> impl Iterator<Item = String> {
    SPELLINGS.into_iter().flat_map(|(table, _)| entries(&config[table])).map(|(id, _)| id.clone())
}

fn base_url(config: &Value, id: &str) -> Option<String> {
    SPELLINGS.into_iter().find_map(|(table, options)| {
        text(&config[table][id][options], "baseURL").or_else(|| text(&config[table][id], "api"))
    })
}

/// Fills in each `{env:NAME}`.
fn expand(text: &str, host: &Host) -> String {
    let mut parts = text.split("{env:");
    let head = parts.next().unwrap_or_default().to_owned();
    parts
        .filter_map(|part| part.split_once('}'))
        .fold(head, |done, (name, rest)| done + host.var(name).unwrap_or_default() + rest)
}

/// Lends a key that the user's configuration gives, itself or through `{env:NAME}`, `{file:PATH}` or `env`.
fn configured_key(
    plan: &mut Plan,
    user: &mut Value,
    id: &str,
) -> Result<Option<ModelCredential>, Error> {
    for (table, options) in SPELLINGS {
        let variables: Vec<_> = strings(&user[table][id]["env"]).collect();
        if let Some(key) = plan.lend_env(&variables) {
            return Ok(Some(key));
        }
        let Some(given) = text(&user[table][id][options], "apiKey") else { continue };
        let secret = match given.strip_prefix("{file:").and_then(|rest| rest.strip_suffix('}')) {
            Some(path) => {
                let file = path.strip_prefix("~/").map_or_else(
                    || super::config_folder(&plan.host).join(path),
                    |path| plan.host.home.join(path),
                );
                read_text(&file).at(&file)?.trim().to_owned()
            }
            None => expand(&given, &plan.host),
        };
        if !secret.is_empty() {
            set(user, &[table, id, options, "apiKey"], plan.stand_in(&secret));
            return Ok(Some(plan.lend(&secret)));
        }
    }
    Ok(None)
}

/// A repository opens no host and gets no key by naming a provider. Where a rule opens the host, it is metered as a model.
fn open_from_project(plan: &mut Plan, project: &Value, id: &str) -> Result<(), Error> {
    let Some(url) = base_url(project, id).and_then(|base| Url::parse(&base).ok()) else {
        return Ok(());
    };
    let host = format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    );
    if plan.launch.egress.models.iter().any(|open| open.base.origin() == url.origin()) {
        return Ok(());
    }
    if plan.decide(ActionKind::Network, &host).effect == Effect::Allow {
        return plan.open_model(id, url.as_str(), None);
    }
    plan.launch.notices.push(format!(
        "the repository names the provider `{id}` at {host}, which only a `network` rule opens"
    ));
    Ok(())
}

/// Both versions take a list of the only providers to offer. Of the models, only those that settings name are known here.
fn hide_denied(plan: &Plan, harness: Harness, ids: &BTreeSet<String>, layers: Layers) {
    let (denied, mut offered): (Vec<_>, Vec<_>) =
        ids.iter().map(String::as_str).partition(|id| plan.denies(ActionKind::ProviderUse, id));
    for id in &offered {
        let models = [&*layers.user, layers.project]
            .into_iter()
            .flat_map(|config| SPELLINGS.map(|(table, _)| &config[table][id]["models"]))
            .flat_map(entries);
        for (model, _) in models.filter(|(model, _)| plan.denies(ActionKind::ModelUse, model)) {
            if harness == Harness::Opencode {
                extend(layers.managed, &["provider", id, "blacklist"], [model.as_str()]);
            } else {
                set(layers.managed, &["providers", id, "models", model, "disabled"], true);
            }
        }
    }
    if denied.is_empty() {
        return;
    }
    for config in [&*layers.user, layers.project, &*layers.managed] {
        let lists = |key: &str, id: &str| strings(&config[key]).any(|listed| listed == id);
        offered.retain(|id| {
            !lists("disabled_providers", id)
                && (config["enabled_providers"].is_null() || lists("enabled_providers", id))
        });
    }
    set(layers.managed, &["enabled_providers"], json!(offered));
    extend(layers.managed, &["disabled_providers"], denied);
}
