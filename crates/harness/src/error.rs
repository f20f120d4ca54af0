//! Why an agent cannot be set up.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}\nhelp: check the file, its permissions and the free space", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}\nhelp: correct the file; the agent reads it too", path.display())]
    Syntax { path: PathBuf, cause: String },
    #[error(
        "`{url}` is not the URL of a model API\nhelp: give it as https://host/path, with no user name or password"
    )]
    Url { url: String },
    #[error(
        "`apiKeyHelper` in Claude Code's settings gave no key: {0}\nhelp: run it by hand to see why"
    )]
    KeyHelper(String),
    #[error("`{flag}` cannot work in a session: {why}\nhelp: {instead}")]
    Flag { flag: &'static str, why: &'static str, instead: &'static str },
    #[error(
        "{agent} uses the provider `{provider}`, which is denied by {rule}\nhelp: set the agent up for a provider that the policy allows"
    )]
    ProviderDenied { agent: &'static str, provider: String, rule: String },
    #[error(
        "the repository's settings make OpenCode load the plugin `{0}`, which could turn toprope's hook off\nhelp: if you \
         trust it, add {{ action = \"integration.use\", resource = \"plugin:{0}\", effect = \"allow\" }} to `policies` in your own policy"
    )]
    Plugin(String),
    #[error("{} exists and is not toprope's\nhelp: move it away and try again", .0.display())]
    Occupied(PathBuf),
}

impl Error {
    pub(crate) fn syntax(path: &Path, cause: impl ToString) -> Self {
        Self::Syntax { path: path.into(), cause: cause.to_string().trim_end().into() }
    }
}

pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File { path: path.into(), cause: cause.into() })
    }
}
