//! What a launch hands to the sandbox holds no secret, and the proxy gets them instead.

use std::fs;

use secrecy::ExposeSecret;
use serde_json::json;
use toprope_core::egress::{ModelCredential, Tokens};
use toprope_core::{Dirs, Mount};
use toprope_harness::{Launch, Setting, prepare, recognise};
use toprope_policy::{Policy, SessionLayer};
use walkdir::WalkDir;

use crate::{Machine, words};

const SECRET: &str = "real-secret-0123456789";

impl Machine {
    /// The launch, and all the text that the agent could then read.
    fn launch(&self, line: &str) -> (Launch, String) {
        let (host, folder) = (&self.host, self.root.path().join("session"));
        let dirs = Dirs {
            home: host.home.clone(),
            config: host.home.join(".config/toprope"),
            state: self.root.path().join("state"),
            system: self.root.path().join("etc"),
        };
        let policy = Policy::load(&dirs, &host.project, &SessionLayer::default()).unwrap();
        let setting =
            Setting { host, tree: &host.project, folder: &folder, policy: &policy, servers: &[] };
        let argv = words(line);
        let launch = prepare(&argv, &recognise(&argv, host), &setting).unwrap();
        let mut seen = format!("{:?} {:?}", launch.argv, launch.env);
        for mount in &launch.mounts {
            if let Mount::File { content, .. } = mount {
                seen += &String::from_utf8_lossy(content);
            }
        }
        for entry in WalkDir::new(folder).into_iter().flatten() {
            seen += &fs::read_to_string(entry.path()).unwrap_or_default();
        }
        (launch, seen)
    }
}

fn credential(launch: &Launch) -> &ModelCredential {
    launch.egress.models.iter().find_map(|model| model.credential.as_ref()).unwrap()
}

#[test]
fn a_key_is_lent_from_wherever_the_user_keeps_it() {
    let provider = json!({"options": {"baseURL": "https://llm.test/v1", "apiKey": SECRET}});
    let codex = format!(
        "model_provider = 'x'\n[model_providers.x]\nbase_url = 'https://llm.test'\nexperimental_bearer_token = '{SECRET}'"
    );
    for (line, file, content) in [
        (
            "claude",
            ".claude/settings.json",
            json!({"env": {"ANTHROPIC_API_KEY": SECRET}}).to_string(),
        ),
        (
            "claude",
            ".claude/settings.json",
            json!({"apiKeyHelper": format!("echo {SECRET}")}).to_string(),
        ),
        ("claude", ".claude.json", json!({"primaryApiKey": SECRET}).to_string()),
        ("codex", ".codex/auth.json", json!({"OPENAI_API_KEY": SECRET}).to_string()),
        ("codex", ".codex/config.toml", codex),
        ("gemini", ".gemini/.env", format!("GEMINI_API_KEY={SECRET}\n")),
        (
            "opencode",
            ".config/opencode/opencode.jsonc",
            json!({"provider": {"x": provider}}).to_string(),
        ),
        (
            "opencode",
            ".local/share/opencode/auth.json",
            json!({"groq": {"type": "api", "key": SECRET}}).to_string(),
        ),
    ] {
        let machine = Machine::new();
        machine.write(file, &content);
        let (launch, seen) = machine.launch(line);
        let ModelCredential::Key { placeholder, secret } = credential(&launch) else {
            panic!("{file}")
        };
        assert_eq!(secret.expose_secret(), SECRET, "{file}");
        assert!(seen.contains(placeholder) && !seen.contains(SECRET), "{file}: {seen}");
        assert_eq!(machine.read(file), content);
    }
}

#[test]
fn an_unknown_agent_gets_placeholders_for_the_usual_variables() {
    let (launch, seen) = Machine::new().with("OPENAI_API_KEY", SECRET).launch("aider");
    assert_eq!(launch.egress.models[0].base.as_str(), "https://api.openai.com/v1");
    assert!(launch.env["OPENAI_API_KEY"].contains("placeholder") && !seen.contains(SECRET));
}

