//! The package registries that the user's own configuration names. None is built in.

use std::env;
use std::path::{Path, PathBuf};

use url::Url;

use crate::files::read_text;

/// Variables that hold registry URLs, in any letter case.
const VARIABLES: &[&str] = &[
    "npm_config_registry",
    "corepack_npm_registry",
    "yarn_registry",
    "yarn_npm_registry_server",
    "bun_config_registry",
    "pip_index_url",
    "pip_extra_index_url",
    "uv_index",
    "uv_index_url",
    "uv_default_index",
    "uv_extra_index_url",
    "goproxy",
];
const PIP_KEYS: &[&str] = &["index-url", "index_url"];
const NPM_KEYS: &[&str] = &["registry", "npmregistryserver"];
const CARGO_KEYS: &[&str] = &["registry", "index"];

/// Each registry as `host:port`, from this process's variables and the files under `home`.
pub fn configured(home: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in env::vars_os() {
        if is_variable(&name.to_string_lossy().to_ascii_lowercase()) {
            found.extend(hosts(&value.to_string_lossy()));
        }
    }
    for (path, keys) in files(home) {
        found.extend(read_text(&path).map(|text| in_settings(&text, keys)).unwrap_or_default());
    }
    found.sort();
    found.dedup();
    found
}

/// The registries that a project's own settings name. They are the repository's word, and open nothing.
pub fn of_project(project: &Path) -> Vec<String> {
    let files: [(_, &[_]); 5] = [
        (".npmrc", NPM_KEYS),
        (".yarnrc.yml", NPM_KEYS),
        (".cargo/config.toml", CARGO_KEYS),
        ("requirements.txt", PIP_KEYS),
        ("uv.toml", &["url"]),
    ];
    let texts = files
        .into_iter()
        .map(|(name, keys)| (project.join(name), keys))
        .filter(|(path, _)| path.is_file());
    let mut found: Vec<_> = texts
        .flat_map(|(path, keys)| in_settings(&read_text(&path).unwrap_or_default(), keys))
        .collect();
    found.sort();
    found.dedup();
    found
}

/// Whether a variable, named in lower case, holds registry URLs.
pub fn is_variable(name: &str) -> bool {
    VARIABLES.contains(&name) || name.starts_with("cargo_registries_") && name.ends_with("_index")
}

/// Each package manager's file, with the endings of its keys that name a registry.
pub fn files(home: &Path) -> [(PathBuf, &'static [&'static str]); 18] {
    let path = |variable, default: PathBuf| env::var_os(variable).map_or(default, PathBuf::from);
    let config = path("XDG_CONFIG_HOME", home.join(".config"));
    let cargo = path("CARGO_HOME", home.join(".cargo"));
    [
        (path("NPM_CONFIG_USERCONFIG", home.join(".npmrc")), NPM_KEYS),
        ("/etc/npmrc".into(), NPM_KEYS),
        ("/usr/etc/npmrc".into(), NPM_KEYS),
        ("/usr/local/etc/npmrc".into(), NPM_KEYS),
        (home.join(".yarnrc"), NPM_KEYS),
        (home.join(".yarnrc.yml"), NPM_KEYS),
        (home.join(".bunfig.toml"), NPM_KEYS),
        (config.join("pnpm/rc"), NPM_KEYS),
        (path("PIP_CONFIG_FILE", config.join("pip/pip.conf")), PIP_KEYS),
        (home.join(".pip/pip.conf"), PIP_KEYS),
        ("/etc/pip.conf".into(), PIP_KEYS),
        (config.join("uv/uv.toml"), &["url"]),
        (cargo.join("config.toml"), CARGO_KEYS),
        (cargo.join("config"), CARGO_KEYS),
        (config.join("go/env"), &["goproxy"]),
        (home.join(".gemrc"), &["sources"]),
        (home.join(".condarc"), &["channels", "channel_alias"]),
        (home.join(".m2/settings.xml"), &["url"]),
    ]
}

/// The hosts in the values of `keys`. INI, TOML, YAML and XML all put a value after its key, on
/// the same line or on those that follow, and nothing more of them is needed here.
fn in_settings(text: &str, keys: &[&str]) -> Vec<String> {
    let uncommented = text.split("<!--").map(|part| part.split_once("-->").map_or(part, |p| p.1));
    let mut wanted = false;
    let mut found = Vec::new();
    for line in uncommented.flat_map(|text| text.split(['\n', '<'])) {
        let line = line.split(" #").next().unwrap_or_default().trim();
        if line.starts_with(['#', ';']) {
            continue;
        }
        let before_url = line.split_once("://").map_or(line, |(before, _)| before);
        let before_url = before_url.trim_end_matches(|c: char| c.is_alphanumeric() || c == '+');
        let key = before_url.split(['=', '>']).next().unwrap_or_default();
        let key = key.trim_matches(|c: char| !c.is_alphanumeric()).to_ascii_lowercase();
        if !key.is_empty() {
            wanted = keys.iter().any(|ending| key.ends_with(ending));
        }
        if wanted {
            found.extend(hosts(line));
        }
    }
    found
}

fn hosts(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| c.is_whitespace() || "\"',|<>=".contains(c)).filter_map(|word| {
        let url = Url::parse(word.trim_start_matches("sparse+")).ok()?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_registries_and_no_other_host() {
        let cases: [(&str, &[&str], &[&str]); 6] = [
            (
                "; registry=https://old.test\r\nregistry = https://A.test/x/\r\n@me:registry=http://b.test:81\r\n\
                 https-proxy=http://proxy.test\r\n//c.test/:_authToken=x",
                NPM_KEYS,
                &["a.test:443", "b.test:81"],
            ),
            ("registry \"https://a.test\"\nproxy \"http://p.test\"", NPM_KEYS, &["a.test:443"]),
            (
                "[global]\nextra-index-url =\n  https://u:p@a.test/simple\n  https://b.test\nproxy = http://p.test",
                PIP_KEYS,
                &["a.test:443", "b.test:443"],
            ),
            (
                "[source.x]\nregistry = \"sparse+https://a.test/\" # https://no.test\n[http]\nproxy = 'http://p.test'",
                CARGO_KEYS,
                &["a.test:443"],
            ),
            (
                ":sources:\n- https://a.test/\n:http_proxy: http://p.test",
                &["sources"],
                &["a.test:443"],
            ),
            (
                "<settings xmlns=\"http://ns.test\">\n<!--\n<url>http://no.test</url>\n-->\n<id>a</id><url>https://a.test/m</url>",
                &["url"],
                &["a.test:443"],
            ),
        ];
        for (text, keys, expected) in cases {
            assert_eq!(in_settings(text, keys), expected, "{text}");
        }
    }
}
