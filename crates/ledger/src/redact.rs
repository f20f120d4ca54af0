//! Taking secrets out of text, before it is stored or sent anywhere.

use std::ops::Range;

use toprope_core::tokens::find_tokens;

use crate::Ledger;

const MARK: &str = "[redacted]";
/// Replacing anything shorter would garble ordinary words.
const SHORTEST_SECRET: usize = 6;
/// A command may give a new token at each use. The oldest are forgotten.
const MOST_SECRETS: usize = 256;
/// How the names of variables, options, headers and keys that hold a secret end.
const SECRET_ENDINGS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "_pass",
    "_pwd",
    "apikey",
    "_key",
    "-key",
    "_auth",
    "credential",
    "signature",
    "authorization",
    "cookie",
];

impl Ledger {
    /// Keeps a value that is known to be secret out of all that is recorded from now on.
    pub fn register_secret(&self, value: &str) {
        let value = value.trim();
        let mut secrets = self.secrets.write();
        if value.len() >= SHORTEST_SECRET && !secrets.iter().any(|known| known == value) {
            secrets.truncate(MOST_SECRETS - 1);
            secrets.insert(0, value.to_owned());
        }
    }

    /// `text` with `[redacted]` in place of each secret.
    pub fn redact(&self, text: &str) -> String {
        redact(text, &self.secrets.read())
    }

    /// As [`Self::redact`], where an option and its value are separate words.
    pub(crate) fn redact_words(&self, words: &[String]) -> Vec<String> {
        let before = std::iter::once("").chain(words.iter().map(String::as_str));
        let redacted = |(before, word): (&str, &String)| match is_secret_option(before) {
            true => MARK.to_owned(),
            false => self.redact(word),
        };
        before.zip(words).map(redacted).collect()
    }
}

fn redact(text: &str, known: &[String]) -> String {
    let mut spans: Vec<_> = find_tokens(text).into_iter().map(|token| token.span).collect();
    for secret in known {
        spans.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
    }
    spans.extend(text.match_indices("://").filter_map(|(at, _)| userinfo(text, at)));
    spans.extend(named_values(text));
    spans.sort_by_key(|span| span.start);

    let mut kept = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans.into_iter().filter(|span| !span.is_empty()) {
        if span.start >= done {
            kept.push_str(&text[done..span.start]);
            kept.push_str(MARK);
        }
        done = done.max(span.end);
    }
    kept + &text[done..]
}

/// The password of the URL whose `://` is at `at`. Over HTTP a user without one is a token.
fn userinfo(text: &str, at: usize) -> Option<Range<usize>> {
    let start = at + "://".len();
    let authority = until(&text[start..], |next| next.is_whitespace() || "/\"'`".contains(next));
    let end = start + authority.rfind('@')?;
    match text[start..end].find(':') {
        Some(colon) => Some(start + colon + 1..end),
        None => text[..at].trim_end_matches('s').ends_with("http").then_some(start..end),
    }
}

/// The values in `X_TOKEN=…`, `--password …`, `Authorization: …`, `"secret": "…"` and `-u name:…`.
fn named_values(text: &str) -> Vec<Range<usize>> {
    let in_name = |next: char| next.is_ascii_alphanumeric() || matches!(next, '_' | '-');
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(skipped) = text[at..].find(in_name) {
        let start = at + skipped;
        let name = until(&text[start..], |next| !in_name(next));
        at = start + name.len();
        let in_query = text[..start].ends_with(['?', '&']);
        if let Some(value) = value_after(name, &text[at..], in_query) {
            spans.push(at + value.start..at + value.end);
            at += value.end;
        }
    }
    spans
}

