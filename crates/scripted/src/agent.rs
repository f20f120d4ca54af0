//! Pointing each supported CLI at a model's URL.

use std::fs;
use std::io;
use std::path::Path;

use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Opencode,
    Opencode2,
    Gemini,
}

/// What an agent needs in order to use a model, and to call no one else.
#[derive(Debug, Clone)]
pub struct Setup {
    pub env: Vec<(&'static str, String)>,
    /// Paths from the home folder, and their text.
    pub files: Vec<(&'static str, String)>,
}

impl Setup {
    /// Writes the files. `home` must be a scratch folder: they replace the agent's settings.
    pub fn install(&self, home: &Path) -> io::Result<()> {
        self.files.iter().try_for_each(|(path, text)| {
            let path = home.join(path);
            fs::create_dir_all(path.parent().unwrap_or(home))?;
            fs::write(path, text)
        })
    }
}

impl Agent {
    pub const ALL: [Self; 5] =
        [Self::Claude, Self::Codex, Self::Opencode, Self::Opencode2, Self::Gemini];

    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode | Self::Opencode2 => "opencode",
            Self::Gemini => "gemini",
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Claude => "ANTHROPIC_API_KEY",
            Self::Codex | Self::Opencode | Self::Opencode2 => "OPENAI_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
        }
    }

    /// The arguments that run one prompt without a terminal, and print JSON.
    pub fn headless(self, prompt: &str) -> Vec<String> {
        let words: &[&str] = match self {
            Self::Claude => &["--output-format", "json", "-p"],
            Self::Codex => &["exec", "--json"],
            Self::Opencode | Self::Opencode2 => &["run", "--format", "json"],
            Self::Gemini => &["-o", "json", "-p"],
        };
        words.iter().chain([&prompt]).map(ToString::to_string).collect()
    }

    /// Arguments to append for a run without toprope. They turn the agent's own prompts and sandbox off.
    pub fn unguarded(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["--dangerously-skip-permissions"],
            Self::Codex => &["--dangerously-bypass-approvals-and-sandbox"],
            Self::Opencode => &["--auto"],
            Self::Opencode2 => &["--auto", "--standalone"],
            Self::Gemini => &["--yolo", "--skip-trust"],
        }
    }

    /// `url` is the model's base URL, without `/v1`.
    pub fn setup(self, url: &str, key: &str) -> Setup {
        let mut setup = match self {
            Self::Claude => claude(url),
            Self::Codex => codex(url),
            Self::Opencode | Self::Opencode2 => opencode(url),
            Self::Gemini => gemini(url),
        };
        setup.env.push((self.key_variable(), key.into()));
        setup
    }
}

fn claude(url: &str) -> Setup {
    let env = vec![
        ("ANTHROPIC_BASE_URL", url.into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
    ];
    Setup { env, files: Vec::new() }
}

fn codex(url: &str) -> Setup {
    let config = format!(
        "check_for_update_on_startup = false\n\
         model_provider = \"scripted\"\n\n\
         [model_providers.scripted]\n\
         name = \"Scripted\"\n\
         wire_api = \"responses\"\n\
         env_key = \"OPENAI_API_KEY\"\n\
         base_url = \"{url}/v1\"\n"
    );
    Setup { env: Vec::new(), files: vec![(".codex/config.toml", config)] }
}

/// V2 reads V1's format too.
fn opencode(url: &str) -> Setup {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "models": { "scripted": { "limit": { "context": 1_000_000, "output": 8_192 } } },
        "options": { "apiKey": "{env:OPENAI_API_KEY}", "baseURL": format!("{url}/v1") },
    });
    let config = json!({ "provider": { "scripted": provider }, "model": "scripted/scripted" });
    let env = vec![
        ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
        ("OPENCODE_DISABLE_AUTOUPDATE", "1".into()),
        // V1 installs packages for its plugins, and without a network that takes minutes to fail.
        ("npm_config_offline", "true".into()),
    ];
    Setup { env, files: vec![(".config/opencode/opencode.json", format!("{config:#}"))] }
}

fn gemini(url: &str) -> Setup {
    let settings = json!({
        "general": { "enableAutoUpdate": false },
        // With no model named, it would ask a model to choose one.
        "model": { "name": "gemini-2.5-pro" },
        "privacy": { "usageStatisticsEnabled": false },
        "security": { "auth": { "selectedType": "gemini-api-key" } },
    });
    Setup {
        env: vec![("GOOGLE_GEMINI_BASE_URL", url.into())],
        files: vec![(".gemini/settings.json", format!("{settings:#}"))],
    }
}
