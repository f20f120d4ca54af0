//! The documented shapes of well-known credentials.

use std::sync::OnceLock;

use regex::Regex;

/// What it is, words of which it holds one, and its shape.
const SHAPES: [(&str, &[&str], &str); 12] = [
    ("a private key", &["PRIVATE KEY"], r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"),
    ("an AWS access key", &["AKIA", "ASIA"], r"A[KS]IA[A-Z0-9]{16}"),
    (
        "a GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{40,}",
    ),
    ("a GitLab token", &["glpat-"], r"glpat-[A-Za-z0-9_-]{20,}"),
    ("an Anthropic key", &["sk-ant-"], r"sk-ant-[A-Za-z0-9_-]{20,}"),
    ("an OpenAI key", &["sk-"], r"sk-(proj|svcacct|admin)-[A-Za-z0-9_-]{20,}|sk-[A-Za-z0-9]{40,}"),
    ("a Google API key", &["AIza"], r"AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", &["xox"], r"xox[abeprs]-[A-Za-z0-9-]{20,}"),
    ("a Stripe key", &["k_live_"], r"[sr]k_live_[A-Za-z0-9]{20,}"),
    (
        "a package registry's token",
        &["npm_", "pypi-"],
        r"npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{50,}",
    ),
    ("a Hugging Face token", &["hf_"], r"hf_[A-Za-z]{34}"),
    (
        "a password in an address",
        &["://"],
        r"://[A-Za-z0-9_.-]+:[A-Za-z0-9_.%+=-]{12,}@[A-Za-z0-9-]+\.[A-Za-z]",
    ),
];

/// Each secret in a text: what it is, and the secret itself.
pub(super) fn find(text: &str) -> Vec<(&'static str, &str)> {
    static COMPILED: [OnceLock<Option<Regex>>; SHAPES.len()] =
        [const { OnceLock::new() }; SHAPES.len()];
    let likely = SHAPES
        .iter()
        .zip(&COMPILED)
        .filter(|((_, words, _), _)| words.iter().any(|word| text.contains(word)));
    let compiled = likely.filter_map(|((kind, _, shape), regex)| {
        Some((*kind, regex.get_or_init(|| Regex::new(shape).ok()).as_ref()?))
    });
    compiled
        .flat_map(|(kind, regex)| regex.find_iter(text).map(move |found| (kind, found.as_str())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_compiles_and_prose_has_none() {
        SHAPES.iter().for_each(|(_, _, shape)| drop(Regex::new(shape).unwrap()));
        let token = format!("ghp_{}", "a1".repeat(18));
        assert_eq!(find(&format!("token = \"{token}\"")), [("a GitHub token", &*token)]);
        assert_eq!(find("a task-list at postgres://user:password@localhost/db in ASIA"), []);
    }
}
