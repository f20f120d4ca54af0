//! A command's words as its program reads them: options in their usual spelling, and operands.

use super::program::Style;
use super::{Program, Role, find, usual_name};
use crate::{Word, wildcard};

#[derive(Debug, Clone)]
pub struct Flag {
    pub name: String,
    pub value: Option<Word>,
    pub roles: Vec<Role>,
    /// The index of its word.
    pub at: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Arguments {
    pub program: String,
    pub options: Vec<Flag>,
    pub operands: Vec<Word>,
    /// The index of each operand's word.
    pub positions: Vec<usize>,
}

impl Arguments {
    /// `words` start with the program, whose name is `name`.
    pub fn parse(name: &str, words: &[Word]) -> Self {
        let unknown = Program::default();
        let (program, (name, implied)) = (find(name).unwrap_or(&unknown), usual_name(name));
        let mut parsed = Self { program: name.into(), ..Self::default() };
        implied.into_iter().for_each(|verb| parsed.push(verb.into(), 0));
        let last_subcommand = std::cell::LazyCell::new(|| {
            words.iter().rposition(|word| program.has_subcommand(&word.text))
        });
        let (mut at, mut options_ended) = (1, false);
        while let Some(word) = words.get(at) {
            let text = word.text.as_str();
            let follows_switch =
                parsed.options.last().is_some_and(|last| last.at + 1 == at && last.value.is_none());
            if options_ended {
                parsed.push(word.clone(), at);
            } else if text == "--" {
                options_ended = true;
                parsed.options.push(Flag { name: text.into(), value: None, roles: Vec::new(), at });
            } else if (text.len() > 1 && text.starts_with('-'))
                || (at == 1 && program.has_style(Style::Bundled))
            {
                at += parsed.option(program, words, at);
            } else if let Some((key, value)) =
                text.split_once('=').filter(|_| program.has_style(Style::Assigned))
            {
                parsed.add(program, &format!("--{key}"), at).value = Some(word.with_text(value));
            } else if at == 1 && text.starts_with('+') && last_subcommand.is_some() {
                // A toolchain, as in `cargo +nightly`.
            } else if text.starts_with('+') && program.has_style(Style::Leading) {
                // A shell's option that is turned off.
                at += usize::from(text.ends_with(['o', 'O']));
            } else if parsed.operands.is_empty()
                && follows_switch
                && word.known().is_some()
                && !program.has_style(Style::Leading)
                && last_subcommand.is_some_and(|last| last > at)
                && !program.has_subcommand(text)
            {
                // It stands before the subcommand, so it is the value of an option that the catalog lacks.
                parsed
                    .options
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.value = Some(word.clone()));
            } else {
                parsed.push(word.clone(), at);
                parsed.resolve_alias(program);
                options_ended = program.has_style(Style::Leading);
            }
            at += 1;
        }
        parsed
    }

    fn push(&mut self, word: Word, at: usize) {
        self.operands.push(word);
        self.positions.push(at);
    }

    fn resolve_alias(&mut self, program: &Program) {
        let is_spelled =
            |other: &str| other.split(' ').eq(self.operands.iter().map(|word| word.text.as_str()));
        if let Some((usual, _)) =
            program.aliases.iter().find(|(_, others)| others.split(", ").any(is_spelled))
        {
            self.operands = vec![Word::from(*usual)];
            self.positions.drain(..self.positions.len() - 1);
        }
    }

    fn add(&mut self, program: &Program, name: &str, at: usize) -> &mut Flag {
        let subcommand = self.operands.first().map(|word| word.text.as_str());
        let name = program.usual_option(name, subcommand);
        let last = self.options.len();
        self.options.push(Flag {
            name: name.into(),
            value: None,
            roles: program.roles(name, subcommand),
            at,
        });
        &mut self.options[last]
    }

    /// Takes the options in one word, and returns how many further words are their values.
    fn option(&mut self, program: &Program, words: &[Word], at: usize) -> usize {
        let (word, next) = (&words[at], words.get(at + 1));
        let is_long = program.has_style(Style::Long);
        if is_long || word.text.starts_with("--") {
            let text =
                if is_long && word.text.starts_with("--") { &word.text[1..] } else { &word.text };
            let (name, value) =
                text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
            let flag = self.add(program, name, at);
            let takes_next = value.is_none() && flag.takes_value();
            flag.value =
                if takes_next { next.cloned() } else { value.map(|value| word.with_text(value)) };
            return usize::from(takes_next) + usize::from(flag.roles.contains(&Role::Pairs));
        }
        let (letters, mut taken) = (word.text.trim_start_matches('-'), 0);
        for (index, letter) in letters.char_indices() {
            let flag = self.add(program, &format!("-{letter}"), at);
            let rest = &letters[index + letter.len_utf8()..];
            if flag.takes_value() && (rest.is_empty() || letters == word.text) {
                taken += 1;
                flag.value = words.get(at + taken).cloned();
            } else if flag.takes_value()
                || (flag.roles.contains(&Role::Attached) && !rest.is_empty())
            {
                flag.value = Some(word.with_text(rest.strip_prefix('=').unwrap_or(rest)));
                break;
            }
        }
        taken
    }

    /// Whether one of `-a|--b` is given.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|flag| wildcard::matches_any(names, &flag.name))
    }

    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        let named =
            self.options.iter().filter(move |flag| wildcard::matches_any(names, &flag.name));
        named.filter_map(|flag| flag.value.as_ref())
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Flag> {
        self.options.iter().filter(move |flag| flag.roles.contains(&role))
    }

    pub fn values_with_role(&self, role: Role) -> impl Iterator<Item = &Word> {
        self.with_role(role).filter_map(|flag| flag.value.as_ref())
    }

    pub fn operands_from(&self, first: usize) -> &[Word] {
        self.operands.get(first..).unwrap_or_default()
    }
}

impl Flag {
    fn takes_value(&self) -> bool {
        self.roles.iter().any(|role| role.takes_value())
    }
}
