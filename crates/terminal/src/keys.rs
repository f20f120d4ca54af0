//! Telling the person's keys from pastes and from the terminal's replies to the agent.

use crate::escape::{ESC, numbers, sequence_length, unfinished_character};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const LONGEST_SEQUENCE: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Character(char),
    Pasted(char),
    Enter,
    Escape,
    Backspace,
    /// Ctrl-C
    Interrupt,
    /// Ctrl-U
    Clear,
    Next,
    Previous,
    Lines(isize),
    Pages(isize),
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    Key(Key),
    /// Not typed: a reply to a query, or the end of a paste whose start the agent got.
    Report(Vec<u8>),
}

#[derive(Default)]
pub struct Keys {
    unread: Vec<u8>,
    pasting: bool,
}

impl Keys {
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Input> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut rest = &unread[..];
        let mut inputs = Vec::new();
        while let Some(length) = next_length(rest) {
            let (next, after) = rest.split_at(length);
            inputs.extend(self.classify(next));
            rest = after;
        }
        if rest.len() < LONGEST_SEQUENCE {
            self.unread = rest.to_vec();
        }
        inputs
    }

    /// Whether the last bytes could be a key, or the start of a sequence. Only time can tell.
    pub fn is_undecided(&self) -> bool {
        matches!(self.unread[..], [ESC] | [ESC, _] | [ESC, ESC, _])
    }

    pub fn decide(&mut self) -> Key {
        if std::mem::take(&mut self.unread) == [ESC] { Key::Escape } else { Key::Other }
    }

    fn classify(&mut self, bytes: &[u8]) -> Option<Input> {
        if bytes == PASTE_START || (bytes == PASTE_END && self.pasting) {
            self.pasting = bytes == PASTE_START;
            return None;
        }
        let character = str::from_utf8(bytes).ok().and_then(|text| text.parse().ok());
        Some(Input::Key(match bytes {
            _ if self.pasting => Key::Pasted(character.unwrap_or(' ')),
            b"\r" | b"\n" => Key::Enter,
            b"\x1b" => Key::Escape,
            b"\x7f" | b"\x08" => Key::Backspace,
            b"\x03" => Key::Interrupt,
            b"\x15" => Key::Clear,
            b"\t" | [ESC, b'[' | b'O', b'B' | b'C'] => Key::Next,
            [ESC, b'[' | b'O', b'A' | b'D' | b'Z'] => Key::Previous,
            b"\x1b[5~" => Key::Pages(-1),
            b"\x1b[6~" => Key::Pages(1),
            b"\x1b[1~" | [ESC, b'[' | b'O', b'H'] => Key::Lines(isize::MIN),
            b"\x1b[4~" | [ESC, b'[' | b'O', b'F'] => Key::Lines(isize::MAX),
            [ESC, b'[', b'<', mouse @ .., _] => match numbers(mouse).next() {
                Some(64) => Key::Lines(-3),
                Some(65) => Key::Lines(3),
                _ => return None,
            },
            _ if is_report(bytes) => return Some(Input::Report(bytes.to_vec())),
            _ => character
                .filter(|next: &char| !next.is_control())
                .map_or(Key::Other, Key::Character),
        }))
    }
}

/// Whether any of the input was typed, as opposed to sent by the terminal or the mouse.
pub fn is_typing(input: &[u8]) -> bool {
    input == [ESC] || Keys::default().read(input).iter().any(|next| matches!(next, Input::Key(_)))
}

fn is_report(bytes: &[u8]) -> bool {
    bytes == PASTE_END
        || matches!(
            bytes,
            [ESC, b']' | b'P' | b'X' | b'^' | b'_', ..]
                | [ESC, b'[', b'?' | b'>', ..]
                | [ESC, b'[', .., b'R' | b'n' | b't' | b'y' | b'I' | b'O']
        )
}

fn next_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [] => None,
        [ESC, b'O', ..] => (bytes.len() >= 3).then_some(3),
        // An old mouse report is followed by three plain bytes.
        [ESC, b'[', b'M', ..] => (bytes.len() >= 6).then_some(6),
        [ESC, ..] => sequence_length(bytes),
        _ if unfinished_character(bytes) == bytes.len() => None,
        [lead, ..] => Some((lead.leading_ones() as usize).clamp(1, bytes.len().min(4))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_and_pastes_give_no_key_however_they_are_split() {
        let input =
            "\x1b]l1\r\x1b\\\x1bP1$r1\r\x1b\\\x1b[1;1R\x1b[?1;2c\x1b[200~1\ré\x1b[201~\x1b[M 11";
        for size in 1..input.len() {
            let mut keys = Keys::default();
            let inputs: Vec<_> =
                input.as_bytes().chunks(size).flat_map(|chunk| keys.read(chunk)).collect();
            assert!(inputs[..4].iter().all(|next| matches!(next, Input::Report(_))));
            let rest = [Key::Pasted('1'), Key::Pasted('\r'), Key::Pasted('é'), Key::Other];
            assert_eq!(inputs[4..], rest.map(Input::Key));
        }
    }
}
