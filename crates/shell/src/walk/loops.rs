//! Loops, which are followed until a turn shows nothing new.

use rable::Node;

use super::Walker;
use super::state::{State, add_branches, merge_all};
use super::structure::Place;
use crate::Word;

/// A `for` over more words than this is followed once, with an unknown word.
const MAX_TURNS: usize = 256;
/// A loop is followed with exact values this often before its branches are merged.
const EXACT_TURNS: usize = 2;

impl Walker<'_> {
    /// Follows a loop until a turn shows nothing new.
    pub(super) fn repeat(
        &mut self,
        state: State,
        mut turn: impl FnMut(&mut Self, Vec<State>) -> Vec<State>,
    ) -> Vec<State> {
        let mut reached = vec![state];
        for count in 1.. {
            let before = reached.clone();
            let ends = turn(self, before.clone());
            if count <= EXACT_TURNS {
                add_branches(&mut reached, ends);
            } else {
                reached.extend(ends);
                reached = merge_all(reached).into_iter().collect();
            }
            if reached == before || !self.spend(0) {
                break;
            }
        }
        reached
    }

    pub(super) fn for_each(
        &mut self,
        name: &str,
        mut items: Vec<Word>,
        body: &Node,
        state: State,
        place: Place,
    ) -> Vec<State> {
        if items.len() > MAX_TURNS || items.is_empty() {
            items = vec![Word { splits: true, ..Word::anything() }];
        }
        let mut states = vec![state];
        // `break` and `continue` can leave after any turn, or pass an earlier turn's state on.
        let may_skip =
            ["break", "continue"].iter().any(|word| place.script.source(body).contains(word));
        for item in items {
            let value = Word { splits: false, ..item.matched() };
            let turn = |walker: &mut Self, mut states: Vec<State>| {
                states.iter_mut().for_each(|state| state.set(name, vec![value.clone()]));
                walker.each(body, states, place)
            };
            let mut ends = if may_skip { states.clone() } else { Vec::new() };
            if item.glob || item.splits {
                for state in states {
                    add_branches(&mut ends, self.repeat(state, turn));
                }
            } else {
                add_branches(&mut ends, turn(self, states));
            }
            states = ends;
        }
        states
    }
}
