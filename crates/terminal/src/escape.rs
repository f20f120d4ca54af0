//! Where escape sequences and characters end.

pub const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
const CANCEL: u8 = 0x18;

/// The length of the sequence that starts `bytes` with ESC, or `None` if its end is yet to come.
pub fn sequence_length(bytes: &[u8]) -> Option<usize> {
    let (start, ends): (usize, fn(u8) -> bool) = match *bytes.get(1)? {
        b'[' => (2, |byte| byte >= b'@'),
        b']' => (2, |byte| byte == BELL),
        b'P' | b'X' | b'^' | b'_' => (2, |_| false),
        _ => (1, |byte| !(b' '..=b'/').contains(&byte)),
    };
    let is_last = |byte: &u8| ends(*byte) || matches!(*byte, ESC | CANCEL);
    let last = start + bytes[start..].iter().position(is_last)?;
    match bytes[last] {
        ESC if *bytes.get(last + 1)? == b'\\' => Some(last + 2),
        ESC => Some(last),
        _ => Some(last + 1),
    }
}

/// How many bytes at the end are the start of a UTF-8 character that is not whole.
pub fn unfinished_character(bytes: &[u8]) -> usize {
    let mut backwards = (1..=3).zip(bytes.iter().rev());
    match backwards.find(|(_, byte)| byte.leading_ones() != 1) {
        Some((have, lead)) if (have + 1..=4).contains(&(lead.leading_ones() as usize)) => have,
        _ => 0,
    }
}

/// The numbers of a control sequence, in which one that is left out is 0.
pub fn numbers(parameters: &[u8]) -> impl Iterator<Item = u16> {
    parameters.split(|byte| *byte == b';').map(|digits| {
        str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0)
    })
}
