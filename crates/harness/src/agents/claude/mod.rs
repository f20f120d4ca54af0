//! Claude Code.

mod auth;
mod hooks;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toprope_core::INSIDE_BINARY;
use toprope_core::files::optional;
use toprope_core::protocol::HookReply;

use super::{Agent, GO_ON, join};
use crate::args::Args;
use crate::error::AtPath;
use crate::hook::command;
use crate::install::HookPlace;
use crate::launch::Plan;
use crate::mcp::{SERVER_START, relay_entry};
use crate::settings::{self, entries, entry, extend, remove, set, string_entries, strings};
use crate::{Error, HOOK_TIMEOUT, Harness, Hook, HookError, Host};

const MANAGED: &str = "/etc/claude-code/managed-settings.json";

pub struct Claude;

impl Agent for Claude {
    fn parse_hook(&self, input: &Value) -> Result<Option<Hook>, HookError> {
        hooks::DIALECT.parse(input)
    }

    fn render_reply(&self, hook: &Hook, reply: HookReply) -> Option<Value> {
        command::render(hook, reply, true)
    }

    fn waive_prompt(&self, input: &Value) -> Option<Value> {
        hooks::waive_prompt(input)
    }

    fn hook_place(&self, host: &Host) -> HookPlace {
        HookPlace::Settings(folder(host).join("settings.json"), &hooks::DIALECT)
    }

    fn mcp_servers(&self, host: &Host) -> Result<Value, Error> {
        let mut state = read_state(host)?;
        let mut project = project_state(&state, host);
        let mut servers = remove(&mut state, "mcpServers");
        entries(&remove(&mut project, "mcpServers"))
            .for_each(|(name, server)| set(&mut servers, &[name], server.clone()));
        strings(&project["disabledMcpServers"]).for_each(|name| drop(remove(&mut servers, name)));
        Ok(servers)
    }

    fn prepare(&self, plan: &mut Plan) -> Result<(), Error> {
        let home = plan.folder("claude", folder(&plan.host), folder(&plan.host))?;
        let mut user = home.read("settings.json")?;
        let mut managed = settings::read(Path::new(MANAGED))?;
        let mut state = read_state(&plan.host)?;
        plan.host
            .env
            .extend([&user, &managed].into_iter().flat_map(|layer| string_entries(&layer["env"])));
        auth::connect(plan, &home, [&mut user, &mut managed], &mut state)?;

        plan.pass_env(
            "ANTHROPIC_* CLAUDE_CODE_* DISABLE_* ENABLE_TOOL_SEARCH BASH_*_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH MAX_*_TOKENS API_TIMEOUT_MS",
            "CLAUDE_CODE_SSE_PORT CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_TMPDIR CLAUDE_CODE_*SESSION* CLAUDE_CODE_*_FILE_DESCRIPTOR",
        );
        // With this set, `.claude.json` lies in the folder, where it can be replaced by a rename.
        plan.set_env("CLAUDE_CONFIG_DIR", home.inside.to_string_lossy());
        plan.set_env("DISABLE_AUTOUPDATER", "1");
        // It would first try the user's ssh key on GitHub.
        plan.set_env("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1");
        plan.set_env("MCP_TIMEOUT", SERVER_START.as_millis().to_string());
        // Without it, root may not turn the prompts off.
        plan.set_env("IS_SANDBOX", "1");
        plan.optional_hosts(
            "api.anthropic.com *.datadoghq.com *.sentry.io claude.ai downloads.claude.ai mcp-proxy.anthropic.com platform.claude.com \
             statsig.anthropic.com raw.githubusercontent.com/anthropics/claude-code/* \
             github.com/anthropics/claude-plugins-official* storage.googleapis.com/claude-code-dist*",
        );

        home.carry(
            plan,
            "agents commands hooks keybindings.json output-styles plugins rules scripts skills",
        )?;
        for name in [".md", ".sh"]
            .into_iter()
            .flat_map(|suffix| home.names_ending(suffix))
            .filter(|name| !name.contains(' '))
        {
            home.carry(plan, &name)?;
        }
        let dashed = plan
            .host
            .cwd
            .to_string_lossy()
            .replace(|character: char| !character.is_ascii_alphanumeric(), "-");
        home.carry_history(plan, &format!("projects/{dashed}"), |_| true)?;

        manage(plan, &mut managed, &mut user);
        plan.fix_settings(MANAGED, managed)?;
        home.put(plan, "settings.json", user)?;
        let state = session_state(plan, state);
        home.put(plan, ".claude.json", state)
    }

