//! A simple command: its assignments, words and redirects.

use rable::{Node, NodeKind};

use super::Walker;
use super::expand::source_of;
use super::state::{State, add_branches};
use super::structure::Place;
use super::variables::Assignment;
use crate::bash::Quoting;
use crate::programs::Call;
use crate::{Access, Command, Impact, PathUse, Word};

const DECLARATIONS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

#[derive(Default)]
pub(super) struct Redirection {
    pub paths: Vec<PathUse>,
    input: Option<Word>,
    /// The file that takes the standard output, and whether it is appended to.
    output: Option<(Word, bool)>,
}

impl Walker<'_> {
    /// A command with `${name:-default}` is followed twice: with the name set, and with the default.
    pub(super) fn simple(
        &mut self,
        node: &Node,
        parts: [&[Node]; 3],
        state: State,
        place: Place,
    ) -> Vec<State> {
        let outer = (std::mem::take(&mut self.met_default), self.takes_defaults);
        let mut ends = self.simple_once(node, parts, state.clone(), place);
        if self.met_default && !self.takes_defaults {
            self.takes_defaults = true;
            add_branches(&mut ends, self.simple_once(node, parts, state, place));
        }
        (self.met_default, self.takes_defaults) = outer;
        ends
    }

    fn simple_once(
        &mut self,
        node: &Node,
        parts: [&[Node]; 3],
        mut state: State,
        place: Place,
    ) -> Vec<State> {
        let [assignments, words, redirects] = parts;
        let declares = words.first().is_some_and(|first| DECLARATIONS.contains(&source_of(first)));
        let words = if declares {
            self.declare(words, &mut state, place.input)
        } else {
            self.words(words, &mut state, place.input)
        };
        let redirection = self.redirects(redirects, &mut state, place.input);
        let source = place.script.source(node);

        let assignments: Vec<_> =
            assignments.iter().filter_map(|node| Assignment::parse(source_of(node))).collect();
        let before = state.clone();
        for assignment in &assignments {
            self.assign(assignment, &mut state, place.input);
            if !words.is_empty() {
                self.export(assignment.name, &mut state);
            }
        }
        if words.is_empty() {
            self.record_paths(&redirection.paths, source);
            // `$(< file)` prints the file.
            state.print(redirection.input.as_ref().unwrap_or(&Word::default()));
            return vec![state];
        }

        let written = |assignment: &Assignment| {
            Word::join([&assignment.name.into(), &state.scalar(assignment.name)], "=")
        };
        let written = assignments.iter().map(written).collect();
        let mut ends = self.redirected(&redirection, state, place.input, |walker, state, input| {
            let call = Call {
                assignments: written,
                redirects: redirection.paths.clone(),
                ..Call::new(words, source, input)
            };
            if declares { walker.scaffolding(call, state) } else { walker.dispatch(call, state) }
        });
        for end in ends.iter_mut().filter(|_| !assignments.is_empty()) {
            assignments.iter().for_each(|assignment| end.restore(assignment.name, &before));
            (end.exported, end.oddities) = (before.exported.clone(), before.oddities.clone());
        }
        ends
    }

    pub(super) fn redirects(
        &mut self,
        nodes: &[Node],
        state: &mut State,
        input: &Word,
    ) -> Redirection {
        let mut redirection = Redirection::default();
        for node in nodes {
            match &node.kind {
                NodeKind::HereDoc { content, quoted, fd, .. } => {
                    let text = if *quoted {
                        content.as_str().into()
                    } else {
                        self.text(content, Quoting::HereDocument, state, input)
                    };
                    if *fd <= 0 {
                        redirection.input = Some(text);
                    }
                }
                NodeKind::Redirect { op, target, fd, .. } if op == "<<<" => {
                    let mut text = self.one_word(source_of(target), state, input);
                    text.text.push('\n');
                    if *fd <= 0 {
                        redirection.input = Some(text);
                    }
                }
                NodeKind::Redirect { op, target, fd, .. } => {
                    for file in self.fields(source_of(target), state, input) {
                        self.redirect(op, *fd, file, state, input, &mut redirection);
                    }
                }
                _ => {}
            }
        }
        redirection
    }

    fn redirect(
        &mut self,
        op: &str,
        fd: i32,
        file: Word,
        state: &State,
        input: &Word,
        redirection: &mut Redirection,
    ) {
        let is_descriptor = op.contains(">&") || op.contains("<&");
        let is_descriptor =
            is_descriptor && file.text.chars().all(|digit| digit.is_ascii_digit() || digit == '-');
        if op.starts_with('<') && fd <= 0 {
            redirection.input = Some(if is_descriptor {
                Word::anything()
            } else {
                self.content(&file, state, input)
            });
        }
        if !is_descriptor {
            let access = if op.contains('>') { Access::Write } else { Access::Read };
            redirection.paths.extend(self.path_use(&file, access, false, state));
        }
        let is_output = file.text == "/dev/stdout" || (is_descriptor && file.text == "1");
        if !op.starts_with('<') && matches!(fd, -1 | 1) && !is_output {
            redirection.output = Some((file, op.ends_with(">>")));
        }
    }

    /// Follows a command with its input and output redirected, and keeps what it writes to a file.
    pub(super) fn redirected(
        &mut self,
        redirection: &Redirection,
        mut state: State,
        input: &Word,
        follow: impl FnOnce(&mut Self, State, &Word) -> Vec<State>,
    ) -> Vec<State> {
        let input = redirection.input.as_ref().unwrap_or(input);
        let Some((file, appends)) = &redirection.output else { return follow(self, state, input) };
        let start = state.clone();
        state.output = Some(Word::default());
        let mut ends = follow(self, state, input);
        let printed = super::state::merge_all(ends.clone()).and_then(|end| end.output);
        self.write(file, &printed.unwrap_or_else(Word::anything), *appends, &start);
        ends.iter_mut().for_each(|end| end.output.clone_from(&start.output));
        ends
    }

    /// Records redirects that belong to no one program.
    pub(super) fn record_paths(&mut self, paths: &[PathUse], source: &str) {
        if paths.is_empty() {
            return;
        }
        let mut command =
            Command { source: source.into(), paths: paths.to_vec(), ..Command::default() };
        (command.catalogued, command.plain, command.transparent) = (true, true, true);
        command.cause(Impact::Read, "changes nothing");
        self.conclude(command);
    }
}
