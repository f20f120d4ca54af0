//! OpenCode, V1 and V2. They share their files and differ in their plugins and in where they keep logins.

mod hooks;
mod providers;
mod repository;
mod store;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toprope_core::mcp::relay_command;
use toprope_core::protocol::HookReply;
use toprope_core::{INSIDE_BINARY, Mount};

use super::{Agent, GO_ON, join};
use crate::args::Args;
use crate::install::HookPlace;
use crate::launch::Plan;
use crate::settings::{self, entries, extend, remove, set};
use crate::{Error, HOOK_TIMEOUT, Harness, Hook, HookError, Host};

/// A repository's settings rank below these.
const MANAGED: &str = "/etc/opencode/opencode.json";
const PLUGIN: &str = "/etc/opencode/toprope";
const CONFIGS: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
const PROJECT_CONFIGS: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

pub struct OpenCode(pub Harness);

impl Agent for OpenCode {
    fn parse_hook(&self, input: &Value) -> Result<Option<Hook>, HookError> {
        hooks::parse(self.0, input)
    }

    fn render_reply(&self, _: &Hook, reply: HookReply) -> Option<Value> {
        hooks::render(reply)
    }

    fn hook_place(&self, host: &Host) -> HookPlace {
        let harness = self.0;
        HookPlace::Plugin(
            config_folder(host).join("plugins/toprope.js"),
            Box::new(move |program| hooks::plugin(harness, program)),
        )
    }

    fn mcp_servers(&self, host: &Host) -> Result<Value, Error> {
        Ok(servers(&user_config(host)?).clone())
    }

    fn prepare(&self, plan: &mut Plan) -> Result<(), Error> {
        if plan.args().has(&["--pure"]) {
            return Err(Error::Flag {
                flag: "--pure",
                why: "toprope's hook is a plugin",
                instead: "leave it out",
            });
        }
        let mut folder = |name: &str, variable, default: &str| {
            plan.folder(
                &format!("opencode-{name}"),
                plan.host.folder(variable, default).join("opencode"),
                plan.host.home.join(default).join("opencode"),
            )
        };
        let config = folder("config", "XDG_CONFIG_HOME", ".config")?;
        let data = folder("data", "XDG_DATA_HOME", ".local/share")?;
        let state = folder("state", "XDG_STATE_HOME", ".local/state")?;
        let cache = folder("cache", "XDG_CACHE_HOME", ".cache")?;
        config.carry(
            plan,
            "AGENTS.md agent agents cli.json command commands mode modes node_modules package.json package-lock.json plugin plugins \
             skill skills themes tool tools tui.json",
        )?;
        state.carry(plan, "kv.json model.json")?;
        cache.carry(plan, "bin models.json packages")?;
        plan.carry_shared_skills()?;

        let mut user = user_config(&plan.host)?;
        let project = plan.project_settings(&PROJECT_CONFIGS);
        let mut managed = settings::read(Path::new(MANAGED))?;
        crate::formats::lift_session_guard(&mut managed);
        let layers =
            providers::Layers { user: &mut user, project: &project, managed: &mut managed };
        providers::connect(plan, self.0, layers, &data, &cache)?;
        remove(&mut user, "mcp");
        for list in ["plugin", "plugins"] {
            user[list].as_array_mut().into_iter().for_each(|plugins| {
                plugins.retain(|plugin| !plan.bars_plugin(plugin_name(plugin)))
            });
        }
        user.as_object_mut()
            .into_iter()
            .for_each(|table| table.retain(|_, value| !value.is_null()));
        config.put(plan, "opencode.json", user)?;

        self.manage(plan, &mut managed, &project);
        plan.fix_settings(MANAGED, managed)?;
        plan.launch
            .mounts
            .push(Mount::file(format!("{PLUGIN}/index.js"), hooks::plugin(self.0, INSIDE_BINARY)));
        repository::keep_plugins_out(plan, self.0, &project)?;

        plan.pass_env("OPENCODE_DISABLE_* OPENCODE_ENABLE_* OPENCODE_EXPERIMENTAL* OPENCODE_PERMISSION OPENCODE_LOG_LEVEL", "");
        plan.set_env("OPENCODE_DISABLE_AUTOUPDATE", "1");
        plan.optional_hosts(
            "models.opencode.ai models.dev opencode.ai api.github.com/repos/anomalyco/opencode/releases*",
        );
        if self.0 == Harness::Opencode && plan.args.is_some() {
            // With a plugin configured, V1 first waits for an install that ours does not need. The plugin unsets this.
            plan.set_env("npm_config_offline", "true");
            plan.set_env("TOPROPE_SET_NPM_OFFLINE", "1");
        }
        Ok(())
    }

