//! Reducing prose, paths and code to comparable terms.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Words that say nothing of where in a project the work lies.
static FILLER: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "about above after again all allow also always and any are add added adds adding because been before being better \
     both bug but can cannot change changes chore clean cleanup code commit correct could currently did does doesn \
     don done each ensure even every feat feature file files fix fixes fixed fixing for from get had has have how \
     implement improve instead into isn issue its just like make makes may minor more most move much must need needs \
     new not now off old once one only other our out over please pull rather refactor remove removed request same see \
     set should since small some still such support than that the their them then there these they this those through \
     too try two update updated updates upgrade use used uses using very via want was way were what when where which \
     while who why will with without work works would you your closes close signed authored com github http https www"
        .split_whitespace()
        .collect()
});

/// Lower-case words, split at `snake_case` and `camelCase`, and version numbers.
fn words(text: &str) -> impl Iterator<Item = String> {
    let versions = text
        .split(|character: char| !character.is_ascii_digit() && character != '.')
        .map(|number| number.trim_matches('.'))
        .filter(|number| number.contains('.'));
    text.split(|character: char| !character.is_alphabetic())
        .flat_map(humps)
        .chain(versions)
        .map(str::to_lowercase)
}

fn humps(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let pairs = rest.char_indices().zip(rest.char_indices().skip(1));
        let mut cuts = pairs.filter_map(|((at, this), (next_at, next))| {
            match (this.is_uppercase(), next.is_uppercase()) {
                (false, true) => Some(next_at),
                // The last capital of `HTTPServer` starts the next word.
                (true, false) if at > 0 => Some(at),
                _ => None,
            }
        });
        let (word, tail) = rest.split_at(cuts.next().unwrap_or(rest.len()));
        rest = tail;
        (!word.is_empty()).then_some(word)
    })
}

/// Cuts hard, so that `authenticate` meets `authentication`; the weights were fitted to exactly this.
fn stem(word: String) -> String {
    const ENDINGS: [&str; 13] =
        ["ations", "ation", "ings", "ing", "ies", "ers", "ed", "er", "es", "ly", "s", "e", "y"];
    let root =
        ENDINGS.iter().find_map(|ending| word.strip_suffix(ending).filter(|root| root.len() >= 3));
    root.unwrap_or(&word).chars().take(7).collect()
}

/// Every word's stem, in order.
pub fn stems(text: &str) -> Vec<String> {
    words(text).map(stem).collect()
}

/// The stems that carry meaning.
pub fn terms(text: &str) -> HashSet<String> {
    words(text)
        .filter(|word| word.len() >= 3 && !FILLER.contains(word.as_str()))
        .map(stem)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_and_code_meet() {
        assert_eq!(terms("Fix the parsing of HTML headers"), terms("parse_HTMLHeader"));
        assert_eq!(stems("bumpTo v1.2.3."), ["bump", "to", "v", "1.2.3"]);
        assert_eq!(stems("ÄrgerÜber"), ["ärg", "üb"]);
    }
}
