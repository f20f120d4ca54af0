//! What is done to a setting's name and value, whatever its file's format.

use std::path::Path;

use percent_encoding::percent_decode_str;
use toprope_core::egress::placeholder;
use toprope_core::tokens::find_tokens;
use url::Url;

use super::PackageSettings;
use crate::target::Target;
use crate::{Credential, Source};

const SECRET_WORDS: [&str; 8] =
    ["auth", "token", "passw", "passphrase", "secret", "credential", "key", "otp"];
const CERTIFICATE_NAMES: [&str; 5] = ["cafile", "cainfo", "cert", "cafilepath", "httpscafilepath"];

pub struct Scrubber<'a> {
    pub home: &'a Path,
    pub host: &'a [(String, String)],
    pub registries: &'a [String],
    pub found: PackageSettings,
}

impl Scrubber<'_> {
    /// Whether a setting of this name may go inside. Notes a file of certificates that it names.
    pub fn keeps(&mut self, name: &str, value: &str) -> bool {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "").to_ascii_lowercase();
        if CERTIFICATE_NAMES.contains(&name.as_str()) {
            let path = Path::new(value);
            self.found.certificates.push(self.home.join(path.strip_prefix("~").unwrap_or(path)));
            return false;
        }
        let is_secret = SECRET_WORDS.iter().any(|word| name.replace("author", "").contains(word));
        let is_route = name == "ca" || name.ends_with("proxy") && name != "goproxy";
        !is_secret && !is_route && !name.contains("authorization")
    }

    /// Takes the logins out of the URLs in `text`. Gives `None` if it may still hold a secret.
    pub fn value(&mut self, text: &str) -> Option<String> {
        let clean = self.without_logins(text).filter(|clean| find_tokens(clean).is_empty());
        self.found.withheld += usize::from(clean.is_none());
        clean
    }

    fn without_logins(&mut self, text: &str) -> Option<String> {
        let ends_url = |c: char| c.is_whitespace() || "\"'<>,|".contains(c);
        let mut pieces = text.split("://");
        let mut clean = pieces.next()?.to_owned();
        for piece in pieces {
            let (url, after) = piece.split_at(piece.find(ends_url).unwrap_or(piece.len()));
            let (authority, path) = url.split_at(url.find('/').unwrap_or(url.len()));
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            let scheme = if clean.ends_with("http") { "http" } else { "https" };
            // A password with a slash or a comma in it ends the URL early, and leaves no host.
            let server = Url::parse(&format!("{scheme}://{host}/"));
            if holds_token(path) || server.is_err() && !host.is_empty() {
                return None;
            }
            clean += "://";
            if user == "git" {
                clean += "git@";
            } else if let (false, Ok(server)) = (user.is_empty(), server) {
                let pair = percent_decode_str(user).decode_utf8_lossy();
                let pair = if user.contains(':') { pair.into() } else { format!("{pair}:") };
                clean.extend(self.lend(&server, "toprope:", &pair).map(|login| login + "@"));
            }
            clean.extend([host, path, after]);
        }
        Some(clean)
    }

    /// Gives a placeholder for a registry's login, if `server` is one of the user's registries.
    pub fn lend(&mut self, server: &Url, prefix: &str, secret: &str) -> Option<String> {
        let host = Target::of_url(server)?.to_string();
        if secret.is_empty() || !self.registries.contains(&host) {
            return None;
        }
        let placeholder = placeholder(prefix);
        self.found.logins.push(Credential {
            variable: format!("login for {host}"),
            placeholder: placeholder.clone(),
            source: Source::Registry(secret.into()),
            hosts: vec![host],
        });
        Some(placeholder)
    }

    /// The host's variable, if `text` is `${NAME}` or `${env.NAME}`, and otherwise `text`.
    pub fn expanded(&self, text: &str) -> String {
        let Some(name) = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) else {
            return text.into();
        };
        let name = name.trim_start_matches("env.").trim_end_matches('?');
        let set = self.host.iter().find(|(other, _)| other == name);
        set.map(|(_, value)| value.clone()).unwrap_or_default()
    }
}

/// Some registries take a token as a part of the path, or in the query.
fn holds_token(path: &str) -> bool {
    let is_random = |part: &str| {
        let changes = part.as_bytes().windows(2).filter(|pair| kind(pair[0]) != kind(pair[1]));
        let is_hex = part.bytes().all(|byte| byte.is_ascii_hexdigit());
        part.len() >= 16 && !is_uuid(part) && (is_hex || changes.count() * 5 >= part.len() * 2)
    };
    path.contains("/t/") || path.contains('?') || path.split('/').any(is_random)
}

fn kind(byte: u8) -> (bool, bool) {
    (byte.is_ascii_digit(), byte.is_ascii_uppercase())
}

/// Azure names its feeds so.
fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}