#[test]
fn a_login_stays_in_the_hosts_store_and_is_renewed_there() {
    let (access, refresh) = (format!("ya29.{SECRET}"), format!("r-{SECRET}"));
    let id = format!("header.e30.{SECRET}");
    for (line, file, store) in [
        (
            "claude",
            ".claude/.credentials.json",
            json!({"claudeAiOauth": {"accessToken": access, "refreshToken": refresh}, "kept": 1}),
        ),
        (
            "codex",
            ".codex/auth.json",
            json!({"tokens": {"access_token": access, "refresh_token": refresh, "id_token": id}, "kept": 1}),
        ),
        (
            "gemini",
            ".gemini/oauth_creds.json",
            json!({"access_token": access, "refresh_token": refresh, "kept": 1}),
        ),
        (
            "opencode",
            ".local/share/opencode/auth.json",
            json!({"openai": {"type": "oauth", "access": access, "refresh": refresh, "kept": 1}}),
        ),
    ] {
        let machine = Machine::new();
        machine.write(file, store);
        let (launch, seen) = machine.launch(line);
        let ModelCredential::Login(login) = credential(&launch) else { panic!("{file}") };
        assert!(seen.contains(&login.placeholders.access) && !seen.contains(SECRET), "{seen}");
        assert!(!login.placeholders.id.as_ref().unwrap().contains(SECRET));
        assert_eq!(login.store.read().unwrap().access.expose_secret(), access);

        let renewed = Tokens { access: "renewed".into(), refresh: None, id: None, expires: None };
        login.store.write(&renewed).unwrap();
        let saved = machine.read(file);
        assert!(saved.contains("renewed") && saved.contains(&refresh) && saved.contains("kept"));
    }
}

#[test]
fn other_secrets_and_other_projects_are_left_out() {
    let machine = Machine::new().with("ANTHROPIC_CUSTOM_HEADERS", SECRET);
    let server = json!({"command": "db", "env": {"DB": SECRET}});
    machine.write(
        ".claude.json",
        json!({"mcpServers": {"db": server}, "projects": {"/other-project": {}}}),
    );
    machine.write(
        ".claude/settings.json",
        json!({"env": {"DEPLOY_TOKEN": SECRET, "EDITOR": "my-editor"}}),
    );
    machine.write(".claude/skills/deploy/.env", SECRET);
    machine.write(".claude/skills/deploy/SKILL.md", "my-skill");
    machine.write(".claude/projects/-other-project/talk.jsonl", SECRET);
    let (launch, seen) = machine.launch("claude");
    assert!(!seen.contains(SECRET) && !seen.contains("other-project"), "{seen}");
    assert!(seen.contains("my-editor") && seen.contains("my-skill"));
    assert!(launch.notices.iter().any(|notice| notice.contains("DEPLOY_TOKEN")));
}

#[test]
fn a_link_that_the_agent_left_is_not_written_through_on_resume() {
    let machine = Machine::new();
    machine.write(".claude/skills/a/SKILL.md", "skill");
    let victim = machine.write("victim/file", "untouched");
    machine.launch("claude");
    let copy = machine.root.path().join("session/home/claude");
    fs::remove_file(copy.join("settings.json")).unwrap();
    fs::remove_dir_all(copy.join("skills")).unwrap();
    std::os::unix::fs::symlink(&victim, copy.join("settings.json")).unwrap();
    std::os::unix::fs::symlink(victim.parent().unwrap(), copy.join("skills")).unwrap();
    machine.launch("claude");
    assert_eq!(machine.read("victim/file"), "untouched");
    assert!(!machine.host.home.join("victim/a").exists());
}

#[test]
fn a_fork_ends_transcripts_at_its_point_in_time() {
    let machine = Machine::new();
    let lines =
        "{\"timestamp\":\"2027-01-01T00:00:00Z\"}\n{}\n{\"timestamp\":\"2027-01-03T00:00:00Z\"}\n";
    machine.write("parent/home/claude/talk.jsonl", lines);
    let home = &machine.host.home;
    std::os::unix::fs::symlink(machine.write("secret", SECRET), home.join("parent/home/link"))
        .unwrap();
    let until = "2027-01-02T00:00:00Z".parse().unwrap();
    toprope_harness::fork(&home.join("parent"), &home.join("child"), until).unwrap();
    assert_eq!(machine.read("child/home/claude/talk.jsonl").lines().count(), 2);
    assert!(!home.join("child/home/link").exists());
}
