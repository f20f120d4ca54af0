//! Bash's syntax. `rable` gives the structure; words are taken apart here, because its tree loses
//! their quoting and some of their substitutions.

mod braces;
mod escapes;
mod parts;

use rable::Node;

pub use braces::expand_braces;
pub use escapes::unescape;
pub use parts::{Part, Quoting, is_name, scan};

use crate::Fault;

/// Linux passes no longer argument to `bash -c`.
pub const MAX_BYTES: usize = 128 * 1024;
pub const MAX_NESTING: usize = 48;
pub const TOO_DEEP: Fault = Fault::Limit { limit: MAX_NESTING, of: "levels of nesting" };

const MAX_SUBSTITUTIONS: usize = 2000;
const MAX_SUBSTITUTION_NESTING: usize = 10;
/// Text within this size and with this few openers needs little stack.
const SHORT_BYTES: usize = 1024;
const SHALLOW_OPENERS: usize = 32;

/// Parsed text.
#[derive(Debug)]
pub struct Script {
    text: String,
    /// Where each character starts, as spans count characters. Empty for ASCII.
    offsets: Vec<usize>,
    pub nodes: Vec<Node>,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        if text.len() > MAX_BYTES {
            return Err(Fault::Limit { limit: MAX_BYTES, of: "bytes" });
        }
        check_substitutions(text)?;
        let nodes = rable::parse(text, true).map_err(|error| {
            if is_too_deep(&error) {
                return TOO_DEEP;
            }
            Fault::Syntax(format!("{} (line {})", error.message(), error.line()))
        })?;
        let offsets = if text.is_ascii() {
            Vec::new()
        } else {
            text.char_indices().map(|(at, _)| at).collect()
        };
        Ok(Self { text: text.into(), offsets, nodes })
    }

    pub fn source(&self, node: &Node) -> &str {
        let byte = |at: usize| match self.offsets.as_slice() {
            [] => at.min(self.text.len()),
            offsets => offsets.get(at).copied().unwrap_or(self.text.len()),
        };
        self.text.get(byte(node.span.start)..byte(node.span.end)).unwrap_or_default().trim()
    }
}

/// Where the commands of each substitution would start, were none of them quoted, and what closes them.
fn substitutions(text: &str) -> impl DoubleEndedIterator<Item = (usize, char)> {
    text.as_bytes().windows(3).enumerate().filter_map(|(at, start)| match start {
        [b'$' | b'<' | b'>', b'(', _] => Some((at + 2, ')')),
        [b'$', b'{', b' ' | b'\t' | b'\n' | b'|'] => Some((at + 3, '}')),
        _ => None,
    })
}

/// The parser's time grows steeply with the nesting of substitutions, and it has no limit on that.
/// So they are measured from the last to the first: each is parsed only once all within it are known to be shallow.
fn check_substitutions(text: &str) -> Result<(), Fault> {
    match substitutions(text).count() {
        0..=MAX_SUBSTITUTION_NESTING => return Ok(()),
        count if count > MAX_SUBSTITUTIONS => {
            return Err(Fault::Limit { limit: MAX_SUBSTITUTIONS, of: "substitutions" });
        }
        _ => {}
    }
    let mut outermost: Vec<(usize, usize)> = Vec::new();
    for (start, close) in substitutions(text).rev() {
        // One that is not closed takes in all that follows, up to the end of the line on which it fails.
        let stop = start + stop_of(&text[start..], close);
        let end = if text[stop..].starts_with(close) {
            stop
        } else {
            text[stop..].find('\n').map_or(text.len(), |more| stop + more)
        };
        let mut depth = 1;
        while let Some((_, inner_depth)) = outermost.pop_if(|(inner_start, _)| *inner_start <= end)
        {
            depth = depth.max(inner_depth + 1);
        }
        if depth > MAX_SUBSTITUTION_NESTING {
            return Err(Fault::Limit {
                limit: MAX_SUBSTITUTION_NESTING,
                of: "substitutions within each other",
            });
        }
        outermost.push((start, depth));
    }
    Ok(())
}

/// Whether the parser, which recurses as deep as the text nests, may need more than a thread's usual stack.
pub fn needs_large_stack(text: &str) -> bool {
    text.len() > SHORT_BYTES || text.matches(['(', '{', '!']).count() > SHALLOW_OPENERS
}

fn is_too_deep(error: &rable::RableError) -> bool {
    error.message().contains("depth exceeded")
}

/// The length of the commands that `text` starts with, up to the `)` or `}` that closes them.
fn substitution_length(text: &str, close: char) -> Option<usize> {
    Some(stop_of(text, close)).filter(|&stop| text[stop..].starts_with(close))
}

/// How far `text` reads as commands.
fn stop_of(text: &str, close: char) -> usize {
    let first =
        text.find(['(', ')', '{', '}', '\'', '"', '`', '\\', '#', '<']).unwrap_or(text.len());
    if text[first..].starts_with(close) && !text[..first].contains("case") {
        return first;
    }
    let error = rable::parse(text, true).err();
    let stop = error.and_then(|error| text.char_indices().nth(error.pos()));
    stop.map_or(text.len(), |(at, _)| at)
}