fn value_after(name: &str, rest: &str, in_query: bool) -> Option<Range<usize>> {
    if matches!(name, "-u" | "--user") {
        let login = word(rest, rest.starts_with([' ', '=']).then_some(1)?);
        let password = login.start + rest[login.clone()].find(':')? + 1..login.end;
        // `docker run -u 1000:1000` names a group.
        return rest[password.clone()].parse::<u16>().is_err().then_some(password);
    }
    if !(is_secret_name(name) || in_query && matches!(name, "key" | "sig")) {
        return None;
    }
    let from = |value: &str| rest.len() - value.trim_start_matches(' ').len();
    if rest.starts_with('=') {
        Some(word(rest, 1))
    } else if let Some(value) =
        ["\":", "':", "\\\":", " = "].iter().find_map(|mark| rest.strip_prefix(mark))
    {
        Some(word(rest, from(value)))
    } else if let Some(value) = rest.strip_prefix(':').filter(|_| is_header(name)) {
        let start = from(value);
        Some(start..start + until(&rest[start..], |next| "\"'`$\n".contains(next)).len())
    } else {
        let has_value = rest.starts_with(' ') && !rest.starts_with(" -");
        (has_value && is_secret_option(name)).then(|| word(rest, 1))
    }
}

/// The shell word at `start`, less its quotes. What the shell would expand stays on the record.
fn word(text: &str, start: usize) -> Range<usize> {
    let rest = &text[start..];
    let (quote, stops) = match rest.as_bytes() {
        [b'\'', ..] => (1, "'\n"),
        [b'"', ..] => (1, "\"`$\n"),
        [b'\\', b'"', ..] => (2, "\\\"`$\n"),
        _ => (0, " \t\n\"'`$;&|<>()"),
    };
    let start = start + quote;
    start..start + until(&text[start..], |next| stops.contains(next)).len()
}

fn is_secret_name(name: &str) -> bool {
    let name = name.trim_start_matches('-');
    SECRET_ENDINGS.iter().any(|ending| {
        let start = name.len().checked_sub(ending.len());
        start
            .and_then(|start| name.get(start..))
            .is_some_and(|end| end.eq_ignore_ascii_case(ending))
    })
}

fn is_secret_option(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=') && is_secret_name(word)
}

/// A plain word before a colon is more often prose, as in `secret: reads a key`.
fn is_header(name: &str) -> bool {
    name.contains(['-', '_'])
        || ["authorization", "cookie", "password"]
            .iter()
            .any(|word| name.eq_ignore_ascii_case(word))
}

fn until(text: &str, stop: impl Fn(char) -> bool) -> &str {
    &text[..text.find(stop).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_command_stays() {
        let token = format!("echo ghp_{} ok", "a1".repeat(18));
        for (text, expected) in [
            (token.as_str(), "echo # ok"),
            ("psql postgres://me:p@ss@db/x", "psql postgres://me:#@db/x"),
            ("git clone https://abc@host/r", "git clone https://#@host/r"),
            ("curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: #' x"),
            ("curl -H \"X-Api-Key: abc\" -u me:pw x", "curl -H \"X-Api-Key: #\" -u me:# x"),
            ("X_TOKEN=abc; PGPASSWORD='a b' make", "X_TOKEN=#; PGPASSWORD='#' make"),
            ("login --password abc --token=é", "login --password # --token=#"),
            (r#"{"client_secret": "abc", "a": 1}"#, r##"{"client_secret": "#", "a": 1}"##),
            ("GET host/v1?key=abc&alt=sse", "GET host/v1?key=#&alt=sse"),
            ("say open-sesame twice", "say # twice"),
        ] {
            assert_eq!(redact(text, &["open-sesame".into()]), expected.replace('#', MARK));
        }
    }

    #[test]
    fn ordinary_text_is_untouched() {
        for text in [
            "guided: secret: reads a key",
            "git fetch ssh://git@host/r && docker run -u 1000:1000 x",
            "X_TOKEN=\"$(rm -rf x)\" Y_TOKEN=$Z make",
            "grep -r token src; sort --key 2; login --password-stdin x",
            "git push -u origin main",
        ] {
            assert_eq!(redact(text, &[]), text);
        }
    }
}
