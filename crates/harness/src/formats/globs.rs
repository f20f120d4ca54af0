//! Between toprope's patterns and flat wildcards, in which `*` also crosses `/`.

use toprope_core::ActionKind;
use toprope_core::pattern::PathPattern;
use toprope_policy::DraftRule;

/// The path pattern for flat wildcards over a path from the project's root, from `~/` or from `/`.
pub fn path_from_flat(flat: &str) -> String {
    let mut pattern = String::new();
    let mut rest = flat.chars().peekable();
    while let Some(character) = rest.next() {
        while character == '*' && rest.next_if_eq(&'*').is_some() {}
        let starts_name = pattern.is_empty() || pattern.ends_with('/');
        match (character, rest.peek()) {
            ('*', None) if pattern.ends_with('/') => pattern += "**",
            ('*', Some(_)) if starts_name => pattern += "**/*",
            ('*', Some('/')) => pattern += "*/**",
            ('*', Some(_)) => pattern += "{*,*/**/*}",
            ('*' | '?', _) => pattern.push(character),
            _ => pattern += &PathPattern::escape(&character.to_string()),
        }
    }
    match pattern.strip_prefix("**/") {
        Some(name) if !name.contains('/') => name.into(),
        _ if pattern.starts_with('/') => format!("/{pattern}"),
        _ if pattern == "*" || pattern == "~" || flat.contains('/') => pattern,
        _ => format!("./{pattern}"),
    }
}

/// Flat wildcards that together match all that a rule's resource does.
pub struct Flat {
    pub patterns: Vec<String>,
    /// Whether they match more than that.
    pub wider: bool,
}

impl Flat {
    pub fn of(rule: &DraftRule) -> Self {
        let resource = rule.resource.as_str();
        let exactly = |patterns| Self { patterns, wider: false };
        match rule.action {
            _ if rule.is_bare() => exactly(vec!["*".into()]),
            Some(kind) if kind.takes_path() => Self::of_path(resource),
            Some(ActionKind::Shell | ActionKind::Host) => exactly(
                resource
                    .strip_suffix(" *")
                    .into_iter()
                    .chain([resource])
                    .map(String::from)
                    .collect(),
            ),
            Some(ActionKind::Webfetch | ActionKind::Network) => {
                Self::of_address(resource, rule.restricts())
            }
            Some(ActionKind::Mcp) if !resource.contains(':') && !resource.ends_with('*') => {
                exactly(vec![format!("{resource}:*")])
            }
            _ => exactly(vec![resource.into()]),
        }
    }

    fn of_address(resource: &str, any_port: bool) -> Self {
        let address = resource.rsplit(' ').next().unwrap_or(resource);
        if address.contains("://") {
            return Self { patterns: vec![address.into()], wider: false };
        }
        let endings: &[&str] = match address {
            _ if address.contains('/') || address.ends_with('*') => &[""],
            _ if any_port => &["", "/*", ":*"],
            _ => &["", "/*"],
        };
        let urls = ["https", "http"]
            .map(|scheme| endings.iter().map(move |end| format!("{scheme}://{address}{end}")));
        let host = address.split('/').next().unwrap_or(address);
        Self { patterns: urls.into_iter().flatten().collect(), wider: host.contains('*') }
    }

    fn of_path(resource: &str) -> Self {
        let mut flat = Self { patterns: Vec::new(), wider: false };
        for choice in choices(resource) {
            let (floats, body) = split_anchor(&choice);
            let (literal, has_class) = unescaped(body.trim_end_matches('/'));
            // A star at the end, or one that follows any folders, matches the same in both dialects.
            let stars = format!("{}{literal}", if floats { "**/" } else { "" });
            let stars = stars.replace("**/**/", "**/").replace("**/*", "").replace("**/", "");
            flat.wider |= has_class || stars.trim_end_matches('*').contains('*');
            let mut forms = with_and_without_folders(&literal);
            if floats && !literal.starts_with('*') {
                forms.extend(forms.clone().into_iter().map(|form| format!("*/{form}")));
            }
            for form in forms.into_iter().map(|form| form.replace("**", "*")) {
                let below = (!form.ends_with('*'))
                    .then(|| if form.is_empty() { "*".into() } else { format!("{form}/*") });
                let itself = (!form.is_empty()).then_some(form);
                flat.patterns.extend(itself.into_iter().chain(below));
            }
        }
        let all = std::mem::take(&mut flat.patterns);
        for pattern in all {
            if !flat.patterns.iter().any(|kept| flat_covers(kept, &pattern)) {
                flat.patterns.push(pattern);
            }
        }
        flat
    }
}

