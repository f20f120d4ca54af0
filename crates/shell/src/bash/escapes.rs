//! Backslash escapes, as in `$'…'`, `echo -e` and `printf`.

/// A NUL becomes a line feed: both only separate names here, and NUL marks unknown text.
pub fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let (character, length) = escape(after).unwrap_or(('\\', 0));
        plain.push(if character == '\0' { '\n' } else { character });
        rest = &after[length..];
    }
    plain + rest
}

/// The character that the text after a backslash stands for, and how much of the text says so.
fn escape(text: &str) -> Option<(char, usize)> {
    let number = |skip: usize, radix: u32, most: usize| {
        let digits =
            text[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let code = u32::from_str_radix(&text[skip..skip + digits], radix).ok()?;
        Some((char::from_u32(if radix == 8 { code & 0xff } else { code })?, skip + digits))
    };
    let character = match text.chars().next()? {
        'x' => return number(1, 16, 2),
        'u' => return number(1, 16, 4),
        'U' => return number(1, 16, 8),
        '0'..='7' => return number(0, 8, 3),
        'a' => '\x07',
        'b' => '\x08',
        'e' | 'E' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        quoted @ ('\\' | '\'' | '"' | '?') => quoted,
        _ => return None,
    };
    Some((character, 1))
}
