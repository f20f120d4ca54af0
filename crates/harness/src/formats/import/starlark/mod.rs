//! The part of Starlark that rules files use: calls, strings, lists, `+`, variables and `for`.

mod tokens;

use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::{Map, Value};
use toprope_policy::Mistake;

use self::tokens::Token::{self, Sign, Text, Word};
use self::tokens::{Line, lines};

/// Loops and variables multiply a small file's work; this bounds it, in bytes of values.
const MAX_WORK: usize = 16 << 20;
const MAX_LOOP_DEPTH: usize = 16;
const POSITIONAL: [&str; 2] = ["pattern", "decision"];

pub enum Statement {
    /// `arguments` is a table by name.
    Call {
        name: String,
        arguments: Value,
    },
    Unknown {
        line: usize,
        text: String,
    },
}

pub fn evaluate(source: &str) -> Result<Vec<Statement>, Mistake> {
    let mut machine = Machine::default();
    machine.block(&lines(source)?, 0);
    match machine.spend(0) {
        Some(()) => Ok(machine.statements),
        None => Err(Mistake::new(
            0..0,
            "the file makes more than 16 MiB of rules",
            "write fewer rules, or smaller loops",
        )),
    }
}

#[derive(Default)]
struct Machine<'a> {
    variables: BTreeMap<&'a str, Value>,
    statements: Vec<Statement>,
    work: Cell<usize>,
}

impl<'a> Machine<'a> {
    fn spend(&self, bytes: usize) -> Option<()> {
        self.work.set(self.work.get() + bytes);
        (self.work.get() <= MAX_WORK).then_some(())
    }

    fn block(&mut self, mut lines: &[Line<'a>], depth: usize) {
        while let Some((line, rest)) = lines.split_first()
            && self.spend(line.text.len() + line.tokens.len() + 64).is_some()
        {
            let body;
            (body, lines) =
                rest.split_at(rest.iter().take_while(|inner| inner.indent > line.indent).count());
            if self.statement(&line.tokens, body, depth).is_none() {
                // It may have changed any variable that it assigns or calls a method of.
                for changed in body.iter().chain([line]) {
                    if let [Word(name), ..] = changed.tokens[..] {
                        self.variables.remove(name);
                    }
                }
                self.statements
                    .push(Statement::Unknown { line: line.number, text: line.text.into() });
            }
        }
    }

    fn statement(&mut self, tokens: &[Token<'a>], body: &[Line<'a>], depth: usize) -> Option<()> {
        match tokens {
            [Word("for"), Word(name), Word("in"), items @ .., Sign(':')]
                if depth < MAX_LOOP_DEPTH =>
            {
                let Value::Array(items) = self.value(items, 0)? else { return None };
                for item in items {
                    self.variables.insert(name, item);
                    self.block(body, depth + 1);
                }
            }
            _ if !body.is_empty() => return None,
            [Text(_)] => {}
            [Word(name), Sign('='), value @ ..] => {
                _ = self.variables.insert(name, self.value(value, 0)?)
            }
            [Word(name), Sign('('), given @ .., Sign(')')] => {
                let mut arguments = Map::new();
                for (index, argument) in split(given, ',').into_iter().enumerate() {
                    let (key, value) = match argument {
                        [Word(key), Sign('='), value @ ..] => (*key, value),
                        _ => (*POSITIONAL.get(index)?, argument),
                    };
                    arguments.insert(key.into(), self.value(value, 0)?);
                }
                self.statements
                    .push(Statement::Call { name: (*name).into(), arguments: arguments.into() });
            }
            _ => return None,
        }
        Some(())
    }

    /// `depth` counts the lists around it.
    fn value(&self, tokens: &[Token], depth: usize) -> Option<Value> {
        let mut terms = split(tokens, '+').into_iter().map(|term| match term {
            [Text(text)] => self.spend(text.len() + 8).map(|()| text.as_str().into()),
            [Word(name)] => {
                let value = self
                    .variables
                    .get(name)
                    .filter(|value| nesting(value) + depth <= MAX_LOOP_DEPTH)?;
                self.spend(value.to_string().len()).map(|()| value.clone())
            }
            [Sign('['), items @ .., Sign(']')] => {
                split(items, ',').into_iter().map(|item| self.value(item, depth + 1)).collect()
            }
            _ => None,
        });
        let first = terms.next()??;
        terms.try_fold(first, |sum, term| match (sum, term?) {
            (Value::String(start), Value::String(end)) => Some((start + &end).into()),
            (Value::Array(start), Value::Array(end)) => {
                Some(start.into_iter().chain(end).collect())
            }
            _ => None,
        })
    }
}

fn nesting(value: &Value) -> usize {
    value.as_array().map_or(0, |items| 1 + items.iter().map(nesting).max().unwrap_or(0))
}

/// Splits at each `separator` outside brackets. One at the end adds no part.
fn split<'t, 'a>(tokens: &'t [Token<'a>], separator: char) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &Token| {
        depth += i32::from(matches!(token, Sign('(' | '[' | '{')))
            - i32::from(matches!(token, Sign(')' | ']' | '}')));
        depth == 0 && *token == Sign(separator)
    };
    let mut parts: Vec<_> = tokens.split(is_separator).collect();
    parts.pop_if(|last| last.is_empty());
    parts
}
