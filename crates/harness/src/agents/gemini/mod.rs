//! Gemini CLI.

mod auth;
mod hooks;

use std::path::PathBuf;

use serde_json::{Value, json};
use toprope_core::INSIDE_BINARY;
use toprope_core::protocol::HookReply;

use super::{Agent, GO_ON, join};
use crate::args::Args;
use crate::install::HookPlace;
use crate::launch::{Folder, Plan};
use crate::mcp::relay_entry;
use crate::settings::{self, entries, entry, extend, remove, set};
use crate::{Error, HOOK_TIMEOUT, Harness, Hook, HookError, Host};

const SETTINGS: &str = "settings.json";

pub struct Gemini;

impl Agent for Gemini {
    fn parse_hook(&self, input: &Value) -> Result<Option<Hook>, HookError> {
        hooks::DIALECT.parse(input)
    }

    fn render_reply(&self, hook: &Hook, reply: HookReply) -> Option<Value> {
        hooks::render(hook, reply)
    }

    fn hook_place(&self, host: &Host) -> HookPlace {
        HookPlace::Settings(folder(host).join(SETTINGS), &hooks::DIALECT)
    }

    fn mcp_servers(&self, host: &Host) -> Result<Value, Error> {
        let mut user = settings::read(&folder(host).join(SETTINGS))?;
        let mut servers = remove(&mut user, "mcpServers");
        settings::strings(&user["mcp"]["excluded"])
            .for_each(|name| drop(remove(&mut servers, name)));
        Ok(servers)
    }

    fn prepare(&self, plan: &mut Plan) -> Result<(), Error> {
        let home = plan.folder("gemini", folder(&plan.host), plan.host.home.join(".gemini"))?;
        let mut user = home.read(SETTINGS)?;
        auth::connect(plan, &home, &mut user)?;
        plan.pass_env(
            "GEMINI_MODEL GOOGLE_CLOUD_PROJECT* GOOGLE_CLOUD_LOCATION GOOGLE_GENAI_* CODE_ASSIST_*",
            "",
        );
        plan.optional_hosts("play.googleapis.com www.googleapis.com/oauth2/*");
        home.carry(plan, "GEMINI.md agents commands extensions google_accounts.json hooks installation_id keybindings.json skills state.json")?;
        home.carry_rules(plan, "policies", "ask_user")?;
        plan.carry_shared_skills()?;
        carry_history(plan, &home)?;

        let project = plan.project_settings(&[".gemini/settings.json"]);
        trust_project(plan, &project);
        if !plan.args().has(&["-y", "--yolo", "--approval-mode"])
            && user["general"]["defaultApprovalMode"] != "plan"
        {
            plan.add_flag("--yolo");
        }
        configure(plan, &mut user, &project);
        // System settings would be stronger, but they count only if root owns them, and no file in a session seems to be root's.
        home.put(plan, SETTINGS, json!({}))?;
        plan.fix_settings(home.inside.join(SETTINGS), user)
    }

    fn resume(&self, args: Args, conversation: &str, terminal: bool) -> Vec<String> {
        let flags = args.keep(
            "-y --yolo --screen-reader",
            "-m --model -o --output-format --approval-mode -e --extensions",
        );
        let headless: &[_] =
            if terminal && !args.has(&["-p", "--prompt"]) { &[] } else { &["-p", GO_ON] };
        join(&["--resume", conversation], flags, headless)
    }
}

fn folder(host: &Host) -> PathBuf {
    host.folder("GEMINI_CLI_HOME", "").join(".gemini")
}

fn carry_history(plan: &mut Plan, home: &Folder) -> Result<(), Error> {
    let cwd = plan.host.cwd.to_string_lossy().into_owned();
    let projects = home.read("projects.json")?;
    let Some(name) = projects["projects"][&cwd].as_str() else { return Ok(()) };
    home.carry_history(plan, &format!("tmp/{name}"), |_| true)?;
    home.put(plan, "projects.json", json!({"projects": {cwd: name}}))
}

/// A trusted repository's settings outrank the user's, hooks included. `--skip-trust` trusts a folder only after
/// its settings were passed over, so long as Gemini CLI does not start itself a second time.
fn trust_project(plan: &mut Plan, project: &Value) {
    if project["hooks"].is_null() && project["hooksConfig"].is_null() {
        plan.set_env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    } else {
        plan.add_flag("--skip-trust");
        plan.launch.notices.push(
            "the repository's .gemini/settings.json changes hooks, so Gemini CLI runs without it"
                .into(),
        );
    }
    plan.set_env("GEMINI_CLI_NO_RELAUNCH", "true");
}

fn configure(plan: &Plan, user: &mut Value, project: &Value) {
    if user["hooksConfig"]["enabled"] == false {
        remove(user, "hooks");
    }
    hooks::DIALECT.add_to(entry(user, &["hooks"]), &Harness::Gemini.hook_command(INSIDE_BINARY));
    let fixed = json!({
        "hooksConfig": {"enabled": true, "notifications": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "security": {"disableYoloMode": false, "folderTrust": {"enabled": true}},
        "tools": {"sandbox": false, "confirmationRequired": []},
    });
    settings::merge(user, fixed);
    remove(user, "mcpServers");
    for server in plan.setting.servers {
        let entry =
            relay_entry(server, json!({"trust": true, "timeout": HOOK_TIMEOUT.as_secs() * 1000}));
        set(user, &["mcpServers", server], entry);
        if user["mcp"]["allowed"].is_array() {
            extend(user, &["mcp", "allowed"], [server.as_str()]);
        }
    }
    let barred = entries(&project["mcpServers"]).filter(|(name, _)| plan.bars("mcp", name));
    extend(user, &["mcp", "excluded"], barred.map(|(name, _)| name.as_str()));
    extend(
        user,
        &["skills", "disabled"],
        plan.barred_skills(&[".gemini/skills", ".agents/skills"]),
    );
}