/// Each `**/` stands for no folder or for some.
fn with_and_without_folders(glob: &str) -> Vec<String> {
    const MOST_CHOICES: usize = 6;
    let mut parts = glob.split("**/");
    let mut forms = Vec::from_iter(parts.next().map(String::from));
    for (index, part) in parts.enumerate() {
        let gaps: &[&str] = if index < MOST_CHOICES { &["*/", ""] } else { &["*"] };
        forms = forms
            .iter()
            .flat_map(|form| gaps.iter().map(move |gap| format!("{form}{gap}{part}")))
            .collect();
    }
    forms
}

/// A path pattern once for each choice of `{a,b}`.
pub fn choices(pattern: &str) -> Vec<String> {
    let owned = |pattern: PathPattern| pattern.choices().into_iter().map(String::from).collect();
    PathPattern::new(pattern).map(owned).unwrap_or_default()
}

/// Whether a path pattern matches at any depth, and its body. An absolute body starts with `/` or `~`.
pub fn split_anchor(pattern: &str) -> (bool, &str) {
    match pattern {
        "." => (false, ""),
        _ if pattern.starts_with("**/") => (true, &pattern[3..]),
        _ if pattern.starts_with('/') => (false, &pattern[1..]),
        _ if pattern.starts_with("./") => (false, &pattern[2..]),
        _ => (pattern != "~" && !pattern.trim_end_matches('/').contains('/'), pattern),
    }
}

/// Without escapes and with `?` for each `[class]`, and whether it had one.
fn unescaped(glob: &str) -> (String, bool) {
    let (mut text, mut has_class, mut rest) = (String::new(), false, glob.chars());
    while let Some(character) = rest.next() {
        match character {
            '\\' => text.extend(rest.next().map(|next| if next == '*' { '?' } else { next })),
            '[' => {
                rest.by_ref().skip(1).find(|member| *member == ']');
                has_class = true;
                text.push('?');
            }
            _ => text.push(character),
        }
    }
    (text, has_class)
}

/// Whether `wide` matches every text that `narrow` does.
pub fn flat_covers(wide: &str, narrow: &str) -> bool {
    // A `?` of the one must not be taken to match a `*` of the other.
    !(wide.contains('?') && narrow.contains('*') && wide != narrow)
        && toprope_core::pattern::wildcard_matches(wide, narrow)
}

/// Whether some text may fit both.
pub fn flat_overlaps(one: &str, other: &str) -> bool {
    fn agree(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> bool {
        one.zip(other)
            .take_while(|(a, b)| *a != '*' && *b != '*')
            .all(|(a, b)| a == b || a == '?' || b == '?')
    }
    let fits = |pattern: &str, text: &str| {
        text.contains(['*', '?']) || toprope_core::pattern::wildcard_matches(pattern, text)
    };
    agree(one.chars(), other.chars())
        && agree(one.chars().rev(), other.chars().rev())
        && fits(one, other)
        && fits(other, one)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;
    use toprope_core::Effect;
    use toprope_core::pattern::wildcard_matches;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default()
        })]

        /// A path pattern also matches all that is below a match.
        #[test]
        fn flat_wildcards_keep_their_meaning(flat in "[ab*]{1,3}(/[ab*]{1,2}){0,2}", path in "[ab]{1,2}(/[ab]{1,2}){0,3}") {
            let pattern = PathPattern::new(&path_from_flat(&flat)).unwrap();
            let mut folders = Path::new(&path).ancestors().filter_map(Path::to_str).filter(|folder| !folder.is_empty());
            let expected = folders.any(|folder| wildcard_matches(&flat, folder));
            prop_assert_eq!(pattern.matches_relative(Path::new(&path), false), expected, "{}", pattern);
        }

        #[test]
        fn a_flattened_path_matches_no_less_and_says_if_more(
            pattern in r"(/|\*\*/)?(a|b|\*|a\*|\*b|\{a,bb\})(/(a|b|\*|\*b|\*\*)){0,3}",
            path in "[ab]{1,2}(/[ab]{1,2}){0,4}",
        ) {
            let flat = Flat::of(&DraftRule::new(ActionKind::Read, &pattern, Effect::Deny));
            let ours = PathPattern::new(&pattern).unwrap().matches_relative(Path::new(&path), false);
            let theirs = flat.patterns.iter().any(|flat| wildcard_matches(flat, &path));
            prop_assert!(ours == theirs || (theirs && flat.wider), "{:?}", flat.patterns);
        }
    }
}
