//! The shapes of the credentials that providers issue.

use std::ops::Range;

/// A credential found in a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// What it is, such as `GitHub token`.
    pub name: &'static str,
    pub span: Range<usize>,
}

struct Shape {
    name: &'static str,
    prefixes: &'static [&'static str],
    /// What may follow the prefix, besides letters and digits.
    marks: &'static str,
    /// How many characters follow the prefix at least.
    least: usize,
}

const fn shape(
    name: &'static str,
    prefixes: &'static [&'static str],
    marks: &'static str,
    least: usize,
) -> Shape {
    Shape { name, prefixes, marks, least }
}

/// The first shape that fits gives the name.
const SHAPES: &[Shape] = &[
    shape("Anthropic key", &["sk-ant-"], "-_", 20),
    shape("OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], "-_", 20),
    shape("OpenRouter key", &["sk-or-v1-"], "", 32),
    shape("API key", &["sk-", "gsk_", "xai-"], "", 32),
    shape("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "", 30),
    shape("GitHub token", &["github_pat_"], "_", 40),
    shape("GitLab token", &["glpat-", "gldt-", "glrt-", "glptt-"], "-_.", 20),
    shape("AWS access key", &["AKIA", "ASIA"], "", 16),
    shape("Google API key", &["AIza"], "-_", 35),
    shape("Google OAuth secret", &["ya29.", "GOCSPX-"], "-_.", 28),
    shape("Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], "-", 20),
    shape("Slack webhook", &["hooks.slack.com/services/"], "/", 30),
    shape("Stripe key", &["sk_live_", "rk_live_", "sk_test_", "whsec_"], "", 20),
    shape("npm token", &["npm_"], "", 36),
    shape("PyPI token", &["pypi-Ag"], "-_", 50),
    shape("RubyGems key", &["rubygems_"], "", 48),
    shape("Docker Hub token", &["dckr_pat_"], "-_", 24),
    shape("Hugging Face token", &["hf_"], "", 34),
    shape("Vault token", &["hvs.", "hvb."], "-_", 24),
    shape("DigitalOcean token", &["dop_v1_", "doo_v1_"], "", 64),
    shape("SendGrid key", &["SG."], "-_.", 60),
    shape("age key", &["AGE-SECRET-KEY-1"], "", 58),
];

/// The credentials in `text`, in order. The time taken is linear in its length.
pub fn find_tokens(text: &str) -> Vec<Token> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let rest = &bytes[at..];
        if let Some((name, length)) = token_at(rest) {
            found.push(Token { name, span: at..at + length });
            at += length;
        } else if rest.starts_with(b"eyJ") {
            at += run(rest, "-_");
        } else {
            at += run(rest, "").max(1);
        }
    }
    found
}

fn token_at(text: &[u8]) -> Option<(&'static str, usize)> {
    if text.starts_with(b"-----BEGIN ") {
        return private_key(text).map(|length| ("private key", length));
    }
    if text.starts_with(b"eyJ") {
        return web_token(text).map(|length| ("JSON web token", length));
    }
    let first = *text.first().filter(|first| first.is_ascii_alphabetic())?;
    SHAPES.iter().find_map(|shape| {
        let prefix = shape
            .prefixes
            .iter()
            .map(|prefix| prefix.as_bytes())
            .find(|prefix| prefix[0] == first && text.starts_with(prefix))?;
        let body = run(&text[prefix.len()..], shape.marks);
        (body >= shape.least).then_some((shape.name, prefix.len() + body))
    })
}

/// A header and claims, both JSON in base64, and a signature.
fn web_token(text: &[u8]) -> Option<usize> {
    text[run(text, "-_")..].starts_with(b".eyJ").then(|| run(text, "-_."))
}

/// From the first line of a PEM private key to the last, or as far as its encoding goes.
fn private_key(text: &[u8]) -> Option<usize> {
    let label = 5 + run(&text[5..], " ");
    let private = [&b"PRIVATE KEY"[..], b"PRIVATE KEY BLOCK"];
    if !private.iter().any(|ending| text[..label].ends_with(ending)) {
        return None;
    }
    let body = &text[label..][..run(&text[label..], "+/=\r\n\\ :,-")];
    Some(label + body.windows(8).position(|end| end == b"KEY-----").map_or(body.len(), |at| at + 8))
}

/// How many letters, digits and `marks` start `text`.
fn run(text: &[u8], marks: &str) -> usize {
    let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || marks.as_bytes().contains(byte);
    text.iter().take_while(belongs).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_is_found_whole_and_not_when_short() {
        for shape in SHAPES {
            for prefix in shape.prefixes {
                let token = format!("{prefix}{}", "A".repeat(shape.least));
                let found = find_tokens(&format!("é='{token}'"));
                assert_eq!(found, [Token { name: shape.name, span: 4..4 + token.len() }]);
                assert_eq!(find_tokens(&token[..token.len() - 1]), []);
            }
        }
    }

    #[test]
    fn keys_and_web_tokens_end_where_they_end() {
        let key = format!("-----BEGIN RSA {0}-----\nQUJD\n-----END RSA {0}-----", "PRIVATE KEY");
        assert_eq!(find_tokens(&format!("{key}\nrm x"))[0].span, 0..key.len());
        assert_eq!(find_tokens("a eyJhbGc.eyJzdWI.c2ln b")[0].span, 2..22);
    }

    #[test]
    fn ordinary_words_are_no_tokens() {
        let text = "task-0123456789012345678901234567890123 npm_config_store_dir eyJhbGc \
                    -----BEGIN CERTIFICATE-----";
        assert_eq!(find_tokens(text), []);
    }
}
