//! `*` and `?` against text with unknown parts. Nothing is compiled, as a hook has no time for it.

use crate::word::UNKNOWN;

/// Whether the text matches whatever its unknown parts hold: only `*` matches them.
pub fn matches(pattern: &str, text: &str) -> bool {
    let same = |wanted, found| wanted == found || (wanted == '?' && found != UNKNOWN);
    compare(pattern, '*', text, same)
}

/// Whether the text matches for some value of its unknown parts.
pub fn may_match(pattern: &str, text: &str) -> bool {
    let same = |left, right| left == right || left == '?' || right == '?';
    if !pattern.contains('*') {
        return compare(text, UNKNOWN, pattern, same);
    }
    if !text.contains(UNKNOWN) {
        return matches(pattern, text);
    }
    // With an open part on each side, the middles can always be made to agree.
    let fixed = |&(wanted, found): &(char, char)| wanted != '*' && found != UNKNOWN;
    let starts = pattern.chars().zip(text.chars()).take_while(fixed);
    let ends = pattern.chars().rev().zip(text.chars().rev()).take_while(fixed);
    starts.chain(ends).all(|(wanted, found)| same(wanted, found))
}

/// Whether the text matches one of `a|b|c`.
pub fn matches_any(patterns: &str, text: &str) -> bool {
    patterns.split('|').any(|pattern| matches(pattern, text))
}

/// A bash glob, with an unknown part in place of each wildcard.
pub fn blank_out(glob: &str) -> String {
    let mut blanked = String::new();
    let mut rest = glob;
    while let Some(at) = rest.find(['*', '?', '[']) {
        blanked.push_str(&rest[..at]);
        blanked.push(UNKNOWN);
        let class = rest[at..].starts_with('[').then(|| rest[at..].find(']')).flatten();
        rest = &rest[at + class.unwrap_or(0) + 1..];
    }
    blanked + rest
}

fn compare(pattern: &str, star: char, text: &str, same: impl Fn(char, char) -> bool) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut last_star = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some(star) {
            if pattern.as_str().is_empty() {
                return true;
            }
            last_star = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if same(wanted, found) => {}
            _ => {
                let Some((after_star, skipped)) = &mut last_star else { return false };
                if skipped.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_star.clone(), skipped.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_surely_matches_an_unknown_part() {
        assert!(matches("a*c?", "ab\0cé"));
        assert!(!matches("a?c", "a\0c"));
        assert!(may_match("a?c", "a\0c"));
        assert!(may_match("*.rs", "src/\0"));
        assert!(!may_match("*.rs", "\0.py"));
        assert!(!may_match("push", "v\0"));
    }
}
