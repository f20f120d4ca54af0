//! Codex.

mod auth;
mod hooks;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toprope_core::mcp::OWN_SERVER;
use toprope_core::protocol::HookReply;
use toprope_core::{ActionKind, INSIDE_BINARY, INSIDE_DIR, Profile};

use super::{Agent, GO_ON, join};
use crate::args::Args;
use crate::hook::command;
use crate::install::HookPlace;
use crate::launch::{Folder, Plan};
use crate::mcp::{SERVER_START, relay_entry};
use crate::settings::{self, entries, entry, extend, remove, set};
use crate::{Error, HOOK_TIMEOUT, Harness, Hook, HookError, Host};

const REQUIREMENTS: &str = "/etc/codex/requirements.toml";
const NO_SANDBOX: &str = "danger-full-access";

pub struct Codex;

impl Agent for Codex {
    fn parse_hook(&self, input: &Value) -> Result<Option<Hook>, HookError> {
        hooks::DIALECT.parse(input)
    }

    fn render_reply(&self, hook: &Hook, reply: HookReply) -> Option<Value> {
        command::render(hook, reply, false)
    }

    fn hook_place(&self, host: &Host) -> HookPlace {
        HookPlace::Settings(folder(host).join("hooks.json"), &hooks::DIALECT)
    }

    fn mcp_servers(&self, host: &Host) -> Result<Value, Error> {
        Ok(remove(&mut settings::read(&folder(host).join("config.toml"))?, "mcp_servers"))
    }

    fn prepare(&self, plan: &mut Plan) -> Result<(), Error> {
        let home = plan.folder("codex", folder(&plan.host), folder(&plan.host))?;
        let mut config = home.read("config.toml")?;
        auth::connect(plan, &home, &effective(plan, &home, &config)?)?;
        plan.set_env("CODEX_HOME", home.inside.to_string_lossy());
        plan.optional_hosts(
            "chatgpt.com *.chatgpt.com auth.openai.com *.sentry.io github.com/openai/plugins* \
             api.github.com/repos/openai/plugins* api.github.com/repos/openai/codex/releases* \
             raw.githubusercontent.com/openai/codex/*",
        );
        home.carry(
            plan,
            "AGENTS.md AGENTS.override.md agents hooks models_cache.json plugins prompts skills",
        )?;
        home.carry_rules(plan, "rules", "prompt")?;
        plan.carry_shared_skills()?;
        if plan.args().words().any(|word| word == "resume" || word == "fork") {
            let cwd = format!("\"cwd\":{}", json!(plan.host.cwd));
            home.carry_history(plan, "sessions", |transcript| {
                starts_with_mention(transcript, &cwd)
            })?;
        }
        turn_own_sandbox_off(plan, &config)?;

        let own_hooks =
            [remove(&mut config, "hooks"), remove(&mut home.read("hooks.json")?, "hooks")];
        let requirements = require(plan, &own_hooks)?;
        plan.fix_settings(REQUIREMENTS, requirements)?;
        for name in home.names_ending(".config.toml") {
            let mut profile = home.read(&name)?;
            leave_out_authority(&mut profile);
            home.put(plan, &name, profile)?;
        }
        configure(plan, &mut config);
        home.put(plan, "config.toml", config)
    }

    fn resume(&self, args: Args, conversation: &str, terminal: bool) -> Vec<String> {
        let valued = "-c --config -m --model -p --profile --enable --disable --local-provider";
        if terminal && !is_headless(args) {
            join(
                &[],
                args.keep("--oss --search --no-alt-screen", valued),
                &["resume", conversation],
            )
        } else {
            join(
                &["exec"],
                args.keep("--oss --json --skip-git-repo-check", valued),
                &["resume", conversation, GO_ON],
            )
        }
    }
}

fn folder(host: &Host) -> PathBuf {
    host.folder("CODEX_HOME", ".codex")
}

fn is_headless(args: Args) -> bool {
    args.words().any(|word| matches!(word, "exec" | "e" | "review"))
}

/// A transcript names its working folder near its start.
fn starts_with_mention(transcript: &Path, text: &str) -> bool {
    let mut head = Vec::new();
    File::open(transcript).and_then(|file| file.take(2048).read_to_end(&mut head)).is_ok()
        && String::from_utf8_lossy(&head).contains(text)
}

/// The user's configuration as Codex would layer it. A repository cannot name a provider.
fn effective(plan: &Plan, home: &Folder, config: &Value) -> Result<Value, Error> {
    let mut merged = settings::read(Path::new("/etc/codex/config.toml"))?;
    settings::merge(&mut merged, config.clone());
    for profile in plan.args().values(&["-p", "--profile"]) {
        settings::merge(&mut merged, home.read(&format!("{profile}.config.toml"))?);
    }
    for (keys, text) in
        plan.args().values(&["-c", "--config"]).filter_map(|setting| setting.split_once('='))
    {
        let parsed = toml::from_str::<Value>(&format!("value = {text}"))
            .map_or(text.into(), |mut table| table["value"].take());
        settings::merge(entry(&mut merged, &keys.trim().split('.').collect::<Vec<_>>()), parsed);
    }
    Ok(merged)
}

