//! Builtins that change what a name means.

use std::rc::Rc;

use super::state::{ARGUMENTS, State, USUAL_SEPARATORS};
use crate::Word;
use crate::bash::is_name;
use crate::word::Origin;

/// `read` is followed with each line of a known input, up to this many.
const MAX_LINES: usize = 6;

/// `set`, `unset` and the others that change what a name means.
pub(super) fn change_names(
    builtin: &str,
    arguments: &[Word],
    operands: &[Word],
    mut state: State,
    input: &Word,
) -> State {
    let names = operands.iter().map(|word| word.text.split(['=', '[']).next().unwrap_or_default());
    match builtin {
        "set" => match arguments.iter().position(|word| word.text == "--") {
            Some(at) => state.set(ARGUMENTS, arguments[at + 1..].to_vec()),
            None if arguments.first().is_none_or(|first| first.text.starts_with('+')) => {}
            None if arguments.len() == operands.len() => state.set(ARGUMENTS, arguments.to_vec()),
            None if operands.is_empty()
                || arguments.iter().any(|word| word.text.ends_with('o')) => {}
            None => state.set(ARGUMENTS, operands.to_vec()),
        },
        "shift" => {
            let count = operands.first().map_or(Some(1), |count| count.text.parse().ok());
            match state.get(ARGUMENTS).zip(count) {
                Some((all, count))
                    if count > all.len() && all.iter().all(|word| !word.splits && !word.glob) => {}
                Some((all, count))
                    if all.iter().take(count).all(|word| !word.splits && !word.glob)
                        && count <= all.len() =>
                {
                    state.set(ARGUMENTS, all[count..].to_vec());
                }
                _ => state.forget(ARGUMENTS),
            }
        }
        "unset" => {
            for (name, word) in names.zip(operands) {
                Rc::make_mut(&mut state.functions).remove(name);
                let is_variable = name == word.text
                    && name != "IFS"
                    && arguments.iter().all(|word| word.text != "-f");
                if is_variable { state.set(name, Vec::new()) } else { state.forget(name) }
            }
        }
        "mapfile" | "readarray" => {
            let lines = input
                .text
                .lines()
                .map(|line| Word { splits: line.contains('\0'), ..input.with_text(line) });
            let name = operands.last().map_or("MAPFILE", |word| &word.text);
            if arguments.len() - operands.len() <= 1 && operands.len() <= 1 {
                state.set(name, lines.collect());
            } else {
                state.forget(name);
            }
        }
        "alias" => {
            let definitions =
                operands.iter().filter_map(|word| Some((word, word.text.split_once('=')?)));
            Rc::make_mut(&mut state.aliases).extend(
                definitions.map(|(word, (name, code))| (name.into(), word.with_text(code))),
            );
        }
        "hash" | "enable" => {
            if let [path, name] = operands {
                Rc::make_mut(&mut state.aliases).insert(name.text.clone(), path.as_code());
            }
        }
        _ => names.chain(["OPTARG"]).for_each(|name| state.forget(name)),
    }
    state
}

/// The states after `read`: one for each line that it may get.
pub(super) fn read(arguments: &[Word], state: &State, input: &Word) -> Vec<State> {
    let mut names = Vec::new();
    let mut is_simple = true;
    let mut words = arguments.iter().map(|word| word.text.as_str());
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some(flags) => {
                is_simple &= !flags.contains(['a', 'n', 'N', 'u']);
                if flags.ends_with(['d', 'i', 'n', 'N', 'p', 't', 'u']) {
                    is_simple &= words.next().is_some_and(str::is_empty) || !flags.ends_with('d');
                }
            }
            None if is_name(word) => names.push(word),
            None => {}
        }
    }
    if names.is_empty() {
        names.push("REPLY");
    }
    let mut lines: Vec<&str> = input.text.lines().map(str::trim).collect();
    lines.dedup();
    let splits_usually = names.len() == 1 || state.scalar("IFS").text == USUAL_SEPARATORS;
    if !is_simple
        || !splits_usually
        || lines.is_empty()
        || lines.len() > MAX_LINES
        || input.text.contains('\\')
    {
        let mut state = state.clone();
        names.iter().for_each(|name| state.forget(name));
        return vec![state];
    }
    let after = |line: &&str| {
        let mut state = state.clone();
        let mut rest = *line;
        for (index, name) in names.iter().enumerate() {
            let (field, after) = rest
                .split_once([' ', '\t'])
                .filter(|_| index + 1 < names.len())
                .unwrap_or((rest, ""));
            let is_exact = names.len() == 1 || !line.contains('\0');
            state.set(
                name,
                vec![if is_exact {
                    input.with_text(field)
                } else {
                    Word::unknown(input.origin.max(Origin::Names))
                }],
            );
            rest = after.trim_start();
        }
        state
    };
    lines.iter().map(after).collect()
}
