//! The variables that pass into a sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;

use toprope_core::pattern::wildcard_matches;

use crate::layout::toolchains::FOLDER_VARIABLES;

/// The terminal, the locale, and settings of toolchains that hold no secret.
const PASSED: &str = "PATH USER LOGNAME SHELL TERM TERM_PROGRAM TERM_PROGRAM_VERSION COLORTERM COLORFGBG NO_COLOR \
    FORCE_COLOR CLICOLOR CLICOLOR_FORCE LS_COLORS LANG LANGUAGE LC_* TZ EDITOR VISUAL PAGER LESS CI SOURCE_DATE_EPOCH \
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_EDITOR GIT_PAGER EMAIL \
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH \
    CMAKE_PREFIX_PATH NIX_CFLAGS_* NIX_LDFLAGS* NIX_CC* NIX_BINTOOLS* \
    RUSTUP_TOOLCHAIN RUSTUP_AUTO_INSTALL RUSTFLAGS RUSTDOCFLAGS RUSTC_WRAPPER RUST_BACKTRACE CARGO_INCREMENTAL \
    CARGO_BUILD_* CARGO_PROFILE_* CARGO_TERM_* CARGO_NET_OFFLINE \
    NODE_ENV NODE_PATH NVM_BIN NVM_INC COREPACK_ENABLE_* PYENV_VERSION PYTHONPATH PYTHONUNBUFFERED \
    PYTHONDONTWRITEBYTECODE PIP_DISABLE_PIP_VERSION_CHECK CONDA_DEFAULT_ENV GOPATH GOFLAGS GOTOOLCHAIN CGO_ENABLED \
    RBENV_VERSION GEM_PATH ASDF_*_VERSION MISE_*_VERSION";

/// Variables that hold options. A password or a host's file may be among them, so only [`OPTIONS`] pass.
const WITH_OPTIONS: [&str; 5] =
    ["NODE_OPTIONS", "MAVEN_OPTS", "GRADLE_OPTS", "JAVA_OPTS", "JAVA_TOOL_OPTIONS"];
const OPTIONS: &str = "--max?old?space?size=* --max?semi?space?size=* --enable-source-maps --openssl-legacy-provider \
    --experimental-vm-modules --dns-result-order=* --no-warnings --no-deprecation -Xm* -Xss* -XX:+* -XX:-* -XX:Max* \
    --add-opens=* --add-exports=* -Dfile.encoding=*";

/// What a sandbox keeps of the host's variables. `more` holds names, which may have wildcards.
pub fn environment(
    host: impl IntoIterator<Item = (OsString, OsString)>,
    more: &[String],
) -> BTreeMap<OsString, OsString> {
    let is_in =
        |list: &str, word: &str| list.split(' ').any(|pattern| wildcard_matches(pattern, word));
    let kept = |(key, value): (OsString, OsString)| {
        let name = key.to_str()?;
        if is_in(PASSED, name)
            || is_in(FOLDER_VARIABLES, name)
            || more.iter().any(|pattern| wildcard_matches(pattern, name))
        {
            return Some((key, value));
        }
        let options = value.to_str().filter(|_| WITH_OPTIONS.contains(&name))?.split_whitespace();
        let options: Vec<_> = options.filter(|option| is_in(OPTIONS, option)).collect();
        (!options.is_empty()).then(|| (key, options.join(" ").into()))
    };
    let mut variables: BTreeMap<_, _> = host.into_iter().filter_map(kept).collect();
    // A cache and the tree are different mounts, so nothing can be linked between them.
    variables.entry("UV_LINK_MODE".into()).or_insert_with(|| "copy".into());
    // Or `npm test` would ask to reach a registry, only to look for a newer npm.
    variables.entry("NO_UPDATE_NOTIFIER".into()).or_insert_with(|| "1".into());
    variables.entry("npm_config_update_notifier".into()).or_insert_with(|| "false".into());
    variables.entry("VIRTUALENV_NO_PERIODIC_UPDATE".into()).or_insert_with(|| "1".into());
    variables.entry("PIP_DISABLE_PIP_VERSION_CHECK".into()).or_insert_with(|| "1".into());
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_options_only_the_harmless_pass() {
        let host = [("MAVEN_OPTS", "-Xmx4g -Dhttps.proxyPassword=x"), ("NODE_OPTIONS", "-r /x.js")];
        let inside = environment(host.map(|(name, value)| (name.into(), value.into())), &[]);
        assert_eq!(inside[&OsString::from("MAVEN_OPTS")], "-Xmx4g");
        assert!(!inside.contains_key(&OsString::from("NODE_OPTIONS")));
    }

    #[test]
    fn only_listed_variables_pass() {
        let host = [
            ("LC_ALL", "C"),
            ("AWS_SECRET_ACCESS_KEY", "x"),
            ("CARGO_REGISTRY_TOKEN", "x"),
            ("SSH_AUTH_SOCK", "/x"),
            ("PIP_INDEX_URL", "https://me:x@packages.example"),
            ("APP_MODE", "dev"),
        ];
        let inside =
            environment(host.map(|(name, value)| (name.into(), value.into())), &["APP_*".into()]);
        let added = environment([], &[]);
        let passed = inside.keys().filter(|name| !added.contains_key(*name));
        assert_eq!(Vec::from_iter(passed), ["APP_MODE", "LC_ALL"]);
    }
}
