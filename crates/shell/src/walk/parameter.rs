//! `${name}` and its operators.

use super::state::ARGUMENTS;
use super::{State, Walker};
use crate::bash::Quoting;
use crate::word::{Origin, UNKNOWN};
use crate::{Word, wildcard};

/// Trimming tries every cut, so a longer value gives an unknown result.
const MAX_TRIMMED: usize = 512;

/// All of an array, or one word that stands for any elements.
pub(super) fn all_elements(state: &State, name: &str) -> Vec<Word> {
    state.get(name).unwrap_or_else(|| vec![Word { splits: true, ..Word::anything() }])
}

impl Walker<'_> {
    /// The elements that `${body}` gives, before splitting.
    pub(super) fn parameter(
        &mut self,
        body: &str,
        quoted: bool,
        state: &mut State,
        input: &Word,
    ) -> Vec<Word> {
        let (prefix, rest) =
            body.split_at(usize::from(body.len() > 1 && body.starts_with(['#', '!'])));
        let name_length = match rest
            .find(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        {
            Some(0) => rest.chars().next().map_or(0, char::len_utf8),
            other => other.unwrap_or(rest.len()),
        };
        let (name, rest) = rest.split_at(name_length);
        let (index, operation) =
            match rest.strip_prefix('[').and_then(|rest| rest.rsplit_once(']').map(|_| rest)) {
                Some(rest) => {
                    rest.split_once(']').map_or((None, rest), |(index, rest)| (Some(index), rest))
                }
                None => (None, rest),
            };
        if let Some(index) = index.filter(|index| !["@", "*"].contains(index)) {
            self.arithmetic(index, state, input);
        }

        let value = match prefix {
            "#" => Some(vec![Word::unknown(Origin::Names)]),
            "!" if index.is_none() => {
                state.scalar(name).known().and_then(|target| elements(state, target, None))
            }
            "!" => None,
            _ => elements(state, name, index),
        };
        let selector = index.unwrap_or(name);
        let unknown = || vec![Word { splits: selector == "@", ..Word::anything() }];
        let quoting = if quoted { Quoting::Double } else { Quoting::Bare };
        let value =
            self.operate(name, value, operation, quoting, state, input).unwrap_or_else(unknown);
        match selector {
            "@" => value,
            "*" if !quoted => value,
            _ => vec![Word::join(&value, " ")],
        }
    }

    /// Applies what follows the name. `None` is a value that the text does not give.
    fn operate(
        &mut self,
        name: &str,
        value: Option<Vec<Word>>,
        operation: &str,
        quoting: Quoting,
        state: &mut State,
        input: &Word,
    ) -> Option<Vec<Word>> {
        if operation.is_empty() {
            return value;
        }
        let test = operation.strip_prefix(':').unwrap_or(operation);
        if let Some(operand) = test.strip_prefix(['-', '=', '+', '?']) {
            let operand = self.text(operand, quoting, state, input);
            let is_set = match &value {
                Some(value) if value.iter().all(|word| word.known().is_some()) => {
                    value.iter().any(|word| !word.text.is_empty() || !operation.starts_with(':'))
                }
                _ => {
                    self.met_default = true;
                    !self.takes_defaults
                }
            };
            return match (&test[..1], is_set) {
                ("+", true) | ("-", false) => Some(vec![operand]),
                ("+", false) => Some(Vec::new()),
                ("=", false) => {
                    state.set(name, vec![operand.clone()]);
                    Some(vec![operand])
                }
                _ => value,
            };
        }

        let operation = self.text(operation, Quoting::Bare, state, input);
        let mut value = value?;
        if operation.text == "@P" {
            self.text(&Word::join(&value, " ").text, Quoting::HereDocument, state, input);
        }
        if name == ARGUMENTS || value.len() > 1 {
            let start = operation.text.strip_prefix(':').map(|start| start.parse::<usize>().ok());
            if let Some(start) = start {
                let skipped = start?.saturating_sub(usize::from(name == ARGUMENTS));
                return Some(value.split_off(skipped.min(value.len())));
            }
        }
        value.iter().map(|word| transform(word, operation.known()?)).collect()
    }
}

fn elements(state: &State, name: &str, index: Option<&str>) -> Option<Vec<Word>> {
    let (all, position) = match (name, index) {
        ("@" | "*", _) => return state.get(ARGUMENTS),
        (_, Some("@" | "*")) => return state.get(name),
        (_, Some(index)) => (state.get(name)?, index.parse().ok()?),
        _ => match name.parse::<usize>() {
            Ok(number) if number > 0 => (state.get(ARGUMENTS)?, number - 1),
            _ => (state.get(name)?, 0),
        },
    };
    // An earlier element that stands for many hides which one is meant.
    match all.iter().take(position.saturating_add(1)).find(|word| word.splits || word.glob) {
        Some(many) if position == 0 || all.len() == 1 => {
            Some(vec![Word { splits: false, ..many.matched() }])
        }
        Some(_) => None,
        None => Some(all.into_iter().nth(position).into_iter().collect()),
    }
}

/// Trims, replaces, cuts or changes the case.
fn transform(word: &Word, operation: &str) -> Option<Word> {
    let Some(text) = word.known().filter(|text| text.len() <= MAX_TRIMMED) else {
        // What is cut from a file's name is still a name, and trimming its end keeps its folder.
        let folder = word
            .text
            .split(UNKNOWN)
            .next()
            .filter(|_| operation.starts_with("%."))
            .unwrap_or_default();
        return word.known().is_none().then(|| word.with_text(format!("{folder}{UNKNOWN}")));
    };
    let cuts = || (0..=text.len()).filter(|&at| text.is_char_boundary(at));
    let operand = operation.trim_start_matches(['#', '%']);
    let head = |at: &usize| wildcard::matches(operand, &text[..*at]);
    let tail = |at: &usize| wildcard::matches(operand, &text[*at..]);
    let result = match operation.as_bytes() {
        _ if operation.contains(['[', '(']) || operation.len() > MAX_TRIMMED => return None,
        [b'#', b'#', ..] => text[cuts().rfind(head).unwrap_or(0)..].into(),
        [b'#', ..] => text[cuts().find(head).unwrap_or(0)..].into(),
        [b'%', b'%', ..] => text[..cuts().find(tail).unwrap_or(text.len())].into(),
        [b'%', ..] => text[..cuts().rfind(tail).unwrap_or(text.len())].into(),
        b",," | b"@L" => text.to_lowercase(),
        b"^^" | b"@U" => text.to_uppercase(),
        [b'/', ..] => {
            let (count, rest) = operation
                .strip_prefix("//")
                .map_or((1, &operation[1..]), |rest| (usize::MAX, rest));
            let (old, new) = rest.split_once('/').unwrap_or((rest, ""));
            if old.is_empty() || old.contains(['*', '?', '#', '%']) || new.contains('&') {
                return None;
            }
            text.replacen(old, new, count)
        }
        [b':', ..] => {
            let (start, length) = operation[1..]
                .split_once(':')
                .map_or((&operation[1..], None), |(a, b)| (a, Some(b)));
            let length = length.map_or(Some(usize::MAX), |length| length.parse().ok())?;
            text.chars().skip(start.parse().ok()?).take(length).collect()
        }
        _ => return None,
    };
    Some(result.as_str().into())
}
