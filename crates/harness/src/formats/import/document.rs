//! One file to import: its text, its values and whose it is.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::Value;
use toprope_core::files::read_text;
use toprope_policy::Mistake;

use super::super::FormatError;
use crate::Harness;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Claude,
    CodexConfig,
    CodexRules,
    OpenCode(Harness),
    GeminiPolicy,
    GeminiSettings,
}

impl Kind {
    pub fn harness(self) -> Harness {
        match self {
            Self::Claude => Harness::Claude,
            Self::CodexConfig | Self::CodexRules => Harness::Codex,
            Self::OpenCode(harness) => harness,
            Self::GeminiPolicy | Self::GeminiSettings => Harness::Gemini,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Json,
    Toml,
    Starlark,
}

/// JSON with comments and trailing commas, and no other liberty.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Keys that only one format has, the most telling first.
const SIGNS: [(Syntax, Kind, &str); 6] = [
    (
        Syntax::Json,
        Kind::Claude,
        "/permissions/allow /permissions/ask /permissions/deny /permissions/defaultMode \
        /permissions/additionalDirectories /sandbox/enabled /sandbox/network /sandbox/filesystem",
    ),
    (
        Syntax::Json,
        Kind::GeminiSettings,
        "/tools/allowed /tools/exclude /tools/core /tools/confirmationRequired /mcp/excluded \
        /mcp/allowed /general/defaultApprovalMode /security/auth /policyPaths",
    ),
    (
        Syntax::Json,
        Kind::OpenCode(Harness::Opencode2),
        "/permissions/0 /policies /experimental/policies /agents /providers",
    ),
    (
        Syntax::Json,
        Kind::OpenCode(Harness::Opencode),
        "/permission /agent /enabled_providers /disabled_providers /provider \
        /tools/bash /tools/edit /tools/write /tools/webfetch",
    ),
    (Syntax::Toml, Kind::GeminiPolicy, "/rule"),
    (
        Syntax::Toml,
        Kind::CodexConfig,
        "/sandbox_mode /approval_policy /default_permissions /sandbox_workspace_write \
        /model_provider /model_providers /mcp_servers /projects /rules/prefix_rules /web_search",
    ),
];

pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub value: Value,
    pub kind: Kind,
}

impl Document {
    pub fn read(path: &Path, from: Option<Harness>) -> Result<Self, FormatError> {
        let text =
            read_text(path).map_err(|cause| FormatError::Read { path: path.into(), cause })?;
        let mut document = Self {
            path: path.into(),
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
            value: Value::Null,
            kind: Kind::CodexRules,
        };
        let syntax = document.syntax();
        document.value = document.parse(syntax).map_err(|mistake| document.error(&mistake))?;
        document.kind = document.recognise(syntax, from)?;
        Ok(document)
    }

    fn syntax(&self) -> Syntax {
        let extension = self.path.extension().map(|extension| extension.to_ascii_lowercase());
        match extension.as_ref().and_then(|extension| extension.to_str()) {
            Some("json" | "jsonc") => Syntax::Json,
            Some("toml") => Syntax::Toml,
            Some("rules") => Syntax::Starlark,
            _ if self.text.trim_start().starts_with(['{', '/']) => Syntax::Json,
            _ if self.text.lines().any(|line| line.trim_start().starts_with("prefix_rule")) => {
                Syntax::Starlark
            }
            _ => Syntax::Toml,
        }
    }

    fn parse(&self, syntax: Syntax) -> Result<Value, Mistake> {
        const HELP: &str = "correct the file here; the agent cannot read it either";
        let value = match syntax {
            Syntax::Starlark => Value::Null,
            Syntax::Toml => toml::from_str(&self.text).map_err(|error| {
                Mistake::new(error.span().unwrap_or(0..0), error.message(), HELP)
            })?,
            Syntax::Json => {
                jsonc_parser::parse_to_serde_value(&self.text, &JSONC).map_err(|error| {
                    Mistake::new(
                        error.range().start..error.range().end,
                        error.kind().to_string(),
                        HELP,
                    )
                })?
            }
        };
        match value {
            Value::Null | Value::Object(_) => Ok(value),
            _ => Err(Mistake::new(
                0..1,
                "the file does not hold a table of settings",
                "import the agent's whole settings file",
            )),
        }
    }

