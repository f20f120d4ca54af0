//! Small files that tools need inside: copies of the user's settings, less their secrets.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use toprope_core::Mount;
use toprope_core::files::read_text;
use toprope_core::tokens::find_tokens;

use super::Spec;
use crate::wire::Layout;

/// From the home folder.
const FILES: &str = ".npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml \
    .config/go/env .config/mise/config.toml .tool-versions .m2/settings.xml .gemrc .condarc .inputrc";

const SECRET_WORDS: [&str; 7] =
    ["auth", "token", "password", "passphrase", "secret", "credential", "key"];

pub(super) fn add(spec: &Spec, layout: &mut Layout) {
    let cargo = spec.variable("CARGO_HOME").map_or_else(|| spec.home.join(".cargo"), PathBuf::from);
    let files = FILES.split(' ').map(|file| spec.home.join(file));
    let system = ["/etc/pip.conf", "/etc/npmrc"].map(PathBuf::from);
    for file in files.chain(["config.toml", "config"].map(|name| cargo.join(name))).chain(system) {
        if let Ok(text) = read_text(&file) {
            let clean = without_secrets(&text);
            if !(layout.shows(&file) && clean == text) {
                layout.mounts.push(Mount::file(file, clean));
            }
        }
    }
    // `/etc/profile` resets PATH in the login shells that agents start.
    if let Some(path) = spec.variable("PATH") {
        let quoted =
            path.as_bytes().split(|byte| *byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]);
        layout.mounts.push(Mount::file(
            spec.home.join(".profile"),
            [b"export PATH='", &*quoted, b"'\n"].concat(),
        ));
    }
    layout.mounts.extend(passwd_with_user(spec));
}

/// An account from a directory service cannot be looked up inside, and ssh, git and PostgreSQL need it.
fn passwd_with_user(spec: &Spec) -> Option<Mount> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let passwd = fs::read_to_string("/etc/passwd").ok()?;
    if passwd.lines().any(|line| line.split(':').nth(2) == Some(&user.to_string())) {
        return None;
    }
    let entry = format!("{}:x:{user}:{group}::{}:/bin/sh", crate::user_name(), spec.home.display());
    Some(Mount::file("/etc/passwd", format!("{}\n{entry}\n", passwd.trim_end())))
}

fn without_secrets(text: &str) -> String {
    let text = ["servers", "proxies"]
        .iter()
        .fold(text.to_owned(), |text, element| without_element(&text, element));
    let names_secret = |line: &str| {
        let name =
            line.split_once('=').or_else(|| line.split_once(": ")).map_or(line, |(name, _)| name);
        let name = name.to_ascii_lowercase();
        !name.trim_start().starts_with('[') && SECRET_WORDS.iter().any(|word| name.contains(word))
    };
    let kept = text
        .split_inclusive('\n')
        .filter(|line| !names_secret(line) && find_tokens(line).is_empty());
    kept.map(without_user_info).collect()
}

fn without_element(xml: &str, name: &str) -> String {
    let before = xml.split_once(&format!("<{name}>"));
    let after = xml.rsplit_once(&format!("</{name}>"));
    before
        .zip(after)
        .map_or_else(|| xml.into(), |((before, _), (_, after))| format!("{before}{after}"))
}

fn without_user_info(line: &str) -> String {
    let mut parts = line.split("://");
    let first = parts.next();
    let rest = parts.map(|url| {
        let authority = url.split(['/', ' ', '"', '\'']).next().unwrap_or_default();
        authority.rfind('@').map_or(url, |at| &url[at + 1..])
    });
    first.into_iter().chain(rest).collect::<Vec<_>>().join("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_their_registries_and_lose_their_secrets() {
        for (written, kept) in [
            (
                "registry=https://r.example/\r\n//r.example/:_authToken=abc\r\n",
                "registry=https://r.example/\r\n",
            ),
            (
                "[global]\nindex-url = https://me:p@ss@r.example/a@b\n",
                "[global]\nindex-url = https://r.example/a@b\n",
            ),
            ("npmAuthToken: abc\nnodeLinker: pnp\n", "nodeLinker: pnp\n"),
            (
                "<a><servers>\n<password>\nabc\n</password>\n</servers><mirrors/></a>",
                "<a><mirrors/></a>",
            ),
        ] {
            assert_eq!(without_secrets(written), kept);
        }
    }
}
