//! What is written to the person's terminal: the agent's output, or something of ours in its place.

use std::io;
use std::time::{Duration, Instant};

use rustix::termios::OptionalActions;
use toprope_core::tail::Tail;
use toprope_core::text::{printable, printable_lines};

use crate::mirror::Mirror;
use crate::modes::Modes;
use crate::overlay::wrap;
use crate::pty::Size;
use crate::tty::Tty;

/// With this much output held behind the overlay, the agent's writes wait.
const MOST_HELD: usize = 8 << 20;
const BANNER_TIME: Duration = Duration::from_secs(6);
const MOST_REPEATED: usize = 20;
/// Ends any sequence under way, and selects plain text in the usual character set.
const PLAIN: &str = "\x18\x1b\\\x1b(B\x0f\x1b]8;;\x07\x1b[m";

pub struct Display {
    pub tty: Tty,
    modes: Modes,
    mirror: Mirror,
    /// Output not yet shown: an unfinished sequence, or all that came while the overlay was up.
    held: Vec<u8>,
    pub tail: Tail,
    covered: bool,
    mid_line: bool,
    pub banner_until: Option<Instant>,
    /// Notices that were shown in passing, to be said again at the end.
    repeated: Vec<String>,
}

impl Display {
    pub fn new(tty: Tty) -> Self {
        Self {
            mirror: Mirror::new(Size::of(&tty)),
            tty,
            modes: Modes::default(),
            held: Vec::new(),
            tail: Tail::default(),
            covered: false,
            mid_line: false,
            banner_until: None,
            repeated: Vec::new(),
        }
    }

    pub fn size(&self) -> Size {
        self.mirror.size()
    }

    pub fn is_covered(&self) -> bool {
        self.covered
    }

    pub fn has_room(&self) -> bool {
        self.held.len() < MOST_HELD
    }

    pub fn output(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.tail.add(bytes);
        self.held.extend_from_slice(bytes);
        if self.covered {
            return Ok(());
        }
        let whole = &self.held[..self.modes.follow(&self.held)];
        self.tty.write(whole)?;
        self.mirror.add(whole, self.modes.alternate_screen);
        self.mid_line = whole.last().map_or(self.mid_line, |last| *last != b'\n');
        self.held.drain(..whole.len());
        Ok(())
    }

    pub fn resize(&mut self) {
        let size = Size::of(&self.tty);
        if size != self.size() {
            self.mirror.resize(size);
            self.modes.region.clear();
        }
    }

    /// The text of the agent's screen, down to its last line that has any.
    pub fn backdrop(&mut self) -> Vec<String> {
        let mut rows: Vec<_> = self.mirror.screen().rows(0, u16::MAX).collect();
        rows.truncate(rows.iter().rposition(|row| !row.trim().is_empty()).map_or(0, |at| at + 1));
        rows
    }

    /// Makes way for the overlay, and holds the agent's output from now on.
    pub fn cover(&mut self) -> io::Result<()> {
        self.covered = true;
        self.banner_until = None;
        let switch = if self.modes.alternate_screen { "" } else { "\x1b[?1049h" };
        self.tty.write(format!("\x18{}{switch}{PLAIN}\x1b[?7l\x1b[?2004h", self.modes.undo()))
    }

    /// Puts back the agent's screen and modes, and shows what it wrote meanwhile.
    pub fn uncover(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.covered) {
            return Ok(());
        }
        self.tty.write("\x1b[m\x1b[?1000l\x1b[?1006l\x1b[?2004l\x1b[?7h\x1b[?25h")?;
        match self.modes.alternate_screen {
            true => self.redraw()?,
            false => self.tty.write("\x1b[?1049l")?,
        }
        self.tty.write(self.modes.redo())?;
        self.output(&[])?;
        self.held.shrink_to(64 << 10);
        Ok(())
    }

    /// Says something as a line among the output, or across the top of a program that draws its screen.
    pub fn notice(&mut self, text: &str, repeat: bool) -> io::Result<()> {
        if !self.covered && !self.modes.program_redraws() {
            return self.print_line(text);
        }
        if repeat && self.repeated.len() < MOST_REPEATED {
            self.repeated.push(text.to_owned());
        }
        if self.covered {
            return Ok(());
        }
        self.banner_until = self.modes.alternate_screen.then(|| Instant::now() + BANNER_TIME);
        let text = format!("toprope: {}", printable(&text.replace('\n', " · ")));
        let line = wrap(&text, self.size().columns().saturating_sub(2)).swap_remove(0);
        self.tty.write(format!("\x1b7\x1b[H\x1b[0;30;43m\x1b[2K {line} \x1b8"))
    }

    pub fn clear_banner(&mut self) -> io::Result<()> {
        self.banner_until = None;
        if self.modes.alternate_screen { self.redraw() } else { Ok(()) }
    }

    /// Leaves the terminal as a shell expects it.
    pub fn release(&mut self) -> io::Result<()> {
        self.uncover()?;
        self.tty.write(self.modes.undo())?;
        if self.modes.alternate_screen {
            self.tty.write(format!("\x1b[r\x1b[?1049l{}", self.modes.of_main_screen().undo()))?;
        } else if !self.modes.region.is_empty() {
            self.tty.write("\x1b7\x1b[r\x1b8")?;
        }
        self.tty.restore()
    }

    /// Undoes [`Self::release`].
    pub fn reclaim(&mut self) -> io::Result<()> {
        self.tty.make_raw(OptionalActions::Now)?;
        if self.modes.alternate_screen {
            self.tty.write(format!("{}\x1b[?1049h", self.modes.of_main_screen().redo()))?;
            self.redraw()?;
        }
        self.tty.write(self.modes.redo())
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.release()?;
        // What is left is no whole character, or a sequence that would swallow the shell's prompt.
        if !self.held.starts_with(b"\x1b") {
            self.tty.write(&self.held)?;
        }
        std::mem::take(&mut self.repeated).iter().try_for_each(|text| self.print_line(text))
    }

    fn print_line(&mut self, text: &str) -> io::Result<()> {
        let start = if std::mem::take(&mut self.mid_line) { "\r\n" } else { "" };
        let line = format!("{start}toprope: {}\r\n", printable_lines(text).replace('\n', "\r\n"));
        self.mirror.add(line.as_bytes(), false);
        self.tty.write(line)
    }

    fn redraw(&mut self) -> io::Result<()> {
        let screen = self.mirror.screen();
        let contents = format!("\x1b[r{}", screen.contents_formatted());
        // Setting a region moves the cursor.
        let cursor = screen.cursor_state_formatted() + &screen.attributes_formatted();
        self.tty.write([contents.as_bytes(), &self.modes.region, cursor.as_bytes()].concat())
    }
}