    fn recognise(&self, syntax: Syntax, from: Option<Harness>) -> Result<Kind, FormatError> {
        let matching =
            SIGNS.iter().filter(|(its, ..)| *its == syntax).filter_map(|(_, kind, signs)| {
                Some((*kind, signs.split_whitespace().find(|sign| self.has(sign))?))
            });
        let found = matching
            .min_by_key(|(kind, _)| from.map(Harness::title) != Some(kind.harness().title()));
        let (kind, sign) = match found {
            _ if syntax == Syntax::Starlark => (Some(Kind::CodexRules), "prefix_rule"),
            Some((kind, sign)) => (Some(kind), sign.split('/').nth(1).unwrap_or_default()),
            None => (None, ""),
        };
        let Some(harness) = from.or(kind.map(Kind::harness)).or_else(|| self.named_owner()) else {
            let help = "it has none of the keys that hold an agent's rules; if it is an agent's file, say whose with --from";
            return Err(self.mistake("", "cannot tell which agent's file this is", help));
        };
        let title = harness.title();
        match (kind.map(Kind::harness).filter(|owner| owner.title() != title), harness, syntax) {
            (Some(owner), ..) => Err(self.mistake(
                sign,
                format!("this is a file of {}, not of {title}", owner.title()),
                format!("use `--from {owner}`"),
            )),
            (_, Harness::Claude, Syntax::Json) => Ok(Kind::Claude),
            (_, Harness::Codex, Syntax::Toml) => Ok(Kind::CodexConfig),
            (_, Harness::Codex, Syntax::Starlark) => Ok(Kind::CodexRules),
            (_, Harness::Opencode | Harness::Opencode2, Syntax::Json) => {
                Ok(Kind::OpenCode(kind.map_or(harness, Kind::harness).max(harness)))
            }
            (_, Harness::Gemini, Syntax::Toml) => Ok(Kind::GeminiPolicy),
            (_, Harness::Gemini, Syntax::Json) => Ok(Kind::GeminiSettings),
            _ => Err(self.mistake(
                "",
                format!("{title} has no file of this syntax"),
                "check the file, and --from",
            )),
        }
    }

    fn has(&self, sign: &str) -> bool {
        // Claude Code has this key too, for a name.
        self.value.pointer(sign).is_some_and(|value| sign != "/agent" || value.is_object())
    }

    /// The agent that the file's schema, name or folder mentions.
    fn named_owner(&self) -> Option<Harness> {
        let last_names = self.path.iter().rev().take(2).filter_map(|name| name.to_str());
        let mut clues = self.value["$schema"].as_str().into_iter().chain(last_names);
        let agents = [Harness::Claude, Harness::Codex, Harness::Opencode, Harness::Gemini];
        clues.find_map(|clue| agents.into_iter().find(|agent| clue.contains(agent.program())))
    }

    pub fn error(&self, mistake: &Mistake) -> FormatError {
        FormatError::Invalid(mistake.render(&self.path.display().to_string(), &self.text))
    }

    /// An error at the first place where `word` stands, in quotes if it ever does.
    pub fn mistake(
        &self,
        word: &str,
        cause: impl Into<String>,
        help: impl Into<String>,
    ) -> FormatError {
        let quoted = self.text.find(&format!("\"{word}\"")).map(|at| at + 1);
        let span = quoted.or_else(|| self.text.find(word)).map_or(0..0, |at| at..at + word.len());
        self.error(&Mistake::new(span, cause, help))
    }

    fn wrong_type(&self, key: &str, expected: &str) -> FormatError {
        self.mistake(key, format!("`{key}` is not {expected}"), format!("write it as {expected}"))
    }

    /// The table under `key`, or null if there is none.
    pub fn table<'a>(&self, table: &'a Value, key: &str) -> Result<&'a Value, FormatError> {
        Some(&table[key])
            .filter(|value| value.is_null() || value.is_object())
            .ok_or_else(|| self.wrong_type(key, "a table"))
    }

    pub fn list<'a>(&self, table: &'a Value, key: &str) -> Result<&'a [Value], FormatError> {
        match &table[key] {
            Value::Null => Ok(&[]),
            Value::Array(items) => Ok(items),
            _ => Err(self.wrong_type(key, "a list")),
        }
    }

    /// The strings under `key`, which may also be a single one.
    pub fn strings<'a>(&self, table: &'a Value, key: &str) -> Result<Vec<&'a str>, FormatError> {
        let items = if table[key].is_string() {
            std::slice::from_ref(&table[key])
        } else {
            self.list(table, key)?
        };
        items
            .iter()
            .map(Value::as_str)
            .collect::<Option<_>>()
            .ok_or_else(|| self.wrong_type(key, "a list of strings"))
    }

    /// What `value`, which stands under `key`, means among the `known` words.
    pub fn word<T: Copy>(
        &self,
        value: &Value,
        key: &str,
        known: &[(&str, T)],
    ) -> Result<T, FormatError> {
        let found = known
            .iter()
            .find(|(word, _)| value.as_str().is_some_and(|given| given.eq_ignore_ascii_case(word)));
        found.map(|(_, meaning)| *meaning).ok_or_else(|| {
            let words: Vec<_> = known.iter().map(|(word, _)| *word).collect();
            let cause = if value.is_null() {
                format!("`{key}` is missing")
            } else {
                format!("`{key}` cannot be {value}")
            };
            self.mistake(
                value.as_str().unwrap_or(key),
                cause,
                format!("use one of `{}`", words.join("`, `")),
            )
        })
    }
}