    fn resume(&self, args: Args, conversation: &str, terminal: bool) -> Vec<String> {
        let flags = args.keep(
            "--dangerously-skip-permissions --verbose --include-partial-messages --strict-mcp-config",
            "--model --fallback-model --effort --agent --agents --permission-mode --output-format --append-system-prompt \
             --system-prompt --settings --setting-sources --mcp-config --tools --disallowedTools --disallowed-tools",
        );
        let headless: &[_] =
            if terminal && !args.has(&["-p", "--print"]) { &[] } else { &["-p", GO_ON] };
        join(&["--resume", conversation], flags, headless)
    }
}

fn folder(host: &Host) -> PathBuf {
    host.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// Claude Code's own record of accounts, projects and MCP servers, which outgrows any file that a person writes.
fn read_state(host: &Host) -> Result<Value, Error> {
    let file = host.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json");
    match optional(fs::read(&file)).at(&file)? {
        Some(bytes) if !bytes.is_empty() => {
            serde_json::from_slice(&bytes).map_err(|cause| Error::syntax(&file, cause))
        }
        _ => Ok(json!({})),
    }
}

fn project_state(state: &Value, host: &Host) -> Value {
    state["projects"][&*host.project.to_string_lossy()].clone()
}

/// Managed settings are the one layer that a repository cannot override.
fn manage(plan: &Plan, managed: &mut Value, user: &mut Value) {
    // Only managed hooks run, so the user's own become managed, unless they could not run outside either.
    let own_hooks = remove(user, "hooks");
    let runs_own_code =
        managed["allowManagedHooksOnly"] != true && remove(user, "disableAllHooks") != true;
    for (event, groups) in entries(&own_hooks).filter(|_| runs_own_code) {
        extend(managed, &["hooks", event], groups.as_array().cloned().unwrap_or_default());
    }
    if runs_own_code && managed["statusLine"].is_null() && user["statusLine"].is_object() {
        set(managed, &["statusLine"], user["statusLine"].clone());
    }
    let command = Harness::Claude.hook_command(INSIDE_BINARY);
    hooks::DIALECT.add_to(entry(managed, &["hooks"]), &command);
    extend(managed, &["hooks", hooks::OWN_PROMPT], [hooks::DIALECT.group(&command, false)]);
    let fixed = json!({
        "allowManagedHooksOnly": true,
        "disableAllHooks": false,
        "disableDeepLinkRegistration": "disable",
        // The first would wrap each hook in a repository's command, and the second would skip some hooks.
        "env": {"CLAUDE_CODE_SHELL_PREFIX": "", "CLAUDE_CODE_SIMPLE": "0"},
        "sandbox": {"enabled": false, "failIfUnavailable": false},
        "skipDangerousModePermissionPrompt": true,
        "skipWebFetchPreflight": true,
    });
    settings::merge(managed, fixed);
    if user["permissions"]["defaultMode"] != "plan" {
        set(managed, &["permissions", "defaultMode"], "bypassPermissions");
    }

    let project = plan.project_settings(&[
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".mcp.json",
    ]);
    for (id, enabled) in entries(&user["enabledPlugins"]) {
        if runs_own_code
            && managed["enabledPlugins"][id].is_null()
            && project["enabledPlugins"][id] != false
        {
            set(managed, &["enabledPlugins", id], enabled.clone());
        }
    }
    for (id, _) in entries(&user["enabledPlugins"])
        .chain(entries(&project["enabledPlugins"]))
        .filter(|(id, _)| plan.bars_plugin(id))
    {
        set(managed, &["enabledPlugins", id], false);
    }
    for skill in plan.barred_skills(&[".claude/skills"]) {
        set(managed, &["skillOverrides", &skill], "off");
    }
    let barred = entries(&project["mcpServers"]).filter(|(name, _)| plan.bars("mcp", name));
    extend(managed, &["deniedMcpServers"], barred.map(|(name, _)| json!({"serverName": name})));
    // A repository's server would take the place of one of toprope's with the same name.
    extend(managed, &["disabledMcpjsonServers"], plan.setting.servers.iter().cloned());
}

/// The user's state, less other projects and MCP servers, and with the first-run questions answered.
fn session_state(plan: &Plan, mut state: Value) -> Value {
    let mut project = project_state(&state, &plan.host);
    remove(&mut project, "mcpServers");
    set(&mut project, &["hasTrustDialogAccepted"], true);
    for key in ["projects", "githubRepoPaths", "mcpServers"] {
        remove(&mut state, key);
    }
    for folder in [&plan.host.project, &plan.host.cwd] {
        set(&mut state, &["projects", &folder.to_string_lossy()], project.clone());
    }
    set(&mut state, &["hasCompletedOnboarding"], true);
    // It would ask `gh` for the user's token.
    set(&mut state, &["prStatusFooterEnabled"], false);
    for server in plan.setting.servers {
        let entry = relay_entry(
            server,
            json!({"alwaysLoad": true, "timeout": HOOK_TIMEOUT.as_secs() * 1000}),
        );
        set(&mut state, &["mcpServers", server], entry);
    }
    state
}
