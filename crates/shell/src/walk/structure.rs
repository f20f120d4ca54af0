//! Compound commands and functions. Every branch is taken.

use std::rc::Rc;

use rable::{CasePattern, Node, NodeKind};

use super::Walker;
use super::lists::after_subshell;
use super::state::{ARGUMENTS, Definition, Function, State, add_branches};
use crate::bash::Script;
use crate::word::Origin;
use crate::{Fault, Word};

/// Where a node stands.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub script: &'a Rc<Script>,
    /// What its standard input holds.
    pub input: &'a Word,
    pub in_pipeline: bool,
}

impl Walker<'_> {
    pub(super) fn script(&mut self, script: &Rc<Script>, state: State, input: &Word) -> Vec<State> {
        let place = Place { script, input, in_pipeline: false };
        let outer = self.pipeline.clone();
        let ends =
            script.nodes.iter().fold(vec![state], |states, node| self.each(node, states, place));
        self.pipeline = outer;
        ends
    }

    pub(super) fn each(&mut self, node: &Node, states: Vec<State>, place: Place) -> Vec<State> {
        let mut ends = Vec::new();
        for state in states {
            let more = match &node.kind {
                NodeKind::List { .. } => self.list(node, state, place),
                _ => self.nested(|walker| walker.node(node, state, place)).unwrap_or_default(),
            };
            add_branches(&mut ends, more);
        }
        ends
    }

    fn node(&mut self, node: &Node, mut state: State, place: Place) -> Vec<State> {
        match &node.kind {
            NodeKind::Command { assignments, words, redirects } => {
                if !place.in_pipeline {
                    self.pipeline = place.script.source(node).into();
                }
                self.simple(node, [assignments, words, redirects], state, place)
            }
            NodeKind::Pipeline { commands, .. } => {
                self.pipeline = place.script.source(node).into();
                self.pipe(commands, state, place)
            }
            NodeKind::Negation { pipeline } | NodeKind::Time { pipeline, .. } => {
                self.each(pipeline, vec![state], place)
            }
            NodeKind::Coproc { command, .. } => {
                self.each(
                    command,
                    vec![state.clone()],
                    Place { input: &Word::anything(), ..place },
                );
                vec![state]
            }
            NodeKind::Function { name, body } => {
                let function = Function { script: place.script.clone(), body: (**body).clone() };
                self.spend(place.script.source(body).len());
                let definition = Definition(Rc::new(function));
                Rc::make_mut(&mut state.functions).insert(name.clone(), vec![definition.clone()]);
                // Bash calls this one by itself.
                if name == "command_not_found_handle" {
                    self.call_function(&definition, None, state.clone(), place.input);
                }
                vec![state]
            }
            NodeKind::Empty | NodeKind::Comment { .. } => vec![state],
            NodeKind::If { redirects, .. }
            | NodeKind::While { redirects, .. }
            | NodeKind::Until { redirects, .. }
            | NodeKind::For { redirects, .. }
            | NodeKind::ForArith { redirects, .. }
            | NodeKind::Select { redirects, .. }
            | NodeKind::Case { redirects, .. }
            | NodeKind::Subshell { redirects, .. }
            | NodeKind::BraceGroup { redirects, .. }
            | NodeKind::ArithmeticCommand { redirects, .. }
            | NodeKind::ConditionalExpr { redirects, .. } => {
                let redirection = self.redirects(redirects, &mut state, place.input);
                self.record_paths(&redirection.paths, place.script.source(node));
                self.redirected(&redirection, state, place.input, |walker, state, input| {
                    walker.compound(node, state, Place { input, in_pipeline: false, ..place })
                })
            }
            _ => {
                self.fail(Fault::Syntax(format!("`{}` is no command", place.script.source(node))));
                vec![state]
            }
        }
    }

    fn compound(&mut self, node: &Node, mut state: State, place: Place) -> Vec<State> {
        match &node.kind {
            NodeKind::If { condition, then_body, else_body, .. } => {
                let tested = self.each(condition, vec![state], place);
                let mut ends = self.each(then_body, tested.clone(), place);
                let otherwise = match else_body {
                    Some(body) => self.each(body, tested, place),
                    None => tested,
                };
                add_branches(&mut ends, otherwise);
                ends
            }
            NodeKind::While { condition, body, .. } | NodeKind::Until { condition, body, .. } => {
                self.repeat(state, |walker, states| {
                    let mut tested = walker.each(condition, states, place);
                    let ends = walker.each(body, tested.clone(), place);
                    add_branches(&mut tested, ends);
                    tested
                })
            }
            NodeKind::For { var, words, body, .. } | NodeKind::Select { var, words, body, .. } => {
                let items = match words {
                    Some(words) => self.words(words, &mut state, place.input),
                    None => super::parameter::all_elements(&state, ARGUMENTS),
                };
                self.for_each(var, items, body, state, place)
            }
            NodeKind::ForArith { init, cond, incr, body, .. } => {
                self.arithmetic(&format!("{init};{cond};{incr}"), &mut state, place.input);
                self.repeat(state, |walker, states| walker.each(body, states, place))
            }
            NodeKind::Case { word, patterns, .. } => self.case(word, patterns, state, place),
            NodeKind::Subshell { body, .. } => {
                let ends = self.each(body, vec![state.clone()], place);
                after_subshell(&state, ends)
            }
            NodeKind::BraceGroup { body, .. } => self.each(body, vec![state], place),
            NodeKind::ArithmeticCommand { raw_content, .. } => {
                self.arithmetic(raw_content, &mut state, place.input);
                vec![state]
            }
            NodeKind::ConditionalExpr { body, .. } => {
                self.condition(body, &mut state, place.input);
                vec![state]
            }
            _ => vec![state],
        }
    }

    fn case(
        &mut self,
        word: &Node,
        arms: &[CasePattern],
        mut state: State,
        place: Place,
    ) -> Vec<State> {
        self.words(std::slice::from_ref(word), &mut state, place.input);
        let (mut ends, mut falling) = (vec![state.clone()], Vec::new());
        for arm in arms {
            self.words(&arm.patterns, &mut state, place.input);
            add_branches(&mut falling, [state.clone()]);
            if let Some(body) = &arm.body {
                falling = self.each(body, falling, place);
            }
            add_branches(&mut ends, falling.clone());
            if !arm.terminator.ends_with('&') {
                falling.clear();
            }
        }
        ends
    }

    /// Follows the substitutions in `[[ … ]]`.
    fn condition(&mut self, node: &Node, state: &mut State, input: &Word) {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match &node.kind {
                NodeKind::BinaryTest { left, right, .. }
                | NodeKind::CondAnd { left, right }
                | NodeKind::CondOr { left, right } => pending.extend([&**right, left]),
                NodeKind::UnaryTest { operand: inner, .. }
                | NodeKind::CondNot { operand: inner }
                | NodeKind::CondParen { inner } => pending.push(inner),
                NodeKind::CondTerm { value, .. } | NodeKind::Word { value, .. } => {
                    let term = self.one_word(value, state, input);
                    self.subscripts(&term, state, input);
                }
                _ => {}
            }
        }
        state.set("BASH_REMATCH", vec![Word { splits: true, ..Word::unknown(Origin::Anything) }]);
    }

    /// `arguments` is `None` where the text does not give them.
    pub(super) fn call_function(
        &mut self,
        definition: &Definition,
        arguments: Option<&[Word]>,
        caller: State,
        input: &Word,
    ) -> Vec<State> {
        let mut state = caller.clone();
        state.locals = vec![ARGUMENTS.into()];
        match arguments {
            Some(arguments) => state.set(ARGUMENTS, arguments.to_vec()),
            None => state.forget(ARGUMENTS),
        }
        let Function { script, body } = &*definition.0;
        let mut ends = self.each(body, vec![state], Place { script, input, in_pipeline: false });
        // An early `return` may leave things as they were.
        if script.source(body).contains("return") {
            add_branches(&mut ends, [caller.clone()]);
        }
        for end in &mut ends {
            for name in std::mem::replace(&mut end.locals, caller.locals.clone()) {
                end.restore(&name, &caller);
            }
        }
        ends
    }
}
