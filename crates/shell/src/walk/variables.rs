//! Assignments, and the builtins that declare variables.

use std::rc::Rc;

use rable::{Node, NodeKind};

use super::expand::source_of;
use super::{State, Walker};
use crate::bash::{Script, is_name};
use crate::{Word, wildcard};

/// Variables that only tune a program. Any other in its environment may swap in other code.
const HARMLESS: &str = "CI|DEBUG|VERBOSE|LANG|LANGUAGE|LC_*|TZ|TERM|COLUMNS|LINES|PORT|HOST|*_PORT|NO_COLOR|*COLOR|COLORTERM|\
    *_LOG|*LOG_LEVEL|LOGLEVEL|RUST_BACKTRACE|RUST_TEST_*|CARGO_INCREMENTAL|NODE_ENV|RAILS_ENV|RACK_ENV|MIX_ENV|APP_ENV|\
    GOOS|GOARCH|CGO_ENABLED|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED|GIT_AUTHOR_*|GIT_COMMITTER_*|\
    GIT_TERMINAL_PROMPT|GIT_OPTIONAL_LOCKS|IFS|SOURCE_DATE_EPOCH";
/// Variables that are usually exported already, so that a bare assignment reaches programs.
const INHERITED: &str = "PATH|HOME|SHELL|ENV|BASH_ENV|CDPATH|LD_*|DYLD_*|GIT_*|XDG_*|*PAGER|EDITOR|VISUAL|NODE_OPTIONS|PYTHON?*";
/// Variables whose value is a command.
const COMMANDS: &str = "*EDITOR|VISUAL|*PAGER|GIT_EXTERNAL_DIFF|PROMPT_COMMAND";

/// `name=value`, `name+=value` or `name[index]=value`, as written.
pub(super) struct Assignment<'a> {
    pub name: &'a str,
    index: Option<&'a str>,
    appends: bool,
    value: &'a str,
}

impl<'a> Assignment<'a> {
    pub fn parse(source: &'a str) -> Option<Self> {
        let (target, value) = source.split_once('=')?;
        let appends = target.ends_with('+');
        let target = target.trim_end_matches('+');
        let (name, index) =
            target.split_once('[').map_or((target, None), |(name, index)| (name, Some(index)));
        is_name(name).then_some(Self { name, index, appends, value })
    }
}

impl Walker<'_> {
    pub(super) fn assign(&mut self, assignment: &Assignment, state: &mut State, input: &Word) {
        let &Assignment { name, index, appends, value } = assignment;
        let new = match value.strip_prefix('(').and_then(|list| list.strip_suffix(')')) {
            Some(list) => {
                let elements = self.array(list, state, input);
                let start = if appends { state.get(name) } else { Some(Vec::new()) };
                start.zip(elements).map(|(start, elements)| [start, elements].concat())
            }
            None => {
                let mut word = if appends { state.scalar(name) } else { Word::default() };
                word.push(&self.one_word(value, state, input));
                let others = state.get(name).into_iter().flatten().skip(1);
                Some([word].into_iter().chain(others).collect())
            }
        };
        if let Some(index) = index {
            self.arithmetic(index, state, input);
        }
        match new.filter(|_| index.is_none()) {
            Some(value) => state.set(name, value),
            None => state.forget(name),
        }
        if state.exported.contains(name) || wildcard::matches_any(INHERITED, name) {
            self.export(name, state);
        }
    }

    /// The elements of `(list)`, unless it gives them their own indices.
    fn array(&mut self, list: &str, state: &mut State, input: &Word) -> Option<Vec<Word>> {
        // The parser keeps an array as text. As lines of a `for` list, its words can be parsed.
        let lines: Vec<&str> =
            list.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
        let script = Script::parse(&format!("for _ in {}\ndo :; done", lines.join(" ")));
        let first = script.as_ref().ok().filter(|_| !lines.iter().any(|line| line.contains(" #")));
        if let Some([Node { kind: NodeKind::For { words: Some(words), .. }, .. }]) =
            first.map(|script| &script.nodes[..])
        {
            let elements = self.words(words, state, input);
            return words.iter().all(|word| !source_of(word).starts_with('[')).then_some(elements);
        }
        self.one_word(list, state, input);
        None
    }

    /// Puts a variable in the environment of later programs.
    pub(crate) fn export(&mut self, name: &str, state: &mut State) {
        Rc::make_mut(&mut state.exported).insert(name.into());
        let value = state.scalar(name);
        if wildcard::matches_any(COMMANDS, name)
            && ["", "cat", "true", ":"].contains(&value.text.as_str())
        {
            return;
        }
        if wildcard::matches_any(COMMANDS, name) {
            let mut child = state.child();
            child.forget(name);
            self.capture(&value, child, &Word::anything());
        }
        if !wildcard::matches_any(HARMLESS, name) {
            Rc::make_mut(&mut state.oddities).insert(format!("{name}="));
        }
    }

    /// `export`, `declare`, `local` and their like, whose arguments are assignments. Returns their words.
    pub(super) fn declare(&mut self, nodes: &[Node], state: &mut State, input: &Word) -> Vec<Word> {
        let mut words: Vec<Word> = Vec::new();
        let (mut exports, mut is_local) = (false, false);
        for source in nodes.iter().map(source_of) {
            let mut declare = |walker: &mut Self, source: &str, state: &mut State| {
                let assignment = Assignment::parse(source);
                let name = assignment.as_ref().map_or(source, |assignment| assignment.name);
                if words.is_empty() {
                    (exports, is_local) =
                        (source == "export", !["export", "readonly"].contains(&source));
                } else if let Some(flags) = source.strip_prefix('-') {
                    exports |= flags.contains('x');
                    is_local &= !flags.contains('g');
                    state.blind |= flags.contains(['n', 'l', 'u']) && words[0].text != "export";
                } else if !is_name(name) {
                    state.blind = true;
                } else {
                    if is_local && !state.locals.is_empty() {
                        state.locals.push(name.into());
                    }
                    match &assignment {
                        Some(assignment) => walker.assign(assignment, state, input),
                        None if is_local => state.forget(name),
                        None => {}
                    }
                    if exports {
                        walker.export(name, state);
                    }
                }
                words.push(match assignment {
                    Some(_) => Word::join([&name.into(), &state.scalar(name)], "="),
                    None => source.into(),
                });
            };
            if Assignment::parse(source).is_some() {
                declare(self, source, state);
                continue;
            }
            for field in self.fields(source, state, input) {
                self.subscripts(&field, state, input);
                match field.text.split_once('=') {
                    Some((name, value)) => declare(
                        self,
                        &format!("{name}={}", field.with_text(value).as_code().text),
                        state,
                    ),
                    None => declare(self, &field.text, state),
                }
            }
        }
        words
    }
}