    fn resume(&self, args: Args, conversation: &str, terminal: bool) -> Vec<String> {
        if terminal && args.words().all(|word| word != "run") {
            join(
                &["--session", conversation],
                args.keep("--auto --standalone", "-m --model --agent"),
                &[],
            )
        } else {
            join(
                &["run", "--session", conversation],
                args.keep("--auto --standalone", "-m --model --agent --format"),
                &[GO_ON],
            )
        }
    }
}

impl OpenCode {
    fn manage(&self, plan: &Plan, managed: &mut Value, project: &Value) {
        let timeout = HOOK_TIMEOUT.as_secs() * 1000;
        let skills = plan.barred_skills(&[
            ".opencode/skill",
            ".opencode/skills",
            ".claude/skills",
            ".agents/skills",
        ]);
        let barred_servers =
            entries(servers(project)).map(|(name, _)| name).filter(|name| plan.bars("mcp", name));
        if self.0 == Harness::Opencode {
            extend(managed, &["plugin"], [format!("file://{PLUGIN}/index.js")]);
            barred_servers.for_each(|name| set(managed, &["mcp", name, "enabled"], false));
            skills.iter().for_each(|name| set(managed, &["permission", "skill", name], "deny"));
            for server in plan.setting.servers {
                set(
                    managed,
                    &["mcp", server],
                    json!({"type": "local", "command": relay_command(server), "enabled": true, "timeout": timeout}),
                );
            }
            return;
        }
        extend(managed, &["plugins"], [PLUGIN]);
        let policy = |resource: String, effect| json!({"action": "integration.use", "resource": resource, "effect": effect});
        let plugins = ["plugin", "plugins"]
            .into_iter()
            .filter_map(|list| project[list].as_array())
            .flatten()
            .map(plugin_name);
        let barred = barred_servers
            .map(|name| format!("mcp:{name}"))
            .chain(skills.iter().map(|name| format!("skill:{name}")));
        let barred = barred.chain(
            plugins.filter(|name| plan.bars_plugin(name)).map(|name| format!("plugin:{name}")),
        );
        extend(managed, &["policies"], barred.map(|resource| policy(resource, "deny")));
        // A repository's own policy must not keep toprope's plugin out.
        extend(managed, &["policies"], [policy(format!("plugin:{PLUGIN}*"), "allow")]);
        for server in plan.setting.servers {
            let entry = json!({"type": "local", "command": relay_command(server), "codemode": false, "timeout": {"startup": timeout, "catalog": timeout, "execution": timeout}});
            set(managed, &["mcp", "servers", server], entry);
        }
    }
}

fn config_folder(host: &Host) -> PathBuf {
    host.folder("XDG_CONFIG_HOME", ".config").join("opencode")
}

/// All of the user's own layers, as one.
fn user_config(host: &Host) -> Result<Value, Error> {
    let mut merged = json!({});
    let folders =
        [config_folder(host)].into_iter().chain(host.var("OPENCODE_CONFIG_DIR").map(PathBuf::from));
    let files = folders
        .flat_map(|folder| CONFIGS.map(|name| folder.join(name)))
        .chain(host.var("OPENCODE_CONFIG").map(PathBuf::from));
    for file in files {
        settings::merge(&mut merged, settings::read(&file)?);
    }
    if let Some(content) = host.var("OPENCODE_CONFIG_CONTENT") {
        settings::merge(
            &mut merged,
            settings::parse(Path::new("OPENCODE_CONFIG_CONTENT"), content)?,
        );
    }
    Ok(merged)
}

fn servers(config: &Value) -> &Value {
    config["mcp"].get("servers").unwrap_or(&config["mcp"])
}

/// A plugin is its package's name, alone or with options.
fn plugin_name(plugin: &Value) -> &str {
    [plugin, &plugin[0], &plugin["package"]].into_iter().find_map(Value::as_str).unwrap_or_default()
}
