//! Drawing the overlay: a box at the bottom, with the agent's last lines dimmed above it.

use std::fmt::Write;

use toprope_core::text::{count, printable};
use toprope_core::{Choice, QuestionKind};
use unicode_width::UnicodeWidthStr;

use super::{Body, Overlay, wrap};
use crate::pty::Size;

/// Below this height the choices share lines.
const ROOMY_ROWS: usize = 20;
/// The columns of the box's sides and their padding.
const SIDES: usize = 4;

/// Text that fits the box's width, or a rule across it with its corners and a caption.
enum Row {
    Text(String),
    Rule(&'static str, String, &'static str),
}

impl Overlay {
    /// The whole screen. `waiting` counts the questions behind this one.
    pub fn draw(&mut self, size: Size, backdrop: &[String], waiting: usize) -> String {
        let rows = self.rows(size, waiting);
        let above = size.rows().saturating_sub(rows.len());
        let backdrop = &backdrop[backdrop.len().saturating_sub(above)..];
        let (colour, columns) = (self.colour(), size.columns());
        let mut out = String::from("\x1b[?2026h\x1b[?25l");
        for at in 0..size.rows() {
            let _ = write!(out, "\x1b[{}H\x1b[m\x1b[2K", at + 1);
            let _ = match at.checked_sub(above).map(|at| &rows[at]) {
                None => write!(out, "\x1b[2m{}", printable(backdrop.get(at).map_or("", |row| row))),
                Some(Row::Text(text)) => {
                    write!(out, "\x1b[{colour}m│\x1b[m {text}\x1b[{columns}G\x1b[0;{colour}m│")
                }
                Some(Row::Rule(left, caption, right)) => write!(
                    out,
                    "\x1b[{colour}m{left}{}\x1b[3G\x1b[m{caption}\x1b[{columns}G\x1b[0;{colour}m{right}",
                    "─".repeat(columns - 2),
                ),
            };
        }
        // The mouse is taken for its wheel only, as that keeps it from selecting text.
        let mouse = if self.body.lines.len() > self.page { 'h' } else { 'l' };
        out + &format!("\x1b[m\x1b[?1000{mouse}\x1b[?1006{mouse}\x1b[?2026l")
    }

    fn rows(&mut self, size: Size, waiting: usize) -> Vec<Row> {
        let width = size.columns().saturating_sub(SIDES).max(1);
        if self.body.width != width {
            self.body = Body::new(&self.question, width);
        }
        let roomy = size.rows() >= ROOMY_ROWS;
        let footer = match &self.message {
            Some(message) => self.message_lines(message, width),
            None => self.choice_lines(if roomy { 0 } else { width }),
        };
        let padding = || roomy.then(|| Row::Text(String::new()));
        let around = footer.len() + if roomy { 5 } else { 3 };
        self.page = size.rows().saturating_sub(around).clamp(1, self.body.lines.len().max(1));
        self.top = self.top.min(self.body.lines.len().saturating_sub(self.page));

        let mut rows = vec![Row::Rule("╭", self.title(waiting), "╮")];
        rows.extend(padding());
        rows.extend(self.body.lines.iter().skip(self.top).take(self.page).cloned().map(Row::Text));
        rows.extend(padding());
        rows.push(Row::Rule("├", self.position(), "┤"));
        rows.extend(footer.into_iter().map(Row::Text));
        rows.push(Row::Rule("╰", format!("\x1b[2m {} ", self.hint()), "╯"));
        rows
    }

    fn colour(&self) -> &'static str {
        match self.question.kind {
            QuestionKind::Permission | QuestionKind::Budget => "33",
            QuestionKind::Step => "36",
            QuestionKind::Drift => "35",
            QuestionKind::Scope | QuestionKind::Pause | QuestionKind::Readback => "31",
        }
    }

    fn title(&self, waiting: usize) -> String {
        let question = &self.question;
        let more = if waiting > 0 { format!(" · {waiting} more waiting") } else { String::new() };
        format!(
            "\x1b[1;7;{}m toprope \x1b[0;1m {} \x1b[0;2m {} · {}{more} ",
            self.colour(),
            question.kind.headline(),
            printable(&question.session),
            question.id,
        )
    }

    fn position(&self) -> String {
        let (end, total) = (self.top + self.page, self.body.lines.len());
        if end < self.body.action_lines {
            let more = count(self.body.action_lines - end, "more line");
            format!("\x1b[1;7;31m ↓ the action goes on for {more} \x1b[0;2m PgDn ")
        } else if self.page < total {
            let arrows = [(self.top > 0, "↑"), (end < total, "↓")];
            let arrows: String =
                arrows.iter().filter(|(more, _)| *more).map(|pair| pair.1).collect();
            format!(" {arrows} lines {}–{end} of {total} \x1b[2m PgUp PgDn ", self.top + 1)
        } else {
            String::new()
        }
    }

    /// The choices, as many to a line as fit in `width`, and at least one.
    fn choice_lines(&self, width: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        let mut used = 0;
        for (at, choice) in self.question.choices.iter().enumerate() {
            let (number, label, colour) = (at + 1, choice.label(), self.colour());
            let text = match (self.arms_at, self.selected == Some(at)) {
                (Some(_), _) => format!("\x1b[2m  {number}  {label} \x1b[m"),
                (None, true) => format!("\x1b[1;7;{colour}m› {number}  {label} \x1b[m"),
                (None, false) => format!("  \x1b[1;{colour}m{number}\x1b[m  {label} "),
            };
            let needed = label.len() + "  1   ".len();
            used += needed;
            match lines.last_mut().filter(|_| used <= width) {
                Some(line) => line.push_str(&text),
                None => {
                    lines.push(text);
                    used = needed;
                }
            }
        }
        lines
    }

    fn message_lines(&self, message: &str, width: usize) -> Vec<String> {
        let choice = self.question.choices[self.selected.unwrap_or(0)];
        let prompt = match choice {
            Choice::RollBack => "the checkpoint's id",
            Choice::Steer => "what to tell the agent",
            _ => "tell the agent why, or what to do instead (optional)",
        };
        let mut lines = wrap(&printable(message), width.saturating_sub("> _".width()));
        lines.drain(..lines.len().saturating_sub(3));
        lines.iter_mut().for_each(|line| line.insert_str(0, "> "));
        if let Some(last) = lines.last_mut() {
            last.push_str("\x1b[7m \x1b[m");
        }
        let heading = format!("\x1b[1;{}m{}\x1b[0;2m · {prompt}", self.colour(), choice.label());
        [heading].into_iter().chain(lines).collect()
    }

    fn hint(&self) -> &'static str {
        match (&self.message, self.arms_at) {
            (Some(_), _) => "Enter sends · Esc goes back",
            (None, Some(_)) => "one moment",
            (None, None) => "press a number, or ↑↓ and Enter · Esc hides this",
        }
    }
}
