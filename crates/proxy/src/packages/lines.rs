//! Files with a setting on each line: those of npm, Yarn, pip, Go, RubyGems and conda.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use url::Url;

use super::scrub::Scrubber;

impl Scrubber<'_> {
    pub fn lines(&mut self, text: &str) -> String {
        let mut clean = String::new();
        // The indentation of a setting that was left out, and whose value may go on below it.
        let mut skipping = None;
        for line in text.lines() {
            let setting = line.trim();
            let indentation = line.len() - line.trim_start().len();
            // An old token is often kept as a comment.
            if setting.is_empty()
                || setting.starts_with(['#', ';'])
                || skipping.is_some_and(|outer| indentation > outer)
            {
                continue;
            }
            let (name, value) = split(setting);
            let kept = match name.strip_prefix("//").and_then(|name| name.rsplit_once(':')) {
                Some((registry, key)) => self.npm_login(registry, key, value),
                None if self.keeps(name, value) => {
                    self.value(line.split(" #").next().unwrap_or(line))
                }
                None => None,
            };
            skipping = kept.is_none().then_some(indentation);
            clean.extend(kept.map(|line| line + "\n"));
        }
        clean
    }

    /// A line such as `//registry.example.com/:_authToken=…`.
    fn npm_login(&mut self, registry: &str, key: &str, value: &str) -> Option<String> {
        let value = self.expanded(value);
        let mut lend = |prefix, secret: &str| {
            let servers =
                ["https", "http"].map(|scheme| Url::parse(&format!("{scheme}://{registry}")));
            servers.iter().flatten().find_map(|server| self.lend(server, prefix, secret))
        };
        let decoded = || String::from_utf8(BASE64_STANDARD.decode(&value).ok()?).ok();
        let stand_in = match key {
            "_authToken" => lend("", &value)?,
            "_auth" => BASE64_STANDARD.encode(lend("toprope:", &decoded()?)?),
            "_password" => BASE64_STANDARD.encode(lend("", &decoded()?)?),
            "username" | "email" => self.value(&value)?,
            _ => return None,
        };
        Some(format!("//{registry}:{key}={stand_in}"))
    }
}

/// Splits `name=value`, `name: value` and `name "value"`. A section or a list's item has no name.
fn split(setting: &str) -> (&str, &str) {
    let unquoted = |text| str::trim_matches(text, [' ', '\t', '"', '\'', '=', ':']);
    let (name, value) = setting.split_once(['=', ' ', '\t']).unwrap_or((setting, ""));
    if name.starts_with('[') || name.contains("://") {
        return ("", setting);
    }
    // Base64 ends with the sign that comes before a value.
    let value = value.trim_start_matches([' ', '\t', '=', ':']).trim_matches(['"', '\'']);
    (unquoted(name), value)
}
