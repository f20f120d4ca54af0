//! Commands that change the shell itself: functions, aliases and builtins.

use std::rc::Rc;

use super::Walker;
use super::state::{ARGUMENTS, State, USUAL_SEPARATORS, add_branches};
use crate::bash::is_name;
use crate::programs::{Call, format};
use crate::word::Origin;
use crate::{Access, Impact, Word};

/// `read` is followed with each line of a known input, up to this many.
const MAX_LINES: usize = 6;

impl Walker<'_> {
    pub(super) fn dispatch(&mut self, call: Call, state: State) -> Vec<State> {
        let name = call.words.first().map(|word| word.text.as_str()).unwrap_or_default();
        let mut ends = Vec::new();
        if let Some(alias) = state.aliases.get(name) {
            let arguments: Vec<Word> = call.words[1..].iter().map(Word::as_code).collect();
            let mut inner = state.clone();
            Rc::make_mut(&mut inner.aliases).remove(name);
            ends = self.code(
                &Word::join([alias].into_iter().chain(&arguments), " "),
                inner,
                call.input,
            );
        }
        if let Some(definitions) = state.functions.get(name) {
            self.record_paths(&call.redirects, call.source);
            for definition in definitions {
                add_branches(
                    &mut ends,
                    self.call_function(
                        definition,
                        Some(&call.words[1..]),
                        state.clone(),
                        call.input,
                    ),
                );
            }
            // The definition may have been on another branch, so a program of that name is judged too.
            if crate::catalog::find(name).is_none() {
                return ends;
            }
        }
        add_branches(&mut ends, self.builtin(call, state));
        ends
    }

    fn builtin(&mut self, mut call: Call, mut state: State) -> Vec<State> {
        let Some((name, arguments)) = call.words.split_first() else { return vec![state] };
        let start = arguments
            .iter()
            .take_while(|word| word.text.starts_with('-') && word.text != "-")
            .count();
        let (options, operands) = arguments.split_at(start);
        let has = |flag: char| options.iter().any(|option| option.text.contains(flag));
        let ends = match name.text.as_str() {
            "command" | "builtin" if !has('v') && !has('V') && !operands.is_empty() => {
                call.words = operands.to_vec();
                return self.nested(|walker| walker.builtin(call, state)).unwrap_or_default();
            }
            "cd" | "pushd" | "popd" => {
                vec![self.change_folder(&name.text, operands.first(), state.clone())]
            }
            "eval" => {
                let code = arguments.iter().skip_while(|word| word.text == "--");
                self.code(&Word::join(code, " "), state.clone(), call.input)
            }
            "source" | "." => return self.source(call, state),
            "trap" => {
                if let [code, _, ..] = operands
                    && code.text != "-"
                {
                    self.code(code, state.clone(), call.input);
                }
                vec![state.clone()]
            }
            "read" => {
                arguments.iter().for_each(|word| self.subscripts(word, &mut state, call.input));
                read(arguments, &state, call.input)
            }
            "printf" if has('v') && !operands.is_empty() => {
                self.subscripts(&operands[0], &mut state, call.input);
                state.set(&operands[0].text, vec![format(&operands[1..])]);
                vec![state.clone()]
            }
            "let" => {
                arguments
                    .iter()
                    .for_each(|word| self.arithmetic(&word.text, &mut state, call.input));
                vec![state.clone()]
            }
            "set" | "shift" | "unset" | "mapfile" | "readarray" | "getopts" | "alias" | "hash"
            | "enable" | "export" | "declare" | "typeset" | "local" | "readonly" => {
                vec![change_names(&name.text, arguments, operands, state.clone(), call.input)]
            }
            other => {
                if ["test", "["].contains(&other) && arguments.iter().any(|word| word.text == "-v")
                {
                    arguments.iter().for_each(|word| self.subscripts(word, &mut state, call.input));
                }
                let printed = self.run(call, &state);
                state.print(&printed);
                return vec![state];
            }
        };
        self.scaffolding(call, state);
        ends
    }

    /// Records a builtin that only sets the scene for other commands.
    pub(super) fn scaffolding(&mut self, call: Call, state: State) -> Vec<State> {
        let mut command = self.describe(&call, &state);
        (command.catalogued, command.transparent) = (true, true);
        command.cause(Impact::Read, "changes nothing");
        self.conclude(command);
        vec![state]
    }

    fn change_folder(&mut self, name: &str, target: Option<&Word>, mut state: State) -> State {
        let old = state.cwd.clone();
        state.cwd = match target {
            _ if name == "popd" => {
                state.pushed.pop().unwrap_or_else(|| self.absolute(&Word::anything(), &state))
            }
            Some(target) if target.text == "-" => self.absolute(&state.scalar("OLDPWD"), &state),
            Some(target) => self.absolute(target, &state),
            None if name == "pushd" => state.pushed.pop().unwrap_or_else(|| old.clone()),
            None => self.absolute(&state.scalar("HOME"), &state),
        };
        if name == "pushd" {
            state.pushed.push(old.clone());
        }
        state.forget("PWD");
        state.set("OLDPWD", vec![old]);
        state
    }

    fn source(&mut self, call: Call, mut state: State) -> Vec<State> {
        let mut command = self.describe(&call, &state);
        command.catalogued = true;
        let Some(file) = call.words.get(1) else { return self.scaffolding(call, state) };
        command.paths.extend(self.path_use(file, Access::Read, false, &state));
        let code = self.script_code(file, &state, call.input);
        command.transparent = code.is_some();
        command.cause(if code.is_some() { Impact::Read } else { Impact::Local }, "runs a script");
        crate::programs::judge_script_name(&mut command, file, &call.words[2..]);
        self.conclude(command);
        if call.words.len() > 2 {
            state.forget(ARGUMENTS);
        }
        match code {
            Some(code) => self.code(&code, state, call.input),
            None => vec![state],
        }
    }
}

/// `set`, `unset` and the others that change what a name means.
fn change_names(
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
fn read(arguments: &[Word], state: &State, input: &Word) -> Vec<State> {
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
