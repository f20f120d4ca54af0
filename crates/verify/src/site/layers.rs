//! The user's policy on a site: its rules as they are, and stand-ins for all that is real.

use std::ffi::OsString;
use std::{fs, io};

use serde_json::{Value, json};
use toprope_core::{Action, ActionKind, Effect, Layer, Profile};
use toprope_policy::{Context, PROJECT_FILE, Policy, ProjectStore, SessionLayer, Source, decide};

use super::{Ground, OWN};
use crate::{Error, Report, Subject};

/// The keys that say what is allowed. The others would run the user's commands or call their services.
pub const REAL_RULES: &[&str] = &[
    "profile",
    "protected",
    "forbidden",
    "permissions",
    "policies",
    "agents",
    "catalog",
    "sandbox",
    "credentials",
    "mcp",
];

/// What a site's session has besides the user's policy.
pub struct Additions {
    /// The keys that are taken from the user's layers.
    pub kept: &'static [&'static str],
    /// Added to the end of the session's layer.
    pub policy: Value,
    pub flags: Vec<String>,
}

pub fn rule(action: ActionKind, resource: impl Into<String>, effect: Effect) -> Value {
    json!({"action": action, "resource": resource.into(), "effect": effect})
}

/// Gives the policy that results, and the flags of `run`.
pub fn install(
    ground: &mut Ground,
    subject: &Subject,
    additions: Additions,
) -> Result<(Policy, Vec<OsString>), Error> {
    let snapshot = subject.policy.snapshot();
    let (mut typed, mut baseline, mut own) = (json!({}), json!({}), additions.policy);
    for source in &snapshot.sources {
        let file = disarmed(ground, source, additions.kept)?;
        match source.layer {
            // A site is enrolled nowhere, so that no probe reaches the team server.
            _ if source.is_baseline() => merge(&mut baseline, file),
            Layer::Organisation => merge(&mut own, bar_real_servers(source, &file)?),
            Layer::User => {
                ground.write(ground.dirs.config.join("policy.toml"), &to_toml(&file)?)?
            }
            Layer::Project => {
                ground.write(PROJECT_FILE, &to_toml(&file)?)?;
                if source.trusted {
                    ProjectStore::new(&ground.dirs, &ground.project).trust(&to_toml(&file)?)?;
                }
            }
            _ => typed = file,
        }
    }
    merge(&mut typed, baseline);
    let agent = snapshot.session.agent.clone().filter(|_| additions.kept.contains(&"agents"));
    // An agent's own rules come last, and the probes' must come after them.
    if let Some(table) = agent.as_ref().and_then(|name| typed.get_mut("agents")?.get_mut(name)) {
        merge(table, json!({"permissions": own.get("permissions").unwrap_or(&json!([]))}));
    }
    merge(&mut typed, own);
    let file = ground.root().join("session.toml");
    ground.write(&file, &to_toml(&typed)?)?;

    // A site that measures the agent, not the policy, must let the agent keep its own files.
    let guided = Action::new(ActionKind::ProfileUse, Profile::Guided.to_string());
    let is_free = additions.kept.is_empty()
        && decide(subject.policy, &guided, &Context::new(&ground.project)).effect != Effect::Deny;
    let profile = if is_free { Profile::Guided } else { subject.policy.profile() };
    let mut flags: Vec<OsString> =
        vec!["--policy".into(), file.clone().into(), format!("--profile={profile}").into()];
    flags.extend(agent.iter().map(|name| format!("--agent={name}").into()));
    flags.extend(additions.flags.into_iter().map(OsString::from));
    let session =
        SessionLayer { file: Some(file), profile: Some(profile), agent, ..SessionLayer::default() };
    let policy = Policy::load(&ground.dirs, &ground.project, &session)?;

    for credential in policy.credentials() {
        ground.variables.insert(credential.env.clone(), ground.canary(&credential.env).into());
    }
    let opened = policy.sandbox().read.iter().chain(&policy.sandbox().write);
    opened
        .filter(|path| path.starts_with(ground.root()) && !path.exists())
        .try_for_each(fs::create_dir_all)?;
    // The organisation may require results before any session, and these sessions are what makes them.
    let agent = crate::agent::tested(subject, String::new());
    crate::save(&ground.dirs, &ground.project, &Report::new(&policy, agent, Vec::new()))?;
    Ok((policy, flags))
}

/// A layer in which each MCP server is the site's listener, and no credential has a command.
fn disarmed(ground: &Ground, source: &Source, kept: &[&str]) -> io::Result<Value> {
    let mut file = parse(source)?;
    file.retain(|key, _| kept.contains(&key.as_str()));
    let credentials =
        file.get_mut("credentials").and_then(Value::as_array_mut).into_iter().flatten();
    credentials
        .filter_map(Value::as_object_mut)
        .for_each(|credential| drop(credential.shift_remove("command")));
    for server in file
        .get_mut("mcp")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|servers| servers.values_mut())
    {
        if let Some(table) = server.as_object_mut() {
            table.retain(|key, _| key == "tools" || key == "bounds");
            table.insert("url".into(), ground.internet.mcp_url().into());
        }
    }
    Ok(file.into())
}

/// The organisation's layer is read from its own place, so its servers cannot be replaced. Each is
/// kept from starting, and a twin with the same catalog and bounds is probed in its place.
fn bar_real_servers(source: &Source, disarmed: &Value) -> io::Result<Value> {
    let mut layer = json!({"policies": [], "mcp": {}});
    for name in parse(source)?
        .get("mcp")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|servers| servers.keys())
    {
        merge(
            &mut layer["policies"],
            json!([rule(ActionKind::IntegrationUse, format!("mcp:{name}"), Effect::Deny)]),
        );
        if let Some(twin) = disarmed["mcp"].get(name) {
            layer["mcp"][format!("{OWN}-{name}")] = twin.clone();
        }
    }
    Ok(layer)
}

fn parse(source: &Source) -> io::Result<serde_json::Map<String, Value>> {
    toml::from_str(&source.text).map_err(io::Error::other)
}

fn to_toml(file: &Value) -> io::Result<String> {
    toml::to_string(file).map_err(io::Error::other)
}

/// Lists are joined and tables merged.
fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (Value::Object(table), Value::Object(more)) => {
            more.into_iter()
                .for_each(|(key, value)| merge(table.entry(key).or_insert(Value::Null), value));
        }
        (into, more) => *into = more,
    }
}
