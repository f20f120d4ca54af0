//! The modes that the agent has put the terminal in, so that they can be undone and redone.

use std::fmt::Write;

use crate::escape::{ESC, numbers, sequence_length, unfinished_character};

/// Private modes that are on in a fresh terminal: wrapping and the cursor.
const USUALLY_ON: [u16; 2] = [7, 25];
/// Those that change how keys, the mouse and pastes are sent, or where and when text is drawn.
const USUALLY_OFF: [u16; 17] =
    [1, 5, 6, 9, 69, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2031, 2048];
/// A sequence longer than this, such as an image, is passed on before it ends.
const LONGEST_HELD: usize = 16 << 10;
/// The depth of the keyboard stack, and the number of colours, that are remembered.
const REMEMBERED: usize = 300;
/// For how much output a program counts as one that redraws, after it last did.
const REDRAW_MEMORY: usize = 8 << 10;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Modes {
    pub alternate_screen: bool,
    /// The sequence that last set the scrolling region.
    pub region: Vec<u8>,
    /// Private modes that differ from the usual, in the order in which they came to.
    changed: Vec<u16>,
    /// The kitty keyboard protocol's stack, for the main screen and for the alternate one.
    keyboard: [Vec<u16>; 2],
    other_keys: u16,
    insert: bool,
    keypad: bool,
    palette: Vec<String>,
    redrawing: usize,
}

impl Modes {
    /// Follows output, and gives the length of the part that ends between sequences and characters.
    pub fn follow(&mut self, output: &[u8]) -> usize {
        self.redrawing = self.redrawing.saturating_sub(output.len());
        let mut at = 0;
        while let Some(skipped) = memchr::memchr(ESC, &output[at..]) {
            at += skipped;
            match sequence_length(&output[at..]) {
                Some(length) => {
                    self.note(&output[at..at + length]);
                    at += length;
                }
                None if output.len() - at > LONGEST_HELD => return output.len(),
                None => return at,
            }
        }
        output.len() - unfinished_character(&output[at..])
    }

    /// Whether a line printed now would be drawn over, or would throw the program's drawing off.
    pub fn program_redraws(&self) -> bool {
        self.alternate_screen || self.redrawing > 0
    }

    /// What returns the present screen to the usual modes.
    pub fn undo(&self) -> String {
        let mut out = String::new();
        for mode in self.changed.iter().rev() {
            let _ =
                write!(out, "\x1b[?{mode}{}", if USUALLY_ON.contains(mode) { 'h' } else { 'l' });
        }
        let depth = self.keyboard[usize::from(self.alternate_screen)].len();
        let rest = [
            (depth > 0, &*format!("\x1b[<{depth}u")),
            (self.other_keys > 0, "\x1b[>4m"),
            (self.insert, "\x1b[4l"),
            (self.keypad, "\x1b>"),
            (!self.palette.is_empty(), "\x1b]104\x07\x1b]110\x07\x1b]111\x07"),
        ];
        out.extend(rest.into_iter().filter_map(|(needed, sequence)| needed.then_some(sequence)));
        out
    }

    /// What takes the present screen from the usual modes to the agent's.
    pub fn redo(&self) -> String {
        let mut out = String::new();
        for mode in &self.changed {
            let _ =
                write!(out, "\x1b[?{mode}{}", if USUALLY_ON.contains(mode) { 'l' } else { 'h' });
        }
        for flags in &self.keyboard[usize::from(self.alternate_screen)] {
            let _ = write!(out, "\x1b[>{flags}u");
        }
        let rest = [
            (self.other_keys > 0, &*format!("\x1b[>4;{}m", self.other_keys)),
            (self.insert, "\x1b[4h"),
            (self.keypad, "\x1b="),
        ];
        out.extend(rest.into_iter().filter_map(|(needed, sequence)| needed.then_some(sequence)));
        out + &self.palette.concat()
    }

    /// The modes of the main screen alone, while the agent is on the alternate one.
    pub fn of_main_screen(&self) -> Self {
        Self { keyboard: self.keyboard.clone(), ..Self::default() }
    }

    fn note(&mut self, sequence: &[u8]) {
        let keyboard = &mut self.keyboard[usize::from(self.alternate_screen)];
        let first = |parameters| numbers(parameters).next().unwrap_or(0);
        match &sequence[1..] {
            [b'[', b'?', modes @ .., last @ (b'h' | b'l')] => {
                numbers(modes).for_each(|mode| self.set(mode, *last == b'h'));
            }
            [b'[', b'>', flags @ .., b'u'] if keyboard.len() < REMEMBERED => {
                keyboard.push(first(flags));
            }
            [b'[', b'=', flags @ .., b'u'] => {
                keyboard.pop();
                keyboard.push(first(flags));
            }
            [b'[', b'<', count @ .., b'u'] => {
                keyboard.truncate(keyboard.len().saturating_sub(first(count).max(1).into()));
            }
            [b'[', b'>', b'4', level @ .., b'm'] => {
                self.other_keys = numbers(level).nth(1).unwrap_or(0);
            }
            [b'[', b'4', last @ (b'h' | b'l')] => self.insert = *last == b'h',
            [b'[', b'r'] => self.region.clear(),
            [b'[', b'0'..=b'9' | b';', .., b'r'] => self.region = sequence.to_vec(),
            [b'[', .., b'A' | b'F'] => self.redrawing = REDRAW_MEMORY,
            [last @ (b'=' | b'>')] => self.keypad = *last == b'=',
            [b'c'] => *self = Self::default(),
            [b']', b'1', b'0', b'4', ..] | [b']', b'1', b'1', b'0' | b'1', ..] => {
                let undone: &[u8] = if sequence[3] == b'0' { b"4" } else { &sequence[3..5] };
                self.palette.retain(|colour| !colour.as_bytes()[2..].starts_with(undone));
            }
            [b']', b'4', b';', ..] | [b']', b'1', b'0' | b'1', b';', ..]
                if !sequence.contains(&b'?') && self.palette.len() < REMEMBERED =>
            {
                self.palette.push(String::from_utf8_lossy(sequence).into_owned());
            }
            _ => {}
        }
    }

    fn set(&mut self, mode: u16, on: bool) {
        match mode {
            47 | 1047 | 1049 => self.alternate_screen = on,
            2026 => self.redrawing = REDRAW_MEMORY,
            _ => {}
        }
        self.changed.retain(|changed| *changed != mode);
        if if on { USUALLY_OFF.contains(&mode) } else { USUALLY_ON.contains(&mode) } {
            self.changed.push(mode);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(output: &str) -> Modes {
        let mut modes = Modes::default();
        assert_eq!(modes.follow(output.as_bytes()), output.len());
        modes
    }

    #[test]
    fn modes_are_undone_and_redone() {
        let set = "\x1b[?1002;1006h\x1b[?25l\x1b[>1u\x1b[>4;2m\x1b=\x1b]11;#000\x07\x1b[?2004h\x1b[?2004l";
        let modes = after(set);
        assert_eq!(after(&format!("{set}{}", modes.undo())), Modes::default());
        assert_eq!(after(&modes.redo()), modes);
    }

    #[test]
    fn an_unfinished_sequence_or_character_is_held_back() {
        for output in [&b"ab\x1b"[..], b"ab\x1b[?10", b"ab\x1b]0;title\x1b", b"ab\xe2\x94"] {
            assert_eq!(Modes::default().follow(output), 2);
        }
    }
}
