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

/// The depth at which `rable` gives up. It counts two for each level of nesting.
const PARSER_DEPTH: usize = 1000;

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
        if nests_too_deeply(text) {
            return Err(TOO_DEEP);
        }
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

/// The parser's time grows with the cube of the nesting of substitutions, but it fails at once at its
/// own limit. So text with many of them is first tried inside groups that use up most of that limit.
fn nests_too_deeply(text: &str) -> bool {
    let openers: usize =
        ["$(", "<(", ">(", "(("].iter().map(|opener| text.matches(opener).count()).sum();
    if openers <= MAX_NESTING {
        return false;
    }
    let padded = "{ ".repeat(PARSER_DEPTH / 2 - MAX_NESTING) + text;
    rable::parse(&padded, true).is_err_and(|error| is_too_deep(&error))
}

fn is_too_deep(error: &rable::RableError) -> bool {
    error.message().contains("depth exceeded")
}

/// The length of the commands that `text` starts with, up to the `)` or `}` that closes them.
fn substitution_length(text: &str, close: char) -> Option<usize> {
    let first = text.find(['(', ')', '{', '}', '\'', '"', '`', '\\', '#', '<'])?;
    if text[first..].starts_with(close) && !text[..first].contains("case") {
        return Some(first);
    }
    let stop = rable::parse(text, true).err()?.pos();
    text.char_indices().nth(stop).filter(|&(_, found)| found == close).map(|(at, _)| at)
}
