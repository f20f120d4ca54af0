//! A word's source, cut into literal text and expansions.

use super::{substitution_length, unescape};
use crate::Fault;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    /// What stands between `${` and `}`.
    Parameter {
        body: String,
        quoted: bool,
    },
    Substitution {
        code: String,
        quoted: bool,
    },
    /// `<(code)` or `>(code)`.
    Process(String),
    Arithmetic(String),
}

/// The rules that hold where a text starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Double,
    /// As in double quotes, but a quote is an ordinary character.
    HereDocument,
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub fn scan(source: &str, quoting: Quoting) -> Result<Vec<Part>, Fault> {
    let mut scanner = Scanner { rest: source, quoting, parts: Vec::new() };
    while !scanner.rest.is_empty() {
        scanner
            .step()
            .ok_or_else(|| Fault::Syntax("a quote or substitution is not closed".into()))?;
    }
    Ok(scanner.parts)
}

struct Scanner<'a> {
    rest: &'a str,
    quoting: Quoting,
    parts: Vec<Part>,
}

impl<'a> Scanner<'a> {
    fn step(&mut self) -> Option<()> {
        let quoted = self.quoting != Quoting::Bare;
        match self.next()? {
            '\\' => self.backslash(),
            '\'' if !quoted => {
                let text = self.take(self.rest.find('\'')?, 1);
                self.text(text, true);
            }
            '"' if self.quoting != Quoting::HereDocument => {
                self.quoting = if quoted { Quoting::Bare } else { Quoting::Double };
                if !quoted && self.rest.starts_with('"') {
                    self.text("", true);
                }
            }
            '`' => {
                let code = self.take(unescaped(self.rest, '`')?, 1);
                self.parts
                    .push(Part::Substitution { code: backquoted(code, self.quoting), quoted });
            }
            '$' => self.dollar(quoted)?,
            '<' | '>' if !quoted && self.skip("(") => {
                let code = self.take(substitution_length(self.rest, ')')?, 1);
                self.parts.push(Part::Process(code.into()));
            }
            other => self.text(other.encode_utf8(&mut [0; 4]), quoted),
        }
        Some(())
    }

    fn backslash(&mut self) {
        let escapes = |next: char| match self.quoting {
            Quoting::Bare => true,
            Quoting::Double => "$`\\\"".contains(next),
            Quoting::HereDocument => "$`\\".contains(next),
        };
        match self.rest.chars().next() {
            Some('\n') => self.rest = &self.rest[1..],
            Some(next) if escapes(next) => {
                let text = self.take(next.len_utf8(), 0);
                self.text(text, true);
            }
            _ => self.text("\\", true),
        }
    }

    fn dollar(&mut self, quoted: bool) -> Option<()> {
        let part = if let Some(length) = arithmetic_length(self.rest) {
            Part::Arithmetic(self.take(length, 2)[2..].into())
        } else if self.skip("[") {
            Part::Arithmetic(self.take(self.rest.find(']')?, 1).into())
        } else if self.skip("(") {
            Part::Substitution {
                code: self.take(substitution_length(self.rest, ')')?, 1).into(),
                quoted,
            }
        } else if ["{ ", "{\t", "{\n", "{|"].iter().any(|opener| self.skip(opener)) {
            Part::Substitution {
                code: self.take(substitution_length(self.rest, '}')?, 1).into(),
                quoted,
            }
        } else if self.skip("{") {
            Part::Parameter { body: self.take(parameter_length(self.rest)?, 1).into(), quoted }
        } else if !quoted && self.skip("'") {
            Part::Text { text: unescape(self.take(unescaped(self.rest, '\'')?, 1)), quoted: true }
        } else if !quoted && self.rest.starts_with('"') {
            return Some(());
        } else if self
            .rest
            .starts_with(|first: char| first.is_ascii_digit() || "@*#?$!-".contains(first))
        {
            Part::Parameter { body: self.take(1, 0).into(), quoted }
        } else if self.rest.starts_with(is_name_character) {
            let length = self.rest.find(|next| !is_name_character(next)).unwrap_or(self.rest.len());
            Part::Parameter { body: self.take(length, 0).into(), quoted }
        } else {
            self.text("$", quoted);
            return Some(());
        };
        self.parts.push(part);
        Some(())
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes `length` bytes, and drops the `closer` bytes after them.
    fn take(&mut self, length: usize, closer: usize) -> &'a str {
        let taken = &self.rest[..length];
        self.rest = &self.rest[length + closer..];
        taken
    }

    fn text(&mut self, more: &str, is_quoted: bool) {
        match self.parts.last_mut() {
            Some(Part::Text { text, quoted }) if *quoted == is_quoted => text.push_str(more),
            _ => self.parts.push(Part::Text { text: more.into(), quoted: is_quoted }),
        }
    }
}

/// Where `wanted` first stands without a backslash before it.
fn unescaped(text: &str, wanted: char) -> Option<usize> {
    let mut escaped = false;
    text.find(|character| {
        let found = !escaped && character == wanted;
        escaped = !escaped && character == '\\';
        found
    })
}

fn backquoted(source: &str, quoting: Quoting) -> String {
    let mut code = String::new();
    let mut characters = source.chars().peekable();
    while let Some(character) = characters.next() {
        let is_escaped =
            |next: &char| "$`\\".contains(*next) || (*next == '"' && quoting == Quoting::Double);
        let escaped = if character == '\\' { characters.next_if(is_escaped) } else { None };
        code.push(escaped.unwrap_or(character));
    }
    code
}

/// Where the `))` of `((…))` stands. `((a); b)` is a substitution that starts with a subshell.
fn arithmetic_length(text: &str) -> Option<usize> {
    let mut depth = 1_usize;
    let end = text.strip_prefix("((")?.find(|character| {
        depth = depth + usize::from(character == '(') - usize::from(character == ')');
        depth == 0
    })?;
    text[end + 2..].starts_with("))").then_some(end + 2)
}

/// Where the `}` that closes a `${` stands.
fn parameter_length(text: &str) -> Option<usize> {
    let mut closers = vec![b'}'];
    let mut at = 0;
    loop {
        let in_quotes = closers.last() == Some(&b'"');
        match text.as_bytes().get(at..)? {
            [] => return None,
            [byte, ..] if closers.last() == Some(byte) => {
                closers.pop();
                if closers.is_empty() {
                    return Some(at);
                }
            }
            [b'\\', ..] => at += 1,
            [b'"', ..] => closers.push(b'"'),
            [b'\'', ..] if !in_quotes => {
                at += text[at + 1..].find('\'').map_or(0, |length| length + 1)
            }
            [b'`', ..] => at += unescaped(&text[at + 1..], '`')? + 1,
            [b'$', b'{', ..] => closers.push(b'}'),
            [b'$', b'(', next, ..] if *next != b'(' => {
                at += substitution_length(&text[at + 2..], ')')? + 2
            }
            _ => {}
        }
        at += 1;
    }
}
