//! Commands that change the shell itself: functions, aliases and builtins.

use std::rc::Rc;

use super::Walker;
use super::names::{change_names, read};
use super::state::{ARGUMENTS, State, add_branches};
use crate::programs::{Call, format};
use crate::{Access, Impact, Word};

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