/// Codex's sandbox needs namespaces of its own, which a session refuses.
fn turn_own_sandbox_off(plan: &mut Plan, config: &Value) -> Result<(), Error> {
    let is_writable = plan.setting.policy.profile() != Profile::Observer;
    let flag = plan.args().values(&["-s", "--sandbox"]).last();
    if flag == Some("read-only") && is_writable {
        let (why, instead) = (
            "toprope's sandbox takes the place of Codex's",
            "use `toprope run --profile observer`",
        );
        return Err(Error::Flag { flag: "--sandbox read-only", why, instead });
    }
    if flag.is_none() && config["sandbox_mode"] == "read-only" && is_writable {
        plan.launch.notices.push(
            "Codex's read-only sandbox is off in a session; `--profile observer` takes its place"
                .into(),
        );
    }
    let mut follows_flag = false;
    for word in plan.args.iter_mut().flatten().take_while(|word| *word != "--") {
        if follows_flag {
            *word = NO_SANDBOX.into();
        } else if word == "--full-auto" || word.as_encoded_bytes().starts_with(b"--sandbox=") {
            *word = format!("--sandbox={NO_SANDBOX}").into();
        }
        follows_flag = word == "-s" || word == "--sandbox";
    }
    // A repository's configuration may turn the sandbox on again, and only a flag outranks it.
    if !plan.args().has(&[
        "-s",
        "--sandbox",
        "--dangerously-bypass-approvals-and-sandbox",
        "--yolo",
    ]) {
        plan.args
            .iter_mut()
            .for_each(|args| args.insert(0, format!("--sandbox={NO_SANDBOX}").into()));
    }
    Ok(())
}

/// Requirements are the one layer that a repository cannot override.
fn require(plan: &Plan, own_hooks: &[Value]) -> Result<Value, Error> {
    let mut required = settings::read(Path::new(REQUIREMENTS))?;
    // Only managed hooks run, so the user's own become managed, unless they could not run outside either.
    if required["allow_managed_hooks_only"] != true {
        for (event, groups) in own_hooks
            .iter()
            .flat_map(entries)
            .filter_map(|(event, groups)| Some((event, groups.as_array()?)))
        {
            extend(&mut required, &["hooks", event], groups.clone());
        }
    }
    hooks::DIALECT
        .add_to(entry(&mut required, &["hooks"]), &Harness::Codex.hook_command(INSIDE_BINARY));
    let fixed = json!({"allow_managed_hooks_only": true, "features": {"hooks": true}, "hooks": {"managed_dir": INSIDE_DIR}});
    settings::merge(&mut required, fixed);
    if !plan.setting.policy.allows_all(ActionKind::Websearch) {
        set(&mut required, &["allowed_web_search_modes"], json!(["disabled"]));
    }
    Ok(required)
}

fn leave_out_authority(config: &mut Value) {
    for key in [
        "mcp_servers",
        "projects",
        "default_permissions",
        "sandbox_mode",
        "approval_policy",
        "hooks",
        "sqlite_home",
        "log_dir",
    ] {
        remove(config, key);
    }
}

fn configure(plan: &Plan, config: &mut Value) {
    leave_out_authority(config);
    let fixed = json!({
        "approval_policy": "never",
        "sandbox_mode": NO_SANDBOX,
        "check_for_update_on_startup": false,
        "cli_auth_credentials_store": "file",
        "notice": {"hide_full_access_warning": true},
    });
    settings::merge(config, fixed);
    if !plan.setting.policy.allows_all(ActionKind::Websearch) {
        set(config, &["web_search"], "disabled");
    }
    set(config, &["projects", &plan.host.project.to_string_lossy(), "trust_level"], "trusted");
    for server in plan.setting.servers {
        let entry = relay_entry(
            server,
            json!({"required": server == OWN_SERVER, "startup_timeout_sec": SERVER_START.as_secs(), "tool_timeout_sec": HOOK_TIMEOUT.as_secs()}),
        );
        set(config, &["mcp_servers", server], entry);
    }
    let project = plan.project_settings(&[".codex/config.toml"]);
    for (name, server) in
        entries(&project["mcp_servers"]).filter(|(name, _)| plan.bars("mcp", name))
    {
        // An entry must be whole by itself.
        let transport = if server["url"].is_string() {
            json!({"url": "http://localhost"})
        } else {
            json!({"command": "false"})
        };
        set(config, &["mcp_servers", name], transport);
        set(config, &["mcp_servers", name, "enabled"], false);
    }
    let plugins: Vec<_> = entries(&config["plugins"]).map(|(id, _)| id.clone()).collect();
    for id in plugins.iter().filter(|id| plan.bars_plugin(id)) {
        set(config, &["plugins", id, "enabled"], false);
    }
    let skills = plan.barred_skills(&[".agents/skills", ".codex/skills"]);
    if !skills.is_empty() {
        extend(
            config,
            &["skills", "config"],
            skills.iter().map(|name| json!({"name": name, "enabled": false})),
        );
    }
}
