//! Starlark text as logical lines of tokens.

use toprope_policy::Mistake;

const MAX_NESTING: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    Text(String),
    Sign(char),
}

impl Token<'_> {
    fn is_value(&self) -> bool {
        const KEYWORDS: [&str; 11] =
            ["and", "def", "elif", "else", "for", "if", "in", "lambda", "not", "or", "return"];
        match self {
            Self::Word(word) => !KEYWORDS.contains(word),
            Self::Text(_) => true,
            Self::Sign(_) => false,
        }
    }
}

/// A statement, with the lines that its brackets join.
pub struct Line<'a> {
    pub number: usize,
    pub indent: usize,
    /// Its first line as written.
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
}

pub fn lines(source: &str) -> Result<Vec<Line<'_>>, Mistake> {
    let (mut lines, mut open) = (Vec::<Line>::new(), Vec::<(usize, char)>::new());
    let (mut at, mut number, mut line_start, mut continues) = (0, 1, 0, false);
    while let Some(character) = source[at..].chars().next() {
        let rest = &source[at..];
        let mistake = |cause: &str| {
            Mistake::new(at..at + 1, cause, "correct the file here; Codex cannot read it either")
        };
        let (token, length) = match character {
            '#' => (None, rest.find('\n').unwrap_or(rest.len())),
            '\\' if rest.starts_with("\\\n") => (None, 2),
            '\n' => {
                (continues, line_start) = (!open.is_empty(), at + 1);
                (None, 1)
            }
            _ if character.is_whitespace() => (None, character.len_utf8()),
            _ if rest.strip_prefix('r').unwrap_or(rest).starts_with(['"', '\'']) => {
                let (text, length) =
                    string(rest).ok_or_else(|| mistake("this string is never closed"))?;
                (Some(Token::Text(text)), length)
            }
            _ if is_word(character) => {
                let length = rest.find(|next| !is_word(next)).unwrap_or(rest.len());
                (Some(Token::Word(&rest[..length])), length)
            }
            _ => {
                match character {
                    '(' | '[' | '{' if open.len() == MAX_NESTING => {
                        return Err(mistake("brackets nest more than 32 deep"));
                    }
                    '(' => open.push((at, ')')),
                    '[' => open.push((at, ']')),
                    '{' => open.push((at, '}')),
                    ')' | ']' | '}' if open.pop().is_none_or(|(_, wanted)| wanted != character) => {
                        return Err(mistake(&format!(
                            "this `{character}` does not close the last open bracket"
                        )));
                    }
                    _ if !character.is_ascii_graphic() || "`$?@".contains(character) => {
                        return Err(mistake(&format!("`{character}` is not Starlark")));
                    }
                    _ => {}
                }
                (Some(Token::Sign(character)), 1)
            }
        };
        if let Some(token) = token {
            if !continues {
                let text = rest.lines().next().unwrap_or_default();
                lines.push(Line { number, indent: at - line_start, text, tokens: Vec::new() });
                continues = true;
            }
            let Some(line) = lines.last_mut() else { continue };
            let follows_value = line.tokens.last().is_some_and(|last| {
                last.is_value() || matches!(last, Token::Sign(')' | ']' | '}'))
            });
            // A letter before a string says what kind it is.
            let is_prefixed = source[..at].ends_with(is_word) && matches!(token, Token::Text(_));
            if follows_value && token.is_value() && !is_prefixed {
                return Err(mistake("a comma is missing before this"));
            }
            line.tokens.push(token);
        }
        number += rest[..length].matches('\n').count();
        at += length;
    }
    match open.pop() {
        Some((at, closing)) => Err(Mistake::new(
            at..at + 1,
            "this bracket is never closed",
            format!("add the `{closing}`"),
        )),
        None => Ok(lines),
    }
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The value and the length of the literal that `text` starts with.
fn string(text: &str) -> Option<(String, usize)> {
    let literal = text.strip_prefix('r').unwrap_or(text);
    let is_raw = literal.len() < text.len();
    let quote =
        ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| literal.starts_with(quote))?;
    let (mut value, mut rest) = (String::new(), literal[quote.len()..].chars());
    while !rest.as_str().starts_with(quote) {
        match rest.next()? {
            '\n' if quote.len() == 1 => return None,
            '\\' => match rest.next()? {
                escaped if is_raw => value.extend(['\\', escaped]),
                '\n' => {}
                'n' => value.push('\n'),
                't' => value.push('\t'),
                escaped @ ('\\' | '"' | '\'') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            character => value.push(character),
        }
    }
    Some((value, text.len() - rest.as_str().len() + quote.len()))
}
