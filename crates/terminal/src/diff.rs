//! Colouring a unified diff.

use toprope_core::text::printable_lines;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The lines that name a file.
    Header,
    Hunk,
    Added,
    Removed,
    Context,
}

impl Part {
    /// The parameters of its SGR sequence.
    pub(crate) fn style(self) -> &'static str {
        match self {
            Self::Header => "1",
            Self::Hunk => "36",
            Self::Added => "32",
            Self::Removed => "31",
            Self::Context => "",
        }
    }
}

/// Each line and its part. Hunks are counted, so a removed `-- comment` is not taken for a header.
pub fn parts(diff: &str) -> impl Iterator<Item = (Part, &str)> {
    let mut left: usize = 0;
    diff.split_terminator('\n').map(move |line| {
        let (part, sides) = match line.as_bytes().first() {
            Some(b'@') => {
                left = line.split(' ').skip(1).take(2).map(span).fold(0, usize::saturating_add);
                (Part::Hunk, 0)
            }
            Some(b'+') if left > 0 => (Part::Added, 1),
            Some(b'-') if left > 0 => (Part::Removed, 1),
            Some(b' ') | None => (Part::Context, 2),
            Some(b'\\') => (Part::Context, 0),
            Some(_) => (Part::Header, usize::MAX),
        };
        left = left.saturating_sub(sides);
        (part, line.strip_suffix('\r').unwrap_or(line))
    })
}

/// The number of lines in a range such as `-3,7`.
fn span(range: &str) -> usize {
    range.split_once(',').map_or(1, |(_, count)| count.parse().unwrap_or(0))
}

/// The diff for a terminal, with its own control characters spelled out.
pub fn colour(diff: &str) -> String {
    let line = |(part, line)| match part {
        Part::Context => format!("{}\n", printable_lines(line)),
        _ => format!("\x1b[{}m{}\x1b[m\n", part.style(), printable_lines(line)),
    };
    parts(diff).map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_that_looks_like_a_header_or_an_escape_is_content() {
        assert_eq!(
            colour("--- a\n@@ -1,2 +1,2 @@\n--- x\n+\x1b[2J\r\n same\n--- b\n"),
            "\x1b[1m--- a\x1b[m\n\x1b[36m@@ -1,2 +1,2 @@\x1b[m\n\x1b[31m--- x\x1b[m\n\
             \x1b[32m+\\u{1b}[2J\x1b[m\n same\n\x1b[1m--- b\x1b[m\n"
        );
    }
}
