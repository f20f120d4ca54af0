//! The user's package managers' settings, as a sandbox may see them: the same registries, with
//! placeholders for their logins, and with no other secret, proxy or certificate file.

mod lines;
mod maven;
mod scrub;
mod tables;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toprope_core::files::read_text;
use toprope_core::registries;

use crate::Credential;
use scrub::Scrubber;

/// Besides those that name a registry.
const VARIABLES: [&str; 8] = [
    "goprivate",
    "gonosumdb",
    "gosumdb",
    "npm_config_userconfig",
    "pip_config_file",
    "pip_trusted_host",
    "uv_insecure_host",
    "uv_native_tls",
];

#[derive(Debug, Default)]
pub struct PackageSettings {
    /// Each file's path inside, and its text.
    pub files: Vec<(PathBuf, String)>,
    pub variables: Vec<(String, String)>,
    pub logins: Vec<Credential>,
    /// The files of certificates that the settings trust.
    pub certificates: Vec<PathBuf>,
    /// How many values were left out for what looks like a token in them.
    pub withheld: usize,
}

impl PackageSettings {
    /// `registries` are the `host:port` of those whose logins may be lent.
    pub fn read(
        home: &Path,
        host_variables: impl IntoIterator<Item = (OsString, OsString)>,
        registries: &[String],
    ) -> Self {
        let as_text = |(name, value): (OsString, OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let host: Vec<_> = host_variables.into_iter().filter_map(as_text).collect();
        let mut scrubber = Scrubber { home, host: &host, registries, found: Self::default() };
        for (name, value) in &host {
            let lower = name.to_ascii_lowercase();
            if (registries::is_variable(&lower) || VARIABLES.contains(&lower.as_str()))
                && let Some(value) = scrubber.value(value)
            {
                scrubber.found.variables.push((name.clone(), value));
            }
        }
        let config =
            host.iter().find(|(name, value)| name == "XDG_CONFIG_HOME" && !value.is_empty());
        let others = [home.join(".config/mise/config.toml")];
        for path in registries::files(home).map(|(path, _)| path).into_iter().chain(others) {
            if let Ok(text) = read_text(&path) {
                let text = scrubber.file(&path, &text);
                // XDG_CONFIG_HOME is not set inside.
                let moved = config.and_then(|(_, folder)| path.strip_prefix(folder).ok());
                let inside =
                    moved.map_or_else(|| path.clone(), |rest| home.join(".config").join(rest));
                scrubber.found.files.push((inside, text));
            }
        }
        scrubber.found
    }

    /// Maven takes a proxy from nowhere but its settings.
    pub fn point_maven_at(&mut self, port: u16, home: &Path) {
        let path = home.join(".m2/settings.xml");
        let own = self.files.extract_if(.., |(other, _)| *other == path).next();
        self.files.push((path, maven::with_proxy(own.map(|(_, text)| text).as_deref(), port)));
    }
}

impl Scrubber<'_> {
    /// A file that cannot be parsed comes out empty, since its secrets cannot be told apart.
    fn file(&mut self, path: &Path, text: &str) -> String {
        match path.extension().unwrap_or(path.file_name().unwrap_or_default()).to_str() {
            Some("toml" | "config") => self.toml(path, text).unwrap_or_default(),
            Some("xml") => self.maven(text),
            _ => self.lines(text),
        }
    }
}
