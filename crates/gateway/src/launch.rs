//! Where a server runs, and with what: its variables filled in, and its secrets kept from the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use toprope_core::mcp::McpServer;
use toprope_core::pattern::normalize;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
/// A shorter value is more likely a word than a secret, and hiding it would garble replies.
const SHORTEST_SECRET: usize = 8;

/// The user's machine.
pub struct Surroundings<'a> {
    pub project: &'a Path,
    pub variables: &'a BTreeMap<String, String>,
    /// Where a server on the host starts. Never the project, in which `npx` would find the agent's code.
    pub host_folder: &'a Path,
    /// Takes a name and its value.
    pub is_secret: fn(&str, &str) -> bool,
}

pub struct Launch {
    pub(crate) place: Place,
    pub(crate) patience: Duration,
    pub(crate) secrets: Secrets,
}

pub(crate) enum Place {
    Process(Program),
    Web { url: String, headers: Vec<(String, String)> },
}

pub(crate) struct Program {
    pub argv: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// `None` for a server in the sandbox.
    pub host_folder: Option<PathBuf>,
}

impl Launch {
    /// An error completes the sentence "the MCP server NAME …".
    pub fn plan(server: &McpServer, around: &Surroundings) -> Result<Self, String> {
        let fill = |text: &String| expand(text, around.variables);
        let fill_table = |table: &BTreeMap<String, String>| -> Result<Vec<_>, String> {
            table.iter().map(|(name, value)| Ok((name.clone(), fill(value)?))).collect()
        };
        let (headers, variables) = (fill_table(&server.headers)?, fill_table(&server.env)?);
        let own = headers.iter().chain(&variables).map(|(name, value)| (name, value));
        let secrets = Secrets::among(own.chain(around.variables), around.is_secret);
        let place = if let Some(url) = &server.url {
            Place::Web { url: fill(url)?, headers }
        } else {
            let argv: Vec<_> =
                server.command.iter().flatten().map(fill).collect::<Result<_, _>>()?;
            let words = || argv.iter().chain(variables.iter().map(|(_, value)| value));
            let inside = server
                .sandbox
                .unwrap_or_else(|| words().any(|word| names_project(word, around.project)));
            let is_secret_word = |pair: &[String]| {
                let (name, value) = pair[1].split_once('=').unwrap_or((&pair[0], &pair[1]));
                (around.is_secret)(if name.starts_with('-') { name } else { "" }, value)
            };
            if inside
                && (words().any(|word| secrets.hide(word) != *word)
                    || argv.windows(2).any(is_secret_word))
            {
                return Err("runs in the sandbox, where no secret may go, but its `command` or `env` holds one; \
                            bind that under `[[credentials]]` instead, or set `sandbox = false`"
                    .into());
            }
            Place::Process(Program {
                argv,
                variables,
                host_folder: (!inside).then(|| around.host_folder.into()),
            })
        };
        let patience = server
            .timeout_seconds
            .map_or(DEFAULT_PATIENCE, |seconds| Duration::from_secs(seconds.get().into()));
        Ok(Self { place, patience, secrets })
    }

    /// The program, and the script after it, that the sandbox must show for a server that runs there.
    pub fn programs_inside(&self) -> Vec<PathBuf> {
        let Place::Process(Program { argv, host_folder: None, .. }) = &self.place else {
            return Vec::new();
        };
        argv.iter().take(2).map(PathBuf::from).filter(|path| path.is_absolute()).collect()
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`.
fn expand(text: &str, variables: &BTreeMap<String, String>) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((head, tail)) = rest.split_once("${")
        && let Some((reference, after)) = tail.split_once('}')
    {
        let value = match reference.split_once(":-") {
            Some((name, default)) => variables
                .get(name)
                .filter(|value| !value.is_empty())
                .map_or(default, String::as_str),
            None => variables
                .get(reference)
                .ok_or_else(|| format!("needs the variable `{reference}`, which is not set"))?,
        };
        filled.extend([head, value]);
        rest = after;
    }
    Ok(filled + rest)
}

/// Whether a word is a path into the project, or to a folder that holds it.
fn names_project(word: &str, project: &Path) -> bool {
    let value = word.strip_prefix('-').and_then(|option| option.split_once('='));
    let word = value.map_or(word, |(_, value)| value);
    let path = normalize(&project.join(word.strip_prefix("file://").unwrap_or(word)));
    let real = path.canonicalize();
    if word.starts_with(['/', '.']) || word.starts_with("file://") {
        let path = real.unwrap_or(path);
        return path.starts_with(project) || project.starts_with(path);
    }
    // A bare word such as `mcp` or `server` is a verb more often than the project's folder of that name.
    real.is_ok() && word.contains(['/', '.'])
}

/// Values that a server was given and must not repeat to the agent.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    fn among<'a>(
        named: impl Iterator<Item = (&'a String, &'a String)>,
        is_secret: fn(&str, &str) -> bool,
    ) -> Self {
        let secret =
            named.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value.as_str());
        // `Bearer TOKEN` may come back as the token alone.
        let forms = secret.flat_map(|value| [value, value.rsplit(' ').next().unwrap_or(value)]);
        let mut values: Vec<_> =
            forms.filter(|value| value.len() >= SHORTEST_SECRET).map(String::from).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    pub fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.0.iter().any(|secret| text.contains(secret)) => {
                *text = self.hide(text)
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(words: &[&str]) -> Result<Program, String> {
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap();
        let variables = [("API_TOKEN", "0123456789"), ("ROOT", project.to_str().unwrap())];
        let around = Surroundings {
            project: &project,
            variables: &variables.map(|(name, value)| (name.into(), value.into())).into(),
            host_folder: Path::new("/host"),
            is_secret: |name, _| name.to_lowercase().contains("token"),
        };
        let server =
            McpServer::stdio(words.iter().map(|word| word.to_string()).collect(), BTreeMap::new());
        match Launch::plan(&server, &around)?.place {
            Place::Process(program) => Ok(program),
            Place::Web { .. } => unreachable!(),
        }
    }

    #[test]
    fn a_server_that_names_the_project_runs_inside() {
        for word in [
            ".",
            "..",
            "/",
            "${ROOT}/new",
            "--root=${ROOT}",
            "file://${ROOT}",
            "src/lib.rs",
            "Cargo.toml",
        ] {
            assert_eq!(plan(&["server", word]).unwrap().host_folder, None, "{word}");
        }
        for word in ["", "src", "@scope/server", "/usr/share", "${UNSET:-plain}", "${API_TOKEN}"] {
            let program = plan(&["server", word]).unwrap();
            assert!(program.host_folder.is_some(), "{word}");
        }
    }

    #[test]
    fn no_secret_goes_inside_and_no_variable_is_guessed() {
        for secret in [&["${API_TOKEN}"][..], &["--token", "abcdefghij"], &["--token=abcdefghij"]] {
            assert!(
                plan(&[&["server", "."], secret].concat())
                    .err()
                    .unwrap()
                    .contains("no secret may go")
            );
        }
        assert_eq!(
            plan(&["${UNSET}"]).err().unwrap(),
            "needs the variable `UNSET`, which is not set"
        );
    }
}
