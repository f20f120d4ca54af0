//! Keeping other people's text from acting on a terminal.

/// One line in which control characters, and those that hide or reorder text, are spelled out.
pub fn printable(text: &str) -> String {
    escape(text, |_| false)
}

/// As [`printable`], but line feeds and tabs stay.
pub fn printable_lines(text: &str) -> String {
    escape(text, |character| matches!(character, '\n' | '\t'))
}

/// `3 files`, `1 file`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if (character.is_control() || is_invisible(character)) && !keep(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
            | '\u{e0000}'..='\u{e007f}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_reordering_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\r\n\u{202e}x"), r"é\u{1b}[2J\r\n\u{202e}x");
        assert_eq!(printable_lines("a\tb\n\x07"), "a\tb\n\\u{7}");
    }
}
