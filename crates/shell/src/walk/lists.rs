//! Lists and pipelines.

use rable::{ListOperator, Node, NodeKind};

use super::Walker;
use super::state::{State, add_branches};
use super::structure::Place;
use crate::Word;

impl Walker<'_> {
    /// The parser nests a list to the left, so its items are gathered in a loop.
    pub(super) fn list(&mut self, node: &Node, state: State, place: Place) -> Vec<State> {
        let mut items = Vec::new();
        let mut pending = vec![(node, None)];
        while let Some((node, operator)) = pending.pop() {
            match &node.kind {
                NodeKind::List { items: inner } => {
                    let last = inner.len().saturating_sub(1);
                    let inner = inner.iter().enumerate().rev();
                    pending.extend(inner.map(|(at, item)| {
                        (&item.command, item.operator.or(operator.filter(|_| at == last)))
                    }));
                }
                _ => items.push((node, operator)),
            }
        }

        let (mut running, mut skipping) = (vec![state], Vec::new());
        let mut chain_start = running.clone();
        let mut previous = None;
        for (node, operator) in items {
            running = self.each(node, running, place);
            let is_chained = matches!(operator, Some(ListOperator::And | ListOperator::Or));
            // Those that skipped part of `a && b` take up again at `|| c`, and the other way round.
            if operator != previous {
                add_branches(&mut running, std::mem::take(&mut skipping));
            }
            if !is_chained {
                add_branches(&mut running, std::mem::take(&mut skipping));
                if operator == Some(ListOperator::Background) {
                    running = chain_start
                        .iter()
                        .flat_map(|start| after_subshell(start, running.clone()))
                        .collect();
                }
                chain_start.clone_from(&running);
            } else if operator == Some(ListOperator::Or) || !succeeds(node) {
                add_branches(&mut skipping, running.clone());
            }
            previous = operator;
        }
        running
    }

    pub(super) fn pipe(&mut self, commands: &[Node], state: State, place: Place) -> Vec<State> {
        let Some((last, others)) = commands.split_last() else { return vec![state] };
        let pipeline = self.pipeline.clone();
        let mut inputs = vec![place.input.clone()];
        let mut stage = |walker: &mut Self, node, start: &State| {
            let mut ends = Vec::new();
            for input in &inputs {
                walker.pipeline = pipeline.clone();
                add_branches(
                    &mut ends,
                    walker.each(
                        node,
                        vec![start.clone()],
                        Place { input, in_pipeline: true, ..place },
                    ),
                );
            }
            inputs = ends.iter().filter_map(|end| end.output.clone()).collect();
            inputs.dedup();
            ends
        };
        let mut capturing = state.clone();
        capturing.output = Some(Word::default());
        for node in others {
            stage(self, node, &capturing);
        }
        after_subshell(&state, stage(self, last, &state))
    }
}

/// Of a subshell's doings, only what it printed is left.
pub(super) fn after_subshell(before: &State, ends: Vec<State>) -> Vec<State> {
    let mut states = Vec::new();
    for end in ends {
        let mut state = before.clone();
        state.output = end.output;
        add_branches(&mut states, [state]);
    }
    states
}

/// Whether `node && …` is taken always to go on: a line is judged as if its folders exist.
fn succeeds(node: &Node) -> bool {
    let NodeKind::Command { words, .. } = &node.kind else { return false };
    words.first().is_some_and(|word| {
        matches!(&word.kind, NodeKind::Word { value, .. } if ["cd", "pushd", "popd", "echo"].contains(&value.as_str()))
    })
}
